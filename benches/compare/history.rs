//! Queries over ten million stored records and a million tags in stock, while readers are read.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use tagwarden_engine::Engine;
use tagwarden_epc::{Encoding, Epc, Identifier};
use tagwarden_history::History;
use tagwarden_model::{
    Body, Direction, Event, Fact, Read as TagRead, Relation, Rssi, Span, Stamper, Time,
};
use tagwarden_site::Site;
use tagwarden_store::Store;

use crate::floor::Floor;
use crate::measure::{header, scratch};

const READERS: u64 = 100;
const IN_STOCK: u64 = 1_000_000;
/// Each of these has had nine records: two passages, three stays, and its pallet.
const SHIPPED: u64 = 1_000_000;
const RETENTION: &str = "history.max_size = '10GB'";

/// Makes the target of a request.
type Target<'a> = &'a dyn Fn() -> Result<String>;

fn tag(kind: &str, number: u64) -> Result<Epc> {
    let uri = match kind {
        "case" => format!("urn:epc:id:sgtin:0614142.{:06}.{number}", number % 500),
        _ => format!("urn:epc:id:sscc:0614142.{number:010}"),
    };
    Ok(Identifier::parse(&uri)?.encode(Encoding::default())?)
}

/// Writes a month of shipments through the history's own queue and writer.
fn fill() -> Result<()> {
    const ON_A_PALLET: u64 = 40;

    let site = Site::of(&format!(
        "{RETENTION}\nreader = [{{ name = 'dock', address = 'dock.example' }}]
        portal = [{{ name = 'door-1', inner = ['dock:1', 'dock:2'], outer = ['dock:3', 'dock:4'] }}]"
    ));
    let _ = std::fs::remove_dir_all(scratch("state"));
    let store = Arc::new(Store::open(&scratch("state"))?);
    let (mut recorder, mut writer) = History::open(&site, Some(store), &Default::default())?;
    recorder.count(&Engine::new(Arc::clone(&site)), Time::MIN);
    let (started, mut stamper) = (Instant::now(), Stamper::default());
    let mut time = Time::from(jiff::Timestamp::now()) - Span::from_secs(30 * 86_400);
    for pallet in 0..SHIPPED / ON_A_PALLET {
        for step in 0..9 {
            time = time + Span::from_secs(11);
            for number in pallet * ON_A_PALLET..(pallet + 1) * ON_A_PALLET {
                let (case, place) = (
                    tag("case", number)?,
                    format!("p{}", (pallet + step / 2) % READERS).into(),
                );
                let fact = match step {
                    0 => Fact::Pair {
                        tag: case,
                        relation: Relation::Inside,
                        other: tag("pallet", pallet)?,
                    },
                    1 | 8 => {
                        // A usual passage has about 40 reads to keep.
                        let read = |at: i64| {
                            TagRead::single(
                                time + Span::from_millis(at * 100 - 2000),
                                case.clone(),
                                1 + at as u16 % 4,
                                Some(Rssi(-5500)),
                            )
                        };
                        recorder.hear(&"dock".into(), &Vec::from_iter((0..40).map(read)), time);
                        let direction = Some(if step == 1 {
                            Direction::In
                        } else {
                            Direction::Out
                        });
                        Fact::Passed {
                            tag: case,
                            portal: "door-1".into(),
                            direction,
                            contents: None,
                        }
                    }
                    2 | 4 | 6 => Fact::Place {
                        tag: case,
                        relation: Relation::Inside,
                        place,
                    },
                    _ => Fact::Place {
                        tag: case,
                        relation: Relation::Outside,
                        place,
                    },
                };
                recorder.add(
                    &stamper.stamp(
                        &site.name,
                        time,
                        Body::Event(Event::exact(time, fact).into()),
                    ),
                    time,
                );
            }
        }
        for number in pallet * ON_A_PALLET..(pallet + 1) * ON_A_PALLET {
            recorder.add_unpacked((time, tag("case", number)?), time);
        }
        if pallet % 100 == 99 {
            recorder.flush();
            recorder.release();
            writer.work(time);
        }
    }
    let (extent, seconds) = (
        recorder.history.queue().extent(),
        started.elapsed().as_secs_f64(),
    );
    println!(
        "{} records were written at {:.0} a second, and take {} bytes each, indexes and past stock included\n",
        extent.records,
        extent.records as f64 / seconds,
        extent.bytes / extent.records
    );
    Ok(())
}

/// Reads an export to its end. Returns its lines, and the daemon's most memory meanwhile.
fn export(floor: &Floor, target: &str) -> Result<(usize, f64)> {
    let mut stream = TcpStream::connect(&floor.api)?;
    write!(stream, "GET {target} HTTP/1.0\r\n\r\n")?;
    let (mut buffer, mut lines, mut most) = (vec![0; 1 << 20], 0, 0.0_f64);
    while let length @ 1.. = stream.read(&mut buffer)? {
        lines += buffer[..length].split(|&byte| byte == b'\n').count() - 1;
        most = most.max(floor.daemon.resident_megabytes()?);
    }
    Ok((lines, most))
}

pub fn compare() -> Result<()> {
    fill()?;
    let before = std::fs::metadata(scratch("state/history.db"))?.len();
    // Each tag is read only every ten seconds, and is to stay in stock meanwhile.
    let more = [RETENTION, "leave_after = '1h'"];
    let floor = Floor::resume(READERS, IN_STOCK / READERS, more, Stdio::null())?;
    std::thread::sleep(Duration::from_secs(5));
    while floor.metric("tagwarden_history_records")? < 9 * SHIPPED + IN_STOCK {
        std::thread::sleep(Duration::from_secs(1));
    }
    let each = (floor.metric("tagwarden_history_bytes")? - before) / IN_STOCK;
    println!("a tag in stock takes {each} bytes, with the record of its arrival\n");

    header(&["Request", "Items", "Median ms", "Slowest ms"]);
    let random = |below: u64| fastrand::u64(..below);
    let queries: [(&str, usize, Target<'_>); 9] = [
        ("A tag's history", 200, &|| {
            Ok(format!("/history?epc={}", tag("case", random(SHIPPED))?))
        }),
        ("The first page of stock", 200, &|| Ok("/stock".into())),
        ("The same in one place", 200, &|| {
            Ok(format!("/stock?place=p{}", random(READERS)))
        }),
        ("A door's passages from a past day on", 50, &|| {
            Ok(format!("/history?portal=door-1&from={}d", 3 + random(25)))
        }),
        ("`where`", 50, &|| {
            Ok(format!("/tag?epc={}", tag("case", random(SHIPPED))?))
        }),
        ("Stock in one place on a past day", 10, &|| {
            Ok(format!(
                "/stock?place=p{}&at={}d",
                random(READERS),
                3 + random(25)
            ))
        }),
        ("Stock by place", 5, &|| Ok("/stock?group_by=place".into())),
        ("Stock by product", 5, &|| Ok("/stock?group_by=gtin".into())),
        ("A pallet by its last digits", 5, &|| {
            Ok("/history?epc=0123456".into())
        }),
    ];
    for (name, rounds, target) in queries {
        let (mut times, mut items) = (Vec::new(), 0);
        for _ in 0..rounds {
            let (line, started) = (format!("GET {}", target()?), Instant::now());
            let answer = floor.request(&line, "")?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            let answer: Value = answer.parse()?;
            items = items.max(
                answer
                    .get("items")
                    .unwrap_or(&answer["records"])
                    .as_array()
                    .map_or(0, Vec::len),
            );
        }
        times.sort_by(f64::total_cmp);
        println!(
            "| {name} | {items} | {:.1} | {:.1} |",
            times[rounds / 2],
            times[rounds - 1]
        );
    }

    println!();
    crate::screens::time_views(&floor.api, &tag("case", 7)?.to_string())?;
    println!();
    header(&["Export", "Rows", "Seconds", "MB before", "Most MB"]);
    for (list, least) in [("stock", IN_STOCK), ("history", 9 * SHIPPED + IN_STOCK)] {
        let (started, before) = (Instant::now(), floor.daemon.resident_megabytes()?);
        let (rows, most) = export(&floor, &format!("/{list}?format=csv"))?;
        ensure!(
            rows as u64 > least * 99 / 100,
            "the {list} export has only {rows} rows"
        );
        println!(
            "| {list} | {rows} | {:.0} | {before:.0} | {most:.0} |",
            started.elapsed().as_secs_f64()
        );
    }
    println!(
        "\n{} reads were late, and {:.4} of them all were taken in time",
        floor.metric("tagwarden_late_total")? + floor.metric("tagwarden_delayed_total")?,
        floor.share_in_time()?
    );
    Ok(())
}
