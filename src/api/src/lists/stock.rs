//! `GET /stock`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use tagwarden_engine::Engine;
use tagwarden_epc::{Epc, parse_gtin};
use tagwarden_history::{Group, Item, Page, StockPosition};
use tagwarden_model::json::{Written, object};
use tagwarden_model::{Name, Span, Time, Worded, worded};
use tagwarden_monitor::{Table, attributes_of};
use tagwarden_output::spreadsheet::{self, as_text, local_time};
use tagwarden_site::{Class, Site};

use super::request::{Cursor, Parameters, Request, known, set_once};
use super::{List, answer, times};
use crate::access::Caller;
use crate::openapi::lists::{Paging, StockFilters, StockPage};
use crate::{Context, Failure};

/// The tags that are in a place, by place and EPC, or counts of them.
#[utoipa::path(get, path = "/stock", operation_id = "getStock", params(StockFilters, Paging),
    responses((status = OK, description = "All the pages are of one moment.",
        content((StockPage = "application/json"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn get(
    State(context): State<Context>,
    caller: Caller,
    parameters: Parameters,
) -> Result<Response, Failure> {
    let request = Request::new(Stock::NAME, parameters)?;
    match Stock::new(&request.cursor, context.daemon.site())? {
        (stock, Some(by)) => answer(Groups { stock, by }, request, context, caller).await,
        (stock, None) => answer(stock, request, context, caller).await,
    }
}

worded! {
    enum GroupBy {
        Gtin = "gtin",
        Place = "place",
        Class = "class",
    }
}

/// How far a client's "now" may be ahead of the daemon's.
const CLOCKS_DIFFER: Span = Span::from_secs(60);

struct Stock {
    site: Arc<Site>,
    at: Option<Time>,
    /// What ages are counted up to.
    now: Time,
    places: Vec<Name>,
    classes: Vec<Class>,
    gtins: Vec<i64>,
    came_by: Time,
    attributes: Vec<Name>,
}

impl Stock {
    fn new(cursor: &Cursor, site: Arc<Site>) -> Result<(Self, Option<GroupBy>), Failure> {
        let (mut places, mut classes, mut gtins) = (Vec::new(), Vec::new(), Vec::new());
        let (mut at, mut age, mut by) = (None, None, None);
        cursor.each_filter(
            &["place", "class", "gtin", "older_than", "group_by", "at"],
            |name, value| {
                match name {
                    "place" => {
                        known(name, value, site.places.iter().map(|it| it.name.as_str()))?;
                        places.extend(site.names_within(value).cloned());
                    }
                    "class" => {
                        known(name, value, site.classes.iter().map(|it| it.name.as_str()))?;
                        classes.extend(site.classes.iter().find(|it| it.name == value).cloned());
                    }
                    "gtin" => gtins.extend(
                        parse_gtin(value)
                            .map_err(|it| it.to_string())?
                            .parse::<i64>(),
                    ),
                    "older_than" => set_once(
                        &mut age,
                        value.parse::<Span>().map_err(|it| it.to_string())?,
                    )?,
                    "at" => match times::parse(value, cursor.now, &site.time_zone.0)? {
                        time if time > cursor.now + CLOCKS_DIFFER => {
                            return Err(
                                "that is still to come; for an earlier day, give its date".into()
                            );
                        }
                        time => set_once(&mut at, time)?,
                    },
                    _ => {
                        known("grouping", value, GroupBy::ALL.iter().map(|it| it.word()))?;
                        set_once(&mut by, GroupBy::from_word(value))?;
                    }
                }
                Ok(())
            },
        )?;
        let now = at.unwrap_or(cursor.now);
        let came_by = age.map_or(Time::MAX, |age| now - age);
        let attributes = site.catalog.columns();
        Ok((
            Self {
                site,
                at,
                now,
                places,
                classes,
                gtins,
                came_by,
                attributes,
            },
            by.flatten(),
        ))
    }

    fn places(&self) -> Option<&[Name]> {
        Some(&self.places[..]).filter(|it| !it.is_empty())
    }

    fn admits(&self, item: &Item) -> bool {
        item.since <= self.came_by
            && (self.gtins.is_empty() || item.gtin.is_some_and(|it| self.gtins.contains(&it)))
            && (self.classes.is_empty() || self.classes.iter().any(|it| it.contains(&item.epc)))
    }

    fn class_of(&self, epc: &Epc) -> Option<&Name> {
        self.site.class_of(epc).map(|it| &it.name)
    }

    /// To the second, or from an hour on to the minute.
    fn age(&self, since: Time) -> String {
        match (self.now - since).millis().max(0) / 1000 {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
            seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
            seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
        }
    }
}

impl List for Stock {
    const NAME: &str = "stock";

    /// With when it was last read.
    type Item = (Item, Option<Time>);
    type Position = StockPosition;

    async fn page(
        self: &Arc<Self>,
        context: &Context,
        from: Option<StockPosition>,
        limit: usize,
    ) -> Result<Page<Self::Item, StockPosition>, Failure> {
        let (list, at) = (Arc::clone(self), self.at.unwrap_or(Time::MAX));
        let page = (context.daemon.history())
            .read(move |it| {
                it.stock(list.at, list.places(), from, limit, |item| {
                    list.admits(item)
                })
            })
            .await?;
        // Reads are too many to store, so only the engine knows the last, and nobody an earlier one.
        let add_last_reads = move |engine: &Engine| {
            let last_read = |item: Item| {
                let last = engine.locator().last_read(&item.epc).filter(|&it| it <= at);
                (item, last)
            };
            Page {
                items: page.items.into_iter().map(last_read).collect(),
                next: page.next,
            }
        };
        Ok(context.daemon.inspect(add_last_reads).await?)
    }

    fn write_json(&self, (item, last_seen): &Self::Item, out: &mut Vec<u8>) {
        let (epc, catalog) = (&item.epc, &self.site.catalog);
        object(out, |json| {
            json.field("epc", epc)
                .field("uri", &epc.uri())
                .field("label", &catalog.label(epc))
                .optional("gtin", epc.gtin())
                .optional("serial", epc.serial())
                .optional("class", self.class_of(epc))
                .field("place", &item.place)
                .field("since", &item.since)
                .optional("last_seen", *last_seen)
                .optional("container", item.container.as_ref().map(Epc::uri))
                .optional(
                    "container_label",
                    item.container.as_ref().map(|it| catalog.unique_label(it)),
                )
                .field("attributes", &attributes_of(epc, &self.site));
        });
    }

    fn csv_heading(&self) -> Vec<u8> {
        const OWN: [&str; 11] = [
            "label",
            "class",
            "place",
            "since",
            "last_seen",
            "container",
            "container_label",
            "gtin",
            "serial",
            "epc",
            "uri",
        ];
        let distinct = |it: &Name| {
            if OWN.contains(&it.as_str()) {
                format!("catalog {it}")
            } else {
                it.to_string()
            }
        };
        let attributes = Vec::from_iter(self.attributes.iter().map(distinct));
        spreadsheet::heading(OWN.into_iter().chain(attributes.iter().map(String::as_str)))
    }

    fn csv_rows(&self, items: &[Self::Item]) -> Vec<u8> {
        let (site, catalog) = (&self.site, &self.site.catalog);
        spreadsheet::table(items.iter().map(|(item, last_seen)| {
            let (epc, container) = (&item.epc, item.container.as_ref());
            let own = [
                Some(catalog.label(epc)),
                self.class_of(epc).map(Name::to_string),
                Some(item.place.to_string()),
                Some(local_time(item.since, site)),
                last_seen.map(|it| local_time(it, site)),
                container.map(Epc::uri),
                container.map(|it| catalog.unique_label(it)),
                epc.gtin(),
                epc.serial(),
                Some(epc.to_string()),
                Some(epc.uri()),
            ];
            let attributes = catalog.attributes(epc);
            let value = |column: &Name| {
                attributes
                    .iter()
                    .find(|it| it.0 == *column)
                    .map(|it| it.1.to_string())
            };
            let cells = own.into_iter().chain(self.attributes.iter().map(value));
            cells.map(|it| as_text(&it.unwrap_or_default())).collect()
        }))
    }

    fn table(&self, items: &[Self::Item]) -> Table {
        let mut table = Table::new(&["PLACE", "CLASS", "LABEL", "SINCE", "FOR>", "PACKED ON"]);
        let catalog = &self.site.catalog;
        for (item, _) in items {
            table.row(&[
                &item.place,
                &self.class_of(&item.epc).map_or("", Name::as_str),
                &catalog.unique_label(&item.epc),
                &local_time(item.since, &self.site),
                &self.age(item.since),
                &item
                    .container
                    .as_ref()
                    .map(|it| catalog.unique_label(it))
                    .unwrap_or_default(),
            ]);
        }
        table
    }

    fn when_empty(&self) -> String {
        match self.site.places.is_empty() {
            true => "the site has no [[place]], so it has no stock".into(),
            false => "no tag in stock matches".into(),
        }
    }
}

struct Groups {
    stock: Stock,
    by: GroupBy,
}

/// A group counts the tags that have been in their place for each of these numbers of hours.
const AGES: [(&str, i64); 3] = [("1h", 1), ("4h", 4), ("24h", 24)];

/// A GTIN, or a name.
type Key = (i64, Name);

impl Groups {
    fn keys<'a>(&'a self, item: &Item) -> impl Iterator<Item = Key> + use<'a> {
        let (epc, by) = (
            item.epc.clone(),
            Some(self.by).filter(|_| self.stock.admits(item)),
        );
        let one = match by {
            Some(GroupBy::Gtin) => item.gtin.map(|it| (it, Name::default())),
            Some(GroupBy::Place) => Some((0, item.place.clone())),
            Some(GroupBy::Class) | None => None,
        };
        let classes = self
            .stock
            .site
            .classes
            .iter()
            .filter(move |it| by == Some(GroupBy::Class) && it.contains(&epc));
        one.into_iter()
            .chain(classes.map(|it| (0, it.name.clone())))
    }

    /// The group's value, and for a product its name.
    fn names(
        &self,
        Group {
            key: (gtin, name), ..
        }: &Group<Key>,
    ) -> (String, Option<&str>) {
        if self.by != GroupBy::Gtin {
            return (name.to_string(), None);
        }
        let gtin = format!("{gtin:014}");
        let label = self.stock.site.catalog.product_name(&gtin);
        (gtin, label)
    }
}

impl List for Groups {
    const NAME: &str = Stock::NAME;

    type Item = Group<Key>;
    type Position = (Time, Key);

    async fn page(
        self: &Arc<Self>,
        context: &Context,
        from: Option<(Time, Key)>,
        limit: usize,
    ) -> Result<Page<Group<Key>, (Time, Key)>, Failure> {
        let list = Arc::clone(self);
        let times = AGES.map(|(_, hours)| self.stock.now - Span::from_secs(hours * 3600));
        let page = (context.daemon.history()).read(move |it| {
            it.stock_groups(
                list.stock.at,
                list.stock.places(),
                from,
                limit,
                times,
                |item| list.keys(item),
            )
        });
        Ok(page.await?)
    }

    fn write_json(&self, group: &Group<Key>, out: &mut Vec<u8>) {
        let (value, label) = self.names(group);
        let older = Written(|out: &mut Vec<u8>| {
            object(out, |json| {
                for ((age, _), count) in AGES.iter().zip(&group.come_by) {
                    json.field(age, count);
                }
            });
        });
        object(out, |json| {
            json.field(self.by.word(), &value)
                .optional("label", label)
                .field("count", &group.count)
                .field("oldest", &group.oldest)
                .field("older_than", &older);
        });
    }

    fn csv_heading(&self) -> Vec<u8> {
        let ages = AGES.map(|(age, _)| format!("older_than_{age}"));
        let own = [self.by.word(), "label", "count", "oldest"];
        spreadsheet::heading(own.into_iter().chain(ages.iter().map(String::as_str)))
    }

    fn csv_rows(&self, groups: &[Group<Key>]) -> Vec<u8> {
        spreadsheet::table(groups.iter().map(|group| {
            let ((value, label), oldest) = (
                self.names(group),
                local_time(group.oldest, &self.stock.site),
            );
            let own = [
                as_text(&value),
                as_text(label.unwrap_or(&value)),
                group.count.to_string(),
                oldest,
            ];
            (own.into_iter()
                .chain(group.come_by.map(|it| it.to_string())))
            .collect()
        }))
    }

    fn table(&self, groups: &[Group<Key>]) -> Table {
        let mut table = Table::new(match self.by {
            GroupBy::Gtin => &["GTIN", "COUNT>", "LONGEST STAY>", "PRODUCT"],
            GroupBy::Place => &["PLACE", "COUNT>", "LONGEST STAY>"],
            GroupBy::Class => &["CLASS", "COUNT>", "LONGEST STAY>"],
        });
        for group in groups {
            let (value, label) = self.names(group);
            table.row(&[
                &value,
                &group.count,
                &self.stock.age(group.oldest),
                &label.unwrap_or_default(),
            ]);
        }
        table
    }

    fn when_empty(&self) -> String {
        self.stock.when_empty()
    }
}
