//! `GET /doors` and `/doors/NAME`: all that a door's screen shows, in an answer that is cheap to ask for often.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::Serialize;
use tagwarden_engine::Engine;
use tagwarden_epc::Epc;
use tagwarden_model::{HealthState, Name, Spot};
use tagwarden_monitor::ListEntry;
use tagwarden_site::Site;
use tagwarden_system::clock;
use utoipa::ToSchema;

use super::not_found;
use crate::lists::loads::{Load, Loads};
use crate::lists::request::known;
use crate::{Context, Failure};

/// Of each list. A screen that is read from five metres has room for fewer.
const MOST_LABELS: usize = 12;

/// A history that is behind must not keep a wrong pallet off the screen.
const VERDICT_WAIT: Duration = Duration::from_millis(150);

#[derive(Serialize, ToSchema)]
pub struct Door {
    site: String,
    door: String,
    #[schema(format = DateTime)]
    now: String,
    time_zone: String,
    /// Whether a manifest checks loads here.
    checked: bool,
    /// The class that it checks, unless it is every tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<String>,
    /// Why a tag could pass unseen now.
    problems: Vec<String>,
    /// The tags that are through the door and should not be, latest first.
    wrong: Labelled,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    open: Option<DoorLoad>,
    /// The last load that was closed here.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    closed: Option<DoorLoad>,
}

/// How many tags, and the labels of the first few.
#[derive(Serialize, ToSchema)]
pub struct Labelled {
    count: u64,
    labels: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DoorLoad {
    load: String,
    expected: u64,
    matched: u64,
    missing: Labelled,
    extra: Labelled,
    uncertain: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    end: Option<String>,
}

/// The load at a portal or gated place, its wrong tags, and the last verdict there.
#[utoipa::path(get, path = "/doors/{name}", operation_id = "getDoor", params(("name" = String, Path)),
    responses((status = OK, description = "The door.", body = Door)))]
pub async fn get(
    State(context): State<Context>,
    name: Result<Path<String>, PathRejection>,
) -> Result<Json<Door>, Failure> {
    let (Path(name), site) = (name.map_err(Failure::bad_request)?, context.daemon.site());
    known("door", &name, site.doors().map(|it| it.as_str())).map_err(not_found)?;
    let at = Name::from(name);
    let loads = Arc::new(Loads::at(&at, Arc::clone(&site)));
    let seen = context.daemon.inspect(move |engine| Door::of(&at, engine));
    let mut door = with_suspects(seen.await?, &context);
    let closed = tokio::time::timeout(VERDICT_WAIT, loads.closed(&context, None, 1)).await;
    let last = closed.ok().and_then(|page| page.ok()?.items.pop());
    door.closed = last.map(|it| DoorLoad::closed(&it, &site));
    Ok(Json(door))
}

/// The same of every door where loads are checked, but without the last verdicts.
#[utoipa::path(get, path = "/doors", operation_id = "getDoors",
    responses((status = OK, description = "The doors.", body = Vec<Door>)))]
pub async fn list(State(context): State<Context>) -> Result<Json<Vec<Door>>, Failure> {
    let look = |engine: &Engine| {
        let doors = engine.site().manifests.iter().flat_map(|it| &it.at);
        Vec::from_iter(doors.map(|at| Door::of(at.name(), engine)))
    };
    let seen = context.daemon.inspect(look).await?.into_iter();
    Ok(Json(seen.map(|it| with_suspects(it, &context)).collect()))
}

fn with_suspects((mut door, listening): (Door, Vec<(Name, u16)>), context: &Context) -> Door {
    let suspects = listening
        .iter()
        .filter(|(reader, port)| context.monitor.suspects(reader, *port));
    (door.problems)
        .extend(suspects.map(|(reader, port)| format!("Antenna {reader}:{port} hears too little")));
    door
}

impl Door {
    /// Also gives the antennas that are listening, as far as their readers know.
    fn of(name: &Name, engine: &Engine) -> (Self, Vec<(Name, u16)>) {
        let site = engine.site();
        let at = match site.portals.iter().any(|it| it.name == *name) {
            true => Spot::Portal(name.clone()),
            false => Spot::Place(name.clone()),
        };
        let open = engine.load_at(&at).map(|load| {
            let matched = load.matched().len() as u64;
            DoorLoad {
                load: load.name.to_string(),
                expected: load.expected(),
                matched,
                missing: Labelled::entries(load.expected() - matched, load.missing(), site),
                extra: Labelled::tags(load.extra(), site),
                uncertain: engine.is_in_doubt(load, &at),
                end: None,
            }
        });
        let (problems, listening) = problems(&at, engine);
        let door = Self {
            site: site.name.to_string(),
            door: name.to_string(),
            now: clock::now().to_string(),
            time_zone: site.time_zone.name().into(),
            checked: site.manifest_at(&at).is_some(),
            class: (site.manifest_at(&at).and_then(|it| it.class))
                .map(|it| site.class(it).name.to_string()),
            problems,
            wrong: Labelled::tags(engine.wrong_at(&at).iter(), site),
            open,
            closed: None,
        };
        (door, listening)
    }
}

fn problems(at: &Spot, engine: &Engine) -> (Vec<String>, Vec<(Name, u16)>) {
    let (site, mut problems, mut listening) = (engine.site(), Vec::new(), Vec::new());
    for antenna in site.antennas_at(at).iter().flat_map(|it| it.iter()) {
        let (reader, port) = (&site.reader(antenna.reader).name, antenna.port);
        let health = &engine.health()[antenna.reader.index()];
        problems.extend(match health.latest.as_ref().map(|it| it.state) {
            None => Some(format!("Reader {reader} is not connected yet")),
            Some(HealthState::Down) => Some(format!("Reader {reader} is down")),
            _ if health.antennas_down.contains(&port) => {
                Some(format!("Antenna {reader}:{port} is not connected"))
            }
            _ => {
                listening.push((reader.clone(), port));
                None
            }
        });
    }
    let barriers = engine
        .locator()
        .dead_barriers()
        .filter(|(portal, _)| *portal == at.name());
    problems.extend(barriers.map(|(_, input)| format!("Light barrier {input} seems dead")));
    problems.dedup();
    (problems, listening)
}

impl DoorLoad {
    fn closed(load: &Load, site: &Site) -> Self {
        let (verdict, expected) = (&load.verdict, load.expected(site));
        Self {
            load: verdict.load.to_string(),
            expected,
            matched: verdict.matched,
            missing: Labelled::entries(
                expected - verdict.matched,
                verdict.missing.iter().cloned(),
                site,
            ),
            extra: Labelled::tags(verdict.extra.iter(), site),
            uncertain: verdict.uncertain,
            end: Some(verdict.end.to_string()),
        }
    }
}

impl Labelled {
    fn tags<'a>(tags: impl ExactSizeIterator<Item = &'a Epc>, site: &Site) -> Self {
        Self {
            count: tags.len() as u64,
            labels: tags
                .take(MOST_LABELS)
                .map(|it| site.catalog.unique_label(it))
                .collect(),
        }
    }

    fn entries(count: u64, entries: impl Iterator<Item = String>, site: &Site) -> Self {
        let label = |entry: String| ListEntry::of(&entry, &site.catalog).to_string();
        Self {
            count,
            labels: entries.take(MOST_LABELS).map(label).collect(),
        }
    }
}
