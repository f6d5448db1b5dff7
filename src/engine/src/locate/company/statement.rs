//! Packing that another system states, with the outside events `packed` and `unpacked`.

use serde::{Deserialize, Serialize};
use tagwarden_model::{Name, OutsideEvent, Time};
use tagwarden_site::Site;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub tag: Name,
    pub container: Name,
    pub packed: bool,
    pub time: Time,
}

pub fn is_statement(event: &OutsideEvent) -> bool {
    event.name() == "packed" || event.name() == "unpacked"
}

impl Statement {
    /// The fields are `tag` and `container`, or are named after their classes.
    pub fn of(event: &OutsideEvent, time: Time, site: &Site) -> Option<Self> {
        let packed = is_statement(event).then(|| event.name() == "packed")?;
        let fields = |tag: &str, container: &str| {
            Some((
                event.field(&tag.to_lowercase())?,
                event.field(&container.to_lowercase())?,
            ))
        };
        let by_class = site.classes.iter().flat_map(|container| {
            (container.holds.iter())
                .filter_map(|&held| fields(&site.class(held).name, &container.name))
        });
        let (tag, container) = fields("tag", "container")
            .into_iter()
            .chain(by_class)
            .next()?;
        Some(Self {
            tag: tag.clone(),
            container: container.clone(),
            packed,
            time,
        })
    }
}
