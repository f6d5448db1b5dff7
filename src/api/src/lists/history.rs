//! `GET /history`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use tagwarden_history::{self as history, Page, Reader, Search, Stored, Term};
use tagwarden_model::json::{Object, ToJson};
use tagwarden_model::{RecordType, Severity, Worded};
use tagwarden_monitor::{Labels, Table, TagMatcher};
use tagwarden_output::Plain;
use tagwarden_output::spreadsheet::{self, local_time};
use tagwarden_site::Site;
use tagwarden_site::rule::recorded_events;

use super::request::{Cursor, Parameters, Request, known, set_once};
use super::{List, Period, answer, times};
use crate::access::Caller;
use crate::openapi::lists::{HistoryFilters, HistoryPage, Paging};
use crate::{Context, Failure};

const FILTERS: [&str; 11] = [
    "epc", "type", "event", "rule", "severity", "place", "portal", "load", "from", "to", "order",
];

/// The stored records, in the order in which outputs got them.
#[utoipa::path(get, path = "/history", operation_id = "getHistory", params(HistoryFilters, Paging),
    responses((status = OK, description = "A slow search gives a short page, with a `next`.",
        content((HistoryPage = "application/json"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn get(
    State(context): State<Context>,
    caller: Caller,
    parameters: Parameters,
) -> Result<Response, Failure> {
    let request = Request::new(Records::NAME, parameters)?;
    let records = Records::new(request.cursor.clone(), &context).await?;
    answer(records, request, context, caller).await
}

pub struct Records {
    site: Arc<Site>,
    pub search: Search,
    /// Something was asked for that the history does not keep.
    note: Option<String>,
}

impl Records {
    pub async fn new(cursor: Cursor, context: &Context) -> Result<Self, Failure> {
        let site = context.daemon.site();
        (context.daemon.history())
            .read(move |history| Ok(Self::read(&cursor, site, history)))
            .await?
    }

    fn read(cursor: &Cursor, site: Arc<Site>, history: &Reader) -> Result<Self, Failure> {
        let mut lists = std::collections::BTreeMap::<String, Vec<Term>>::new();
        let (mut period, mut order, mut note) = (Period::default(), None, None);
        cursor.each_filter(&FILTERS, |name, value| match name {
            "from" | "to" => period.set(name, times::parse(value, cursor.now, &site.time_zone.0)?),
            "order" => known(name, value, ["oldest", "newest"])
                .and(set_once(&mut order, value == "newest")),
            _ => {
                if matches!(name, "type" | "event") && !site.history.keeps(value) {
                    note = Some(match value {
                        "relay" => "`relay` records are never kept".into(),
                        _ => format!("`{value}` records are kept only if `also` under [history] asks for them"),
                    });
                }
                lists
                    .entry(name.into())
                    .or_default()
                    .extend(terms(name, value, &site, history)?);
                Ok(())
            }
        })?;
        let search = Search {
            terms: lists.into_values().collect(),
            times: period.range(),
            newest_first: order == Some(true),
            ..Search::default()
        };
        Ok(Self { site, search, note })
    }

    pub fn admits(&self, stored: &Stored) -> bool {
        self.search.times.contains(&stored.record.body.time())
    }
}

/// Any of these finds the records that suit one filter.
pub fn terms(name: &str, value: &str, site: &Site, history: &Reader) -> Result<Vec<Term>, String> {
    let unreadable = |error: history::Error| error.to_string();
    // A name that has left the configuration is good for as long as its records are kept.
    let named = |term: Term, all: Vec<&str>| match history.mentions(&term).map_err(unreadable)? {
        true => Ok(term),
        false => known(name, value, all).map(|()| term),
    };
    let portals = site.portals.iter().map(|it| it.name.as_str());
    Ok(match name {
        "epc" => {
            let wanted = TagMatcher::new(value, &site.catalog).map_err(|it| {
                format!("it is no whole name in the catalogue, and as a tag: {it}")
            })?;
            (wanted.terms(history).map_err(unreadable)?)
                .ok_or("too many tags end like that; give more digits")?
        }
        "type" => {
            known(name, value, RecordType::ALL.iter().map(|it| it.word()))?;
            RecordType::from_word(value)
                .map(Term::of_type)
                .unwrap_or_default()
        }
        "severity" => {
            known(name, value, Severity::ALL.iter().map(|it| it.word()))?;
            Vec::from_iter(Severity::from_word(value).map(Term::severity))
        }
        "event" => {
            known(
                name,
                value,
                Vec::from_iter(recorded_events())
                    .iter()
                    .map(|it| it.as_str()),
            )?;
            vec![Term::event(value)]
        }
        "rule" => vec![named(
            Term::rule(value),
            site.rules.iter().map(|it| it.name.as_str()).collect(),
        )?],
        "portal" => vec![named(Term::spot(value), portals.collect())?],
        "place" => {
            let own = named(
                Term::spot(value),
                site.places
                    .iter()
                    .map(|it| it.name.as_str())
                    .chain(portals)
                    .collect(),
            )?;
            site.names_within(value)
                .map(|it| Term::spot(it))
                .chain([own])
                .collect()
        }
        _ => vec![Term::load(value)],
    })
}

impl List for Records {
    const NAME: &str = "history";

    type Item = Stored;
    type Position = i64;

    async fn page(
        self: &Arc<Self>,
        context: &Context,
        from: Option<i64>,
        limit: usize,
    ) -> Result<Page<Stored, i64>, Failure> {
        let list = Arc::clone(self);
        let page = (context.daemon.history())
            .read_on(move |it| it.records(&list.search, from, limit, |it| list.admits(it)));
        Ok(page.await?)
    }

    fn write_json(&self, stored: &Stored, out: &mut Vec<u8>) {
        stored.record.write_json(out);
    }

    fn add_to_page(&self, items: &[Stored], page: &mut Object<'_>) {
        let mut labels = Labels::new(&self.site.catalog);
        items.iter().for_each(|it| labels.add_record(&it.record));
        page.field("labels", &labels)
            .optional("note", self.note.as_ref());
    }

    fn csv_heading(&self) -> Vec<u8> {
        spreadsheet::heading_of_records()
    }

    fn csv_rows(&self, items: &[Stored]) -> Vec<u8> {
        spreadsheet::records(items.iter().map(|it| &it.record), &self.site)
    }

    fn table(&self, items: &[Stored]) -> Table {
        let (mut table, site) = (Table::new(&["TIME", "TYPE", "WHAT"]), &*self.site);
        for Stored { record, .. } in items {
            let (time, kind) = (
                local_time(record.body.time(), site),
                record.body.record_type(),
            );
            table.row(&[
                &time,
                &format_args!("{kind:9}"),
                &Plain { record, site }.sentence(),
            ]);
        }
        table
    }

    fn when_empty(&self) -> String {
        self.note
            .clone()
            .unwrap_or("no stored record matches".into())
    }
}
