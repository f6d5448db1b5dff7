//! Makes the stock agree with the engine, where events alone cannot: at a start, after a reload and
//! after a loss.

use rusqlite::{Connection, Result};
use tagwarden_engine::Engine;
use tagwarden_engine::locate::Standing;
use tagwarden_epc::Epc;
use tagwarden_model::{Name, Time};
use tagwarden_site::Site;

use crate::stock::{Bits, Parents, Stay, Stock};

/// Where the engine has every tag at one time.
pub struct Census {
    /// Its place among the batches.
    pub stamp: Time,
    /// The time that it holds for, and the time by the clock when it was taken.
    pub time: Time,
    pub now: Time,
    places: Vec<Name>,
    pub parents: Parents,
    standings: Vec<Standing>,
}

/// A tag that the stock has wrong.
pub enum Correction<'a> {
    To(&'a Standing),
    Unknown(Epc),
}

impl Census {
    pub fn of(engine: &Engine, stamp: Time, now: Time) -> Self {
        let site: &Site = engine.site();
        let parents = (site.places.iter())
            .filter_map(|place| Some((place.name.clone(), site.place(place.parent?).name.clone())));
        Self {
            stamp,
            time: engine.watermark().min(now),
            now,
            places: site.places.iter().map(|it| it.name.clone()).collect(),
            parents: Parents(parents.collect()),
            standings: engine.locator().standings().collect(),
        }
    }

    /// In about the order of the table.
    pub fn corrections(&self, connection: &Connection) -> Result<Vec<Correction<'_>>> {
        let mut standings = Vec::from_iter(self.standings.iter().map(|it| (it, false)));
        standings.sort_unstable_by_key(|(it, _)| &it.epc);
        let mut corrections = Vec::new();
        let mut statement = connection.prepare(
            "SELECT epc, own_place, container FROM tags WHERE own_place NOT NULL OR container NOT NULL",
        )?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (Bits(epc), container): (Bits, Option<Bits>) = (row.get(0)?, row.get(2)?);
            let Ok(position) = standings.binary_search_by_key(&&epc, |(it, _)| &it.epc) else {
                corrections.push(Correction::Unknown(epc));
                continue;
            };
            let (standing, agrees) = &mut standings[position];
            *agrees = container.map(|it| it.0) == standing.container
                && row.get_ref(1)?.as_str_or_null()?
                    == standing.place.map(|(it, _)| self.places[it.0].as_str());
        }
        let wrong = standings.into_iter().filter(|(_, agrees)| !agrees);
        corrections.extend(wrong.map(|(it, _)| Correction::To(it)));
        Ok(corrections)
    }

    pub fn correct(&self, correction: &Correction<'_>, stock: &Stock<'_>) -> Result<()> {
        let (epc, place, container) = match correction {
            Correction::To(it) => (&it.epc, it.place, &it.container),
            Correction::Unknown(epc) => (epc, None, &None),
        };
        let own = place.map(|(id, since)| Stay {
            place: self.places[id.0].clone(),
            since,
        });
        stock.change(epc, Time::MIN, &|tag| {
            (tag.own, tag.container) = (own.clone(), container.clone())
        })
    }
}
