//! `GET /loads` and `GET /loads/NAME`

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tagwarden_engine::Engine;
use tagwarden_epc::Epc;
use tagwarden_history::{Page, Search, Stored, Term};
use tagwarden_model::json::{ToJson, array, object};
use tagwarden_model::text::Printable;
use tagwarden_model::{Body, Name, RecordType, Time, Verdict};
use tagwarden_monitor::{Labels, ListEntry, Table};
use tagwarden_output::spreadsheet::{self, as_text, local_time};
use tagwarden_site::Site;

use super::request::{Cursor, Form, Parameters, Request, known, set_once};
use super::{List, Period, answer, times};
use crate::access::Caller;
use crate::inspect::{JSON, TEXT};
use crate::openapi::lists::{self as schemas, LoadFilters, LoadPage, Paging};
use crate::{Context, Failure};

/// The open loads by door, and then the closed ones, newest first.
#[utoipa::path(get, path = "/loads", operation_id = "getLoads", params(LoadFilters, Paging),
    responses((status = OK, description = "The loads.",
        content((LoadPage = "application/json"), (String = "text/csv"), (String = "text/plain")))))]
pub async fn list(
    State(context): State<Context>,
    caller: Caller,
    parameters: Parameters,
) -> Result<Response, Failure> {
    let request = Request::new(Loads::NAME, parameters)?;
    answer(
        Loads::new(&request.cursor, context.daemon.site())?,
        request,
        context,
        caller,
    )
    .await
}

/// The open load of this name, or else the last that was closed.
#[utoipa::path(get, path = "/loads/{name}", operation_id = "getLoad", params(("name" = String, Path)),
    responses((status = OK, description = "The load.", body = schemas::Load)))]
pub async fn one(
    State(context): State<Context>,
    name: Result<Path<String>, PathRejection>,
    mut parameters: Parameters,
) -> Result<Response, Failure> {
    let Path(name) = name.map_err(Failure::bad_request)?;
    parameters.0.push(("load".into(), name.clone()));
    let Request { cursor, form, .. } = Request::new(Loads::NAME, parameters)?;
    let list = Arc::new(Loads::new(&cursor, context.daemon.site())?);
    let found = list.page(&context, None, 1).await?.items.pop();
    let unknown = format!("no load `{}` is open, or in the history", Printable(&name));
    let load = found.ok_or(Failure::new(StatusCode::NOT_FOUND, unknown))?;
    let write = move || match form {
        Form::Json => (JSON, (Shown(&load, &list.site).to_json() + "\n").into()),
        Form::Csv => (
            spreadsheet::MEDIA_TYPE,
            [list.csv_heading(), list.csv_rows(&[load])].concat(),
        ),
        Form::Text => (TEXT, list.in_full(load).into()),
    };
    let (kind, body) = tokio::task::spawn_blocking(write)
        .await
        .map_err(Failure::unavailable)?;
    Ok(([(CONTENT_TYPE, kind)], body).into_response())
}

pub struct Load {
    /// Of an open load, the one that it would get now.
    pub verdict: Verdict,
    pub is_open: bool,
}

/// A load as JSON.
struct Shown<'a>(pub &'a Load, pub &'a Site);

#[derive(Serialize, Deserialize)]
pub enum Position {
    Open(Rank),
    Closed(i64),
}

/// What the open loads are listed by: door, start and name.
type Rank = (Name, Time, Name);

pub struct Loads {
    site: Arc<Site>,
    now: Time,
    is_open: Option<bool>,
    ok: Option<bool>,
    doors: Vec<Name>,
    names: Vec<Name>,
    period: Period,
}

impl Loads {
    fn new(cursor: &Cursor, site: Arc<Site>) -> Result<Self, Failure> {
        let (mut is_open, mut ok, mut period) = (None, None, Period::default());
        let (mut doors, mut names) = (Vec::new(), Vec::new());
        cursor.each_filter(
            &["state", "ok", "at", "load", "from", "to"],
            |name, value| match name {
                "state" => known(name, value, ["open", "closed"])
                    .and(set_once(&mut is_open, value == "open")),
                "ok" => {
                    known("value", value, ["true", "false"]).and(set_once(&mut ok, value == "true"))
                }
                "from" | "to" => {
                    period.set(name, times::parse(value, cursor.now, &site.time_zone.0)?)
                }
                "at" => {
                    doors.push(value.into());
                    known("door", value, site.doors().map(|it| it.as_str()))
                }
                _ => {
                    names.push(value.into());
                    Ok(())
                }
            },
        )?;
        Ok(Self {
            site,
            now: cursor.now,
            is_open,
            ok,
            doors,
            names,
            period,
        })
    }

    /// All those of one door.
    pub fn at(door: &Name, site: Arc<Site>) -> Self {
        let (now, doors) = (tagwarden_system::clock::now(), vec![door.clone()]);
        Self {
            site,
            now,
            is_open: None,
            ok: None,
            doors,
            names: Vec::new(),
            period: Period::default(),
        }
    }

    fn is_named(&self, name: &Name, at: &Name) -> bool {
        (self.names.is_empty() || self.names.contains(name))
            && (self.doors.is_empty() || self.doors.contains(at))
    }

    /// Up to `most`, from a rank on. A load has no `ok` until it is closed.
    async fn open(
        self: &Arc<Self>,
        context: &Context,
        from: Option<Rank>,
        most: usize,
    ) -> Result<Vec<Load>, Failure> {
        if self.is_open == Some(false)
            || self.ok.is_some()
            || !self.period.range().contains(&self.now)
        {
            return Ok(Vec::new());
        }
        let list = Arc::clone(self);
        let copy = move |engine: &Engine| {
            let wanted = engine
                .open_loads()
                .filter(|(at, load)| list.is_named(&load.name, at));
            let ranked = wanted.map(|(at, it)| ((at.clone(), it.start, it.name.clone()), it));
            let rest = BTreeMap::from_iter(ranked.filter(|it| Some(&it.0) >= from.as_ref()));
            Vec::from_iter((rest.into_iter().take(most)).map(|(rank, it)| (rank.0, it.clone())))
        };
        let (copies, now) = (context.daemon.inspect(copy).await?, self.now);
        let judge = move || {
            let verdicts = copies
                .into_iter()
                .map(|(at, load)| load.into_verdict(at, now));
            verdicts
                .map(|verdict| Load {
                    verdict,
                    is_open: true,
                })
                .collect()
        };
        tokio::task::spawn_blocking(judge)
            .await
            .map_err(Failure::unavailable)
    }

    pub async fn closed(
        self: &Arc<Self>,
        context: &Context,
        from: Option<i64>,
        limit: usize,
    ) -> Result<Page<Load, i64>, Failure> {
        if self.is_open == Some(true) {
            return Ok(Page {
                items: Vec::new(),
                next: None,
            });
        }
        let doors = Vec::from_iter(self.doors.iter().map(|it| Term::spot(it)));
        let names = Vec::from_iter(self.names.iter().map(|it| Term::load(it)));
        let terms = [Term::of_type(RecordType::Verdict), doors, names];
        let (list, search) = (
            Arc::clone(self),
            Search {
                terms: terms.into_iter().filter(|it| !it.is_empty()).collect(),
                times: self.period.range(),
                newest_first: true,
                ..Search::default()
            },
        );
        let is_wanted = move |stored: &Stored| {
            matches!(&stored.record.body, Body::Verdict(it)
                if list.period.range().contains(&it.end) && list.ok.is_none_or(|ok| ok == it.ok))
        };
        context.daemon.history().wait_for_verdicts().await?;
        let Page { items, next } = (context.daemon.history())
            .read_on(move |it| it.records(&search, from, limit, is_wanted))
            .await?;
        let loads = items
            .into_iter()
            .filter_map(|stored| match stored.record.body {
                Body::Verdict(verdict) => Some(Load {
                    verdict: *verdict,
                    is_open: false,
                }),
                _ => None,
            });
        Ok(Page {
            items: loads.collect(),
            next,
        })
    }

    /// The labels of what is loaded, missing and extra.
    fn lists(&self, verdict: &Verdict) -> [Vec<String>; 3] {
        let catalog = &self.site.catalog;
        let labels = |tags: &[Epc]| tags.iter().map(|it| catalog.unique_label(it)).collect();
        let missing = verdict
            .missing
            .iter()
            .map(|it| ListEntry::of(it, catalog).to_string());
        [
            labels(&verdict.loaded),
            missing.collect(),
            labels(&verdict.extra),
        ]
    }

    fn in_full(&self, load: Load) -> String {
        let mut table = Table::new(&["IS", "LABEL"]);
        let [loaded, missing, extra] = self.lists(&load.verdict);
        let to_come = if load.is_open { "to come" } else { "missing" };
        for (state, labels) in [(to_come, missing), ("extra", extra), ("loaded", loaded)] {
            labels.iter().for_each(|label| table.row(&[&state, label]));
        }
        format!("{}{table}", self.table(&[load]).lines(true))
    }
}

impl Load {
    /// How many tags its list asks for.
    pub fn expected(&self, site: &Site) -> u64 {
        let missing = self
            .verdict
            .missing
            .iter()
            .map(|it| match it.starts_with('{') {
                true => ListEntry::of(it, &site.catalog).quantity.unwrap_or(1),
                false => 1,
            });
        self.verdict.matched + missing.sum::<u64>()
    }

    fn state(&self) -> &'static str {
        if self.is_open { "open" } else { "closed" }
    }

    /// When it was closed, and whether it was right.
    fn outcome(&self) -> (Option<Time>, Option<bool>) {
        (!self.is_open)
            .then_some((self.verdict.end, self.verdict.ok))
            .unzip()
    }
}

impl ToJson for Shown<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let Self(load, site) = self;
        let (verdict, (end, ok), mut labels) =
            (&load.verdict, load.outcome(), Labels::new(&site.catalog));
        verdict
            .loaded
            .iter()
            .chain(&verdict.extra)
            .for_each(|it| labels.add_tag(it));
        verdict
            .missing
            .iter()
            .for_each(|it| labels.add_list_entry(it));
        let uris = |tags| array(tags, |epc: &Epc, out| epc.uri().write_json(out));
        object(out, |json| {
            json.field("load", &verdict.load)
                .field("at", &verdict.at)
                .field("state", load.state())
                .optional("ok", ok)
                .field("start", &verdict.start)
                .optional("end", end)
                .field("expected", &load.expected(site))
                .field("loaded", &uris(&verdict.loaded))
                .field(
                    "missing",
                    &array(&verdict.missing, |it, out| {
                        out.extend_from_slice(it.as_bytes())
                    }),
                )
                .field("extra", &uris(&verdict.extra))
                .flag("uncertain", verdict.uncertain)
                .field("labels", &labels);
        });
    }
}

impl List for Loads {
    const NAME: &str = "loads";

    type Item = Load;
    type Position = Position;

    async fn page(
        self: &Arc<Self>,
        context: &Context,
        from: Option<Position>,
        limit: usize,
    ) -> Result<Page<Load, Position>, Failure> {
        let from = match from {
            Some(Position::Closed(from)) => {
                return Ok(self
                    .closed(context, Some(from), limit)
                    .await?
                    .map_next(Position::Closed));
            }
            Some(Position::Open(from)) => Some(from),
            None => None,
        };
        let mut items = self.open(context, from, limit + 1).await?;
        if let Some(Load { verdict: next, .. }) = items.split_off(limit.min(items.len())).pop() {
            return Ok(Page {
                items,
                next: Some(Position::Open((next.at, next.start, next.load))),
            });
        }
        let closed = self.closed(context, None, limit - items.len()).await?;
        // One may have closed between the two looks.
        let is_same =
            |one: &Verdict, other: &Verdict| (&one.load, one.start) == (&other.load, other.start);
        items.retain(|open| {
            !closed
                .items
                .iter()
                .any(|it| is_same(&it.verdict, &open.verdict))
        });
        items.extend(closed.items);
        Ok(Page {
            items,
            next: closed.next.map(Position::Closed),
        })
    }

    fn write_json(&self, load: &Load, out: &mut Vec<u8>) {
        Shown(load, &self.site).write_json(out);
    }

    fn csv_heading(&self) -> Vec<u8> {
        spreadsheet::heading([
            "load",
            "at",
            "state",
            "ok",
            "start",
            "end",
            "expected",
            "matched",
            "missing",
            "extra",
            "loaded",
            "uncertain",
        ])
    }

    fn csv_rows(&self, loads: &[Load]) -> Vec<u8> {
        spreadsheet::table(loads.iter().map(|load| {
            let (verdict, (end, ok)) = (&load.verdict, load.outcome());
            let [loaded, missing, extra] = self.lists(verdict).map(|it| as_text(&it.join("; ")));
            vec![
                as_text(&verdict.load),
                as_text(&verdict.at),
                load.state().into(),
                ok.map(|it| it.to_string()).unwrap_or_default(),
                local_time(verdict.start, &self.site),
                end.map(|it| local_time(it, &self.site)).unwrap_or_default(),
                load.expected(&self.site).to_string(),
                verdict.matched.to_string(),
                missing,
                extra,
                loaded,
                verdict.uncertain.to_string(),
            ]
        }))
    }

    fn table(&self, loads: &[Load]) -> Table {
        let some = |labels: &[String]| match labels {
            [one, other, rest @ ..] if !rest.is_empty() => {
                format!("{one}, {other} and {} more", rest.len())
            }
            _ => labels.join(", "),
        };
        let mut table = Table::new(&["LOAD", "AT", "STATE", "SINCE", "LOADED", "MISSING", "EXTRA"]);
        for load in loads {
            let (verdict, (end, ok), [_, missing, extra]) =
                (&load.verdict, load.outcome(), self.lists(&load.verdict));
            let state = ok.map_or(
                "open",
                |ok| if ok { "closed, right" } else { "closed, WRONG" },
            );
            table.row(&[
                &verdict.load,
                &verdict.at,
                &format_args!(
                    "{state}{}",
                    if verdict.uncertain {
                        " (uncertain)"
                    } else {
                        ""
                    }
                ),
                &local_time(end.unwrap_or(verdict.start), &self.site),
                &format_args!("{} of {}", verdict.matched, load.expected(&self.site)),
                &some(&missing),
                &some(&extra),
            ]);
        }
        table
    }

    fn when_empty(&self) -> String {
        "no load matches".into()
    }
}
