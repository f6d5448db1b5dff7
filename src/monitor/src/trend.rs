//! Each antenna's rate and signal strength over the last two hours, for a plot.

use std::collections::VecDeque;

use ahash::HashMap;
use serde::Serialize;
use tagwarden_model::{Name, Span, Time};
use tagwarden_site::Site;
use utoipa::ToSchema;

use super::Recent;
use super::antennas::Sample;

const STEP: Span = Span::from_secs(10);
const STEPS: usize = 720;

#[derive(Default)]
pub struct AntennaTrends {
    /// The end of each step, oldest first.
    times: VecDeque<Time>,
    antennas: HashMap<(Name, u16), Series>,
    /// How many of the recent reads have been looked at.
    reads_taken: u64,
}

#[derive(Default)]
struct Series {
    /// For the latest of the steps: reads a second, and the mean dBm or else 0.
    points: VecDeque<(f32, i8)>,
    reads_before: Option<u64>,
    /// The sum of the strengths in this step, and their number.
    heard: (f64, u32),
}

#[derive(Serialize, ToSchema)]
pub struct Trend {
    pub port: u16,
    pub points: Vec<TrendPoint>,
}

#[derive(Serialize, ToSchema)]
pub struct TrendPoint {
    #[schema(format = DateTime)]
    pub time: String,
    pub reads_per_second: f32,
    /// The mean of the reads that were kept, in dBm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rssi: Option<i8>,
}

impl AntennaTrends {
    /// Call it once a second.
    pub fn sample(&mut self, site: &Site, now: Time, samples: &[Sample], recent: &Recent) {
        for read in recent.reads.after(&mut self.reads_taken) {
            let series = self.antennas.get_mut(&(read.reader.clone(), read.antenna));
            if let Some((
                Series {
                    heard: (sum, count),
                    ..
                },
                rssi,
            )) = series.zip(read.rssi)
            {
                (*sum, *count) = (*sum + rssi.dbm(), *count + 1);
            }
        }
        let last = self.times.back().copied().unwrap_or(Time::MIN);
        if (last..last + STEP).contains(&now) {
            return;
        }
        self.times.retain(|&time| time < now);
        push(&mut self.times, now);
        let mut earlier = std::mem::take(&mut self.antennas);
        for Sample { antenna, reads, .. } in samples {
            let key = (site.reader(antenna.reader).name.clone(), antenna.port);
            let mut series = earlier.remove(&key).unwrap_or_default();
            let (sum, count) = std::mem::take(&mut series.heard);
            if let Some(before) = series.reads_before.replace(*reads) {
                let rate = reads.saturating_sub(before) as f64 / (now - last).max(STEP).secs_f64();
                push(
                    &mut series.points,
                    (
                        (rate * 10.0).round() as f32 / 10.0,
                        (sum / f64::from(count.max(1))).round() as i8,
                    ),
                );
            }
            self.antennas.insert(key, series);
        }
    }

    /// By port.
    pub fn of(&self, reader: &str) -> Vec<Trend> {
        let trend = |((_, port), series): (&(Name, u16), &Series)| {
            let point = |(time, &(reads_per_second, dbm)): (&Time, &(f32, i8))| TrendPoint {
                time: time.to_string(),
                reads_per_second,
                rssi: (dbm != 0).then_some(dbm),
            };
            let mut points = Vec::from_iter(
                self.times
                    .iter()
                    .rev()
                    .zip(series.points.iter().rev())
                    .map(point),
            );
            points.reverse();
            Trend {
                port: *port,
                points,
            }
        };
        let mut trends = Vec::from_iter(
            self.antennas
                .iter()
                .filter(|((name, _), _)| name == reader)
                .map(trend),
        );
        trends.sort_by_key(|it| it.port);
        trends
    }
}

fn push<T>(steps: &mut VecDeque<T>, step: T) {
    if steps.len() == STEPS {
        steps.pop_front();
    }
    steps.push_back(step);
}
