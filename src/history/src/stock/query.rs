//! The stock at any time, as a list or in groups, and tags by part of their label.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use tagwarden_epc::Epc;
use tagwarden_model::{Name, Time};

use super::{Bits, name};
use crate::database::Progress;
use crate::reader::Pager;
use crate::{Error, Page, Reader};

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub epc: Epc,
    pub place: Name,
    pub since: Time,
    pub container: Option<Epc>,
    pub gtin: Option<i64>,
}

/// Where a list goes on. It holds the time, so that all the pages are of one stock.
#[derive(Clone, Serialize, Deserialize)]
pub struct StockPosition {
    at: Time,
    place: Name,
    epc: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group<K> {
    pub key: K,
    pub count: u64,
    /// The earliest `since`.
    pub oldest: Time,
    /// How many had come by each of the times that were asked about.
    pub come_by: [u64; 3],
}

const PRESENT: &str = "
    SELECT place, epc, began, since, container, gtin, NULL FROM tags INDEXED BY present
    WHERE place NOT NULL AND (place, epc) >= (?1, ?2)";
const PAST: &str = " UNION ALL SELECT * FROM stays WHERE (place, epc) >= (?1, ?2)";

impl Reader {
    /// Up to `limit` of the tags that are `wanted`, by place and EPC. They are those in the `places`,
    /// or with `None` in any, and `at` a time, or with `None` now.
    pub fn stock(
        &self,
        at: Option<Time>,
        places: Option<&[Name]>,
        from: Option<StockPosition>,
        limit: usize,
        wanted: impl Fn(&Item) -> bool,
    ) -> Result<Page<Item, StockPosition>, Error> {
        let mut pager = Pager::new(limit);
        let next = self.each_row(at, places, from, |item| {
            let found = item.filter(&wanted);
            if pager.is_full_before(found.is_some()) {
                return ControlFlow::Break(());
            }
            found
                .into_iter()
                .for_each(|it| pager.add_weighing(it.epc.bytes().len(), it));
            ControlFlow::Continue(())
        })?;
        Ok(match next {
            Some(next) => pager.until(next),
            None => pager.end(),
        })
    }

    /// The same stock in groups, from a moment and a key on. A tag counts under each of its `keys`.
    pub fn stock_groups<K: Ord + Clone, I: IntoIterator<Item = K>>(
        &self,
        at: Option<Time>,
        places: Option<&[Name]>,
        from: Option<(Time, K)>,
        limit: usize,
        times: [Time; 3],
        keys: impl Fn(&Item) -> I,
    ) -> Result<Page<Group<K>, (Time, K)>, Error> {
        let (moment, from) = from.unzip();
        let at = moment
            .or(at)
            .unwrap_or(Time::MAX)
            .min(Progress::read(&self.0)?.clock);
        let mut groups = BTreeMap::<K, Group<K>>::new();
        self.each_row(Some(at), places, None, |item| {
            let Some(item) = item else {
                return ControlFlow::Continue(());
            };
            for key in keys(&item)
                .into_iter()
                .filter(|key| from.as_ref().is_none_or(|from| key >= from))
            {
                let empty = |key: &K| Group {
                    key: key.clone(),
                    count: 0,
                    oldest: Time::MAX,
                    come_by: [0; 3],
                };
                let group = groups.entry(key).or_insert_with_key(empty);
                (group.count, group.oldest) = (group.count + 1, group.oldest.min(item.since));
                for (count, time) in group.come_by.iter_mut().zip(times) {
                    *count += u64::from(item.since <= time);
                }
                if groups.len() > limit + 1 {
                    groups.pop_last();
                }
            }
            ControlFlow::Continue(())
        })?;
        let mut groups = groups.into_values();
        let items = groups.by_ref().take(limit).collect();
        Ok(Page {
            items,
            next: groups.next().map(|it| (at, it.key)),
        })
    }

    /// Gives `take` each row, as `None` if it is of another time. Returns where it broke off.
    fn each_row(
        &self,
        at: Option<Time>,
        places: Option<&[Name]>,
        from: Option<StockPosition>,
        mut take: impl FnMut(Option<Item>) -> ControlFlow<()>,
    ) -> Result<Option<StockPosition>, Error> {
        let Progress {
            clock, stock_from, ..
        } = Progress::read(&self.0)?;
        let at = from
            .as_ref()
            .map(|it| it.at)
            .or(at)
            .map_or(clock, |it| it.min(clock));
        if let Some(earliest) = stock_from.filter(|&it| at < it) {
            return Err(Error::TooEarly(earliest));
        }
        let past = if at < clock { PAST } else { "" };
        let mut statement = self
            .0
            .prepare(&format!("{PRESENT}{past} ORDER BY 1, 2, 3"))?;
        let from = from.map_or_else(Default::default, |it| (it.place, it.epc));
        let mut starts = match places {
            Some(places) => Vec::from_iter(places.iter().filter(|it| **it >= from.0).cloned()),
            None => vec![from.0.clone()],
        };
        starts.sort_unstable();
        starts.dedup();
        for start in starts {
            let first_epc = if start == from.0 { &from.1[..] } else { &[] };
            let mut rows = statement.query(params![start.as_str(), first_epc])?;
            let mut last_taken: Option<Epc> = None;
            while let Some(row) = rows.next()? {
                let place = name(row, 0)?;
                if places.is_some() && place != start {
                    break;
                }
                let Bits(epc) = row.get(1)?;
                let (began, ended): (i64, Option<i64>) = (row.get(2)?, row.get(6)?);
                let holds = began <= at.micros() && ended.is_none_or(|it| at.micros() < it);
                // A page must not end among the rows of a tag that it has listed.
                if !holds && last_taken.as_ref() == Some(&epc) {
                    continue;
                }
                last_taken = holds.then(|| epc.clone());
                let item = holds.then(|| -> rusqlite::Result<Item> {
                    Ok(Item {
                        epc,
                        place: place.clone(),
                        since: Time::from_micros(row.get(3)?),
                        container: row.get::<_, Option<Bits>>(4)?.map(|it| it.0),
                        gtin: row.get(5)?,
                    })
                });
                if take(item.transpose()?).is_break() {
                    return Ok(Some(StockPosition {
                        at,
                        place,
                        epc: row.get(1)?,
                    }));
                }
            }
        }
        Ok(None)
    }

    /// Those of the `tags` that are in stock, or are named by events that are still kept.
    pub fn known_tags(&self, tags: Vec<Epc>) -> Result<Vec<Epc>, Error> {
        let mut statement = self.0.prepare("SELECT 1 FROM tags WHERE epc = ?")?;
        let mut known = Vec::new();
        for tag in tags.into_iter().map(Bits) {
            if statement.exists([&tag])? {
                known.push(tag.0);
            }
        }
        Ok(known)
    }

    /// Up to `limit` known tags whose hex or printed number has this `ending`, or that have one of
    /// the `gtins`. No index serves this.
    pub fn tags_like(
        &self,
        ending: Option<&str>,
        gtins: &[String],
        limit: usize,
    ) -> Result<Vec<Epc>, Error> {
        let digits = ending.and_then(|it| {
            Some((
                10_i64.checked_pow(it.len() as u32)?,
                it.parse::<i64>().ok()?,
            ))
        });
        let (modulus, digits) = digits.unzip();
        let gtins = Vec::from_iter(gtins.iter().filter_map(|it| it.parse::<i64>().ok()));
        let mut statement = self.0.prepare(
            "SELECT epc FROM tags
             WHERE digits % ?2 = ?3 OR ?1 NOT NULL AND substr(hex(epc), -2, -length(?1)) = ?1
                OR gtin IN (SELECT value FROM json_each(?4))
             LIMIT ?5",
        )?;
        let values = params![
            ending,
            modulus,
            digits,
            serde_json::json!(gtins).to_string(),
            limit as i64
        ];
        let found = statement.query_map(values, |row| Ok(row.get::<_, Bits>(0)?.0))?;
        Ok(found.collect::<Result<_, _>>()?)
    }
}
