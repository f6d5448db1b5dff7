//! What moves in a scenario: loads, the paths that they take, and the events that they send.

use std::sync::Arc;

use serde_json::{Map, Value};
use tagwarden_model::{Name, worded};
use tagwarden_site::{Item, Table, position_of};
use toml::Spanned;

use super::values::{Area, Keys, Varied};
use super::{Door, Preset};

/// Tags that travel together, or a person or a truck that has none. Each repeat is a trip of its own, with fresh tags.
#[derive(Clone, Debug)]
pub struct LoadPlan {
    /// By which any load's events can name its pallet.
    pub name: Option<Name>,
    /// The door that its positions are measured from.
    pub door: Option<usize>,
    /// Whether a pallet's tag travels with the cases.
    pub pallet: bool,
    /// How many cases it has at the start.
    pub cases: Varied,
    /// The item reference in its cases' SGTINs.
    pub product: u16,
    /// What its cases' tags come with.
    pub preset: Option<Arc<Preset>>,
    /// The side of the square that the cases stand in.
    pub size: f64,
    /// The length of the truck behind it. An `[[event]]` has no body at all.
    pub truck: Option<f64>,
    pub speed: Varied,
    pub start: Varied,
    pub every: f64,
    /// Without a limit it repeats for as long as the scenario lasts.
    pub times: Option<u64>,
    /// Each trip takes one of these at random.
    pub routes: Vec<Route>,
}

impl LoadPlan {
    /// The most cases that one trip can have.
    pub fn most_cases(&self) -> u64 {
        let packed = |step: &Step| match step {
            Step::Pack { cases, .. } => cases.most as u64,
            _ => 0,
        };
        let routes = self
            .routes
            .iter()
            .map(|route| route.steps.iter().map(packed).sum());
        self.cases.most as u64 + routes.max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Route {
    pub from: Area,
    /// With none, the load stands still until its next trip replaces it, or for ever.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Go {
        to: Area,
        speed: Option<Varied>,
    },
    Wait(Varied),
    /// New cases, which have stood at `from` since the trip began, are carried on one by one.
    Pack {
        cases: Varied,
        from: Area,
        each: Varied,
    },
    /// Cases are carried off one by one, last on first off.
    Unpack {
        cases: Varied,
        to: Area,
        each: Varied,
    },
    /// The cases are carried to a fresh pallet that stands `at` a spot, and go on with that one.
    Repack {
        at: Area,
        each: Varied,
    },
    /// Cases stay where they are while the load goes on.
    Drop(Varied),
    /// An outside event, whose texts may hold placeholders such as `{pallet}`.
    Send(Map<String, Value>),
}

worded! {
    /// The usual things that a load does at a door.
    pub enum Move {
        Out = "out",
        In = "in",
        Pause = "pause",
        TurnBack = "turn-back",
        DriveBy = "drive-by",
        Parked = "parked",
    }
}
tagwarden_site::words!(Move);

impl Move {
    fn route(self) -> Route {
        /// Far enough from a door that it hears nothing.
        const AWAY: f64 = 10.0;

        let area = |x: (f64, f64), y: (f64, f64)| Area {
            x: Varied::between(x.0, x.1),
            y: Varied::between(y.0, y.1),
        };
        let lane = |y| area((-0.4, 0.4), y);
        let (indoors, outdoors) = (lane((-AWAY, -AWAY)), lane((AWAY, AWAY)));
        let aisle = |x| area((x, x), (-3.0, -1.8));
        let go = |to| Step::Go { to, speed: None };
        let wait = |least, most| Step::Wait(Varied::between(least, most));
        let (from, steps) = match self {
            Self::Out => (indoors, vec![go(outdoors)]),
            Self::In => (outdoors, vec![go(indoors)]),
            Self::Pause => (
                indoors,
                vec![go(lane((-1.5, 0.5))), wait(2.0, 6.0), go(outdoors)],
            ),
            Self::TurnBack => (
                indoors,
                vec![go(lane((-1.8, -0.7))), wait(0.5, 3.0), go(indoors)],
            ),
            Self::DriveBy => (aisle(-AWAY), vec![go(aisle(AWAY))]),
            Self::Parked => (area((1.6, 2.4), (-3.0, -1.5)), Vec::new()),
        };
        Route { from, steps }
    }
}

/// Reads each `[[load]]`, once for each door that it names, and each `[[event]]`, which is a load
/// without tags.
pub(super) fn read_all(root: &Table<'_>, doors: &[Door]) -> Vec<LoadPlan> {
    let mut loads = Vec::new();
    let tables = root.list::<Table<'_>>("load");
    let names: Vec<Name> = tables
        .iter()
        .filter_map(|table| table.get("name"))
        .collect();
    for table in tables {
        let load = read_load(&table);
        check_pallet_names(&load.routes, &names, &table, "path");
        let names = doors.iter().map(|door| &door.name);
        let named = table.several("door").into_iter().filter_map(|item| {
            position_of(
                &item.read::<Spanned<Name>>()?,
                "door",
                names.clone(),
                table.problems(),
            )
        });
        let at: Vec<Option<usize>> = if table.has("door") {
            named.map(Some).collect()
        } else if table.has("move") {
            (0..doors.len()).map(Some).collect()
        } else {
            vec![None]
        };
        if table.has("move") && doors.is_empty() {
            let message = "`move` needs a [[door]] to move at";
            table.problems().error(table.position("move"), message);
        }
        loads.extend(at.into_iter().map(|door| LoadPlan {
            door,
            ..load.clone()
        }));
    }
    for table in root.list::<Table<'_>>("event") {
        let steps = Vec::from_iter(table.require("send").and_then(read_send));
        let routes = vec![Route {
            steps,
            ..Route::default()
        }];
        check_pallet_names(&routes, &names, &table, "send");
        loads.push(LoadPlan {
            routes,
            ..read_schedule(&table)
        });
    }
    loads
}

fn check_pallet_names(routes: &[Route], names: &[Name], table: &Table<'_>, key: &str) {
    for step in routes.iter().flat_map(|route| &route.steps) {
        let Step::Send(fields) = step else { continue };
        for rest in Value::from(fields.clone())
            .to_string()
            .split("{pallet:")
            .skip(1)
        {
            let name = rest.split(['}', '"']).next().unwrap_or_default();
            if !names.iter().any(|known| known == name) {
                let known = names.iter().map(Name::as_str);
                table
                    .problems()
                    .unknown(table.position(key), "load", name, known);
            }
        }
    }
}

/// A load that has its times, and nothing else yet.
fn read_schedule(table: &Table<'_>) -> LoadPlan {
    /// Each trip under way costs time at every read.
    const SHORTEST_REPEAT: f64 = 0.1;

    let (every, times) = (table.seconds("every"), table.get("times"));
    if every.is_some_and(|every| every < SHORTEST_REPEAT) {
        let message = "the shortest time between repeats is 100ms";
        table.problems().error(table.position("every"), message);
    }
    if times.is_some() && !table.has("every") {
        let message = "`times` needs `every`, the time between repeats";
        table.problems().error(table.position("times"), message);
    }
    LoadPlan {
        name: None,
        door: None,
        pallet: false,
        cases: Varied::default(),
        product: 1,
        preset: None,
        size: 1.0,
        truck: None,
        speed: Varied::exactly(1.5),
        start: table.varied_seconds("start").unwrap_or_default(),
        every: every.unwrap_or(0.0),
        times: if every.is_some() { times } else { Some(1) },
        routes: Vec::new(),
    }
}

fn read_load(table: &Table<'_>) -> LoadPlan {
    let usual = read_schedule(table);
    LoadPlan {
        name: table.get("name"),
        pallet: table.get("pallet").unwrap_or(true),
        cases: table.varied_count("cases").unwrap_or(usual.cases),
        product: table.get("product").unwrap_or(usual.product),
        preset: table.get("memory").map(Arc::new),
        size: table.number("size", 0.0..=100.0).unwrap_or(usual.size),
        truck: table.number("truck", 0.0..=20.0).or(Some(0.0)),
        speed: read_speed(table).unwrap_or(usual.speed),
        routes: read_routes(table),
        ..usual
    }
}

fn read_speed(table: &Table<'_>) -> Option<Varied> {
    table.varied_number("speed", 0.05..=20.0)
}

fn read_routes(table: &Table<'_>) -> Vec<Route> {
    let moves = table.several("move");
    let from = table.get("at").unwrap_or_default();
    let steps = table.list("path").iter().filter_map(read_step).collect();
    match (moves.is_empty(), table.has("at"), table.has("path")) {
        (true, true, _) => return vec![Route { from, steps }],
        (false, false, false) => {}
        _ => table.problems().error(
            table.position("move"),
            "a load needs either `move`, or `at` with an optional `path`",
        ),
    }
    moves
        .into_iter()
        .filter_map(Item::read)
        .map(Move::route)
        .collect()
}

fn read_step(table: &Table<'_>) -> Option<Step> {
    let each = || (table.varied_seconds("each")).unwrap_or(Varied::exactly(1.0));
    if table.has("pack") {
        let (cases, from, each) = (table.varied_count("pack"), table.require("from"), each());
        Some(Step::Pack {
            cases: cases?,
            from: from?,
            each,
        })
    } else if table.has("unpack") {
        let (cases, to, each) = (table.varied_count("unpack"), table.require("to"), each());
        Some(Step::Unpack {
            cases: cases?,
            to: to?,
            each,
        })
    } else if table.has("repack") {
        let each = each();
        Some(Step::Repack {
            at: table.get("repack")?,
            each,
        })
    } else if table.has("to") {
        let speed = read_speed(table);
        Some(Step::Go {
            to: table.get("to")?,
            speed,
        })
    } else if table.has("wait") {
        table.varied_seconds("wait").map(Step::Wait)
    } else if table.has("drop") {
        table.varied_count("drop").map(Step::Drop)
    } else if table.has("send") {
        read_send(table.get("send")?)
    } else {
        let message =
            "a step needs one of `to`, `wait`, `pack`, `unpack`, `repack`, `drop` and `send`";
        table.problems().error(table.at.clone(), message);
        None
    }
}

fn read_send(item: Item<'_>) -> Option<Step> {
    match super::values::json(item)? {
        Value::Object(fields) if fields.get("event").is_some_and(Value::is_string) => {
            Some(Step::Send(fields))
        }
        _ => item.refuse("expected an event, like { event = \"released\", pallet = \"{pallet}\" }"),
    }
}
