//! `POST /loads`

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tagwarden_daemon::Submission;
use tagwarden_engine::manifest::spot_named;
use tagwarden_ingest::shipments::{self, Level};
use tagwarden_model::text::Printable;
use tagwarden_model::{Event, Fact, OutsideEvent, Spot, Time};
use tagwarden_site::Site;
use tracing::{info, warn};
use utoipa::{IntoParams, ToSchema};

use super::access::Caller;
use super::events::PARSED;
use super::{Context, Failure};

const MOST_SHIPMENTS: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Parameters {
    /// The portal or gated place.
    at: String,
    /// A name for the load, in place of the notice's own. It joins several shipments into one load.
    load: Option<String>,
    /// Takes only the shipment of this name.
    shipment: Option<String>,
    /// Which things are checked: the `outer` packs, the `inner` packs, or the `items`.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    level: Level,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct OpenedLoads {
    pub loads: Vec<OpenedLoad>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct OpenedLoad {
    pub load: String,
    pub at: String,
    /// Its list, as a `load-open` event has it.
    #[schema(value_type = Vec<Value>)]
    pub expect: Vec<Value>,
}

/// Open a load from a shipping notice.
///
/// The body is an X12 856, an EDIFACT DESADV, an EPCIS document or a pick list as CSV.
#[utoipa::path(post, path = "/loads", operation_id = "openLoads", params(Parameters),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, description = "What was opened or amended.", body = OpenedLoads)))]
pub async fn open(
    State(context): State<Context>,
    caller: Caller,
    query: Result<Query<Parameters>, QueryRejection>,
    body: Bytes,
) -> Result<Json<OpenedLoads>, Failure> {
    let refuse = |cause: String| {
        warn!(cause, "refused a shipping notice");
        Failure::bad_request(cause)
    };
    let (Query(parameters), site) = (query?, context.daemon.site());
    let _turn = PARSED.acquire_many(body.len() as u32).await;
    let read = tokio::task::spawn_blocking(move || loads(&body, &parameters, &site)).await;
    let loads = read.map_err(Failure::unavailable)?.map_err(refuse)?;
    let receipt = (context.daemon)
        .submit_whole(loads.iter().map(event).collect())
        .await?;
    if let Some(cause) = receipt.refusal {
        return Err(refuse(cause));
    }
    let first = &loads[0];
    info!(
        key = caller.key.as_deref(),
        load = first.load,
        at = first.at,
        loads = loads.len(),
        "took a shipping notice"
    );
    Ok(Json(OpenedLoads { loads }))
}

/// At least one.
fn loads(notice: &[u8], parameters: &Parameters, site: &Site) -> Result<Vec<OpenedLoad>, String> {
    let Parameters {
        at,
        load,
        shipment,
        level,
    } = parameters;
    let spot = spot_named(at, site)?;
    let mut shipments = shipments::read(notice)?;
    let (count, names) = (
        shipments.len(),
        shipments.iter().filter_map(|it| it.name.as_deref()),
    );
    let names = Vec::from_iter(names.take(5).map(|it| format!("`{}`", Printable(it)))).join(", ");
    if let Some(wanted) = shipment {
        shipments.retain(|it| it.name.as_ref() == Some(wanted));
        if shipments.is_empty() {
            return Err(format!(
                "the notice has no shipment `{}`; it has {names}",
                Printable(wanted)
            ));
        }
    }
    let mut loads: Vec<OpenedLoad> = Vec::new();
    for shipment in shipments {
        let expect = shipment.expected(*level)?;
        let name = load.clone().or(shipment.name).filter(|it| !it.is_empty());
        let load =
            name.ok_or("the notice does not name its shipment; give it a name with `load`")?;
        match loads.last_mut().filter(|last| last.load == load) {
            Some(last) => last.expect.extend(expect),
            None => loads.push(OpenedLoad {
                load,
                at: at.clone(),
                expect,
            }),
        }
    }
    match (loads.len(), spot) {
        (2.., Spot::Portal(_)) => Err(format!(
            "a door has one load at a time, and the notice has {count} shipments ({names}); choose one with `shipment`, or join them with `load`"
        )),
        (MOST_SHIPMENTS.., _) => Err(format!("the notice has {MOST_SHIPMENTS} shipments or more")),
        _ => Ok(loads),
    }
}

fn event(load: &OpenedLoad) -> Submission {
    let expect = Value::from(load.expect.as_slice()).to_string();
    // With this it is never passed over as a repeat, which its sender would take for success.
    let received = tagwarden_system::clock::now().to_string();
    let fields = [
        ("load", &load.load),
        ("at", &load.at),
        ("expect", &expect),
        ("received", &received),
    ];
    let fields = fields.map(|(name, value)| (name.into(), value.into()));
    let told = OutsideEvent::new("load-open".into(), fields.into());
    Submission {
        id: None,
        event: Event::exact(Time::MIN, Fact::Outside(told)),
        timed_on_arrival: true,
    }
}
