//! The ALE operations as JSON routes. A specification has the keys of a `[[report]]` table.

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tagwarden_model::json::ToJson;
use tagwarden_model::{Call, LogicalReader, Name, ReaderChange, Smoothing, Spec, Worded};
use tagwarden_site::ale::{Exception, Fault, xml};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{STANDARD_VERSION, Service, render};
use crate::Context;
use crate::failure::FailureBody;
use crate::openapi::schemas::AleReport;

pub fn routes() -> OpenApiRouter<Context> {
    OpenApiRouter::new()
        .routes(routes!(versions))
        .routes(routes!(spec_names))
        .routes(routes!(spec, define, undefine))
        .routes(routes!(poll))
        .routes(routes!(subscribers, subscribe, unsubscribe))
        .routes(routes!(immediate))
        .routes(routes!(trigger))
        .routes(routes!(reader_names))
        .routes(routes!(reader, define_reader, update_reader))
        .routes(routes!(amend_reader, undefine_reader))
}

type Named = Result<Path<Name>, PathRejection>;
type Outcome = Result<Response, Refusal>;

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Subscriber {
    uri: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Amendment {
    #[schema(value_type = Vec<String>)]
    Readers(Vec<Name>),
    #[schema(value_type = Vec<String>)]
    AddReaders(Vec<Name>),
    #[schema(value_type = Vec<String>)]
    RemoveReaders(Vec<Name>),
    Smoothing(Smoothing),
}

#[derive(Serialize, ToSchema)]
struct Versions {
    standard_version: &'static str,
    vendor_version: &'static str,
}

#[derive(Serialize, ToSchema)]
struct SpecNames {
    specs: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Subscribers {
    subscribers: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ReaderNames {
    readers: Vec<String>,
}

/// An exception of the standard, as an HTTP answer.
struct Refusal(Fault);

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self(fault)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(fault) = self;
        use Exception::*;
        let status = match fault.exception {
            Security | ImmutableReader | NonCompositeReader => StatusCode::FORBIDDEN,
            NoSuchName | NoSuchSubscriber => StatusCode::NOT_FOUND,
            DuplicateName | DuplicateSubscription | InUse => StatusCode::CONFLICT,
            Implementation => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let body = FailureBody {
            error: fault.reason,
            exception: Some(fault.exception.word()),
        };
        (status, Json(body)).into_response()
    }
}

/// The versions of ALE and of our additions to it.
#[utoipa::path(get, path = "/ale", operation_id = "getAleVersions",
    responses((status = OK, description = "The result.", body = Versions)))]
async fn versions() -> Outcome {
    show(Versions {
        standard_version: STANDARD_VERSION,
        vendor_version: xml::OUR_NAMESPACE,
    })
}

/// The names of the ALE specs, the configuration's included.
#[utoipa::path(get, path = "/ale/specs", operation_id = "getSpecNames",
    responses((status = OK, description = "The result.", body = SpecNames)))]
async fn spec_names(service: Service) -> Outcome {
    let specs = service.spec_names().await?;
    show(SpecNames { specs })
}

/// A spec as it was defined.
#[utoipa::path(get, path = "/ale/specs/{name}", operation_id = "getSpec",
    params(("name" = String, Path)),
    responses((status = OK, description = "The result.", body = Spec)))]
async fn spec(service: Service, path: Named) -> Outcome {
    show(service.spec(name(path)?).await?)
}

/// Define a spec. It runs while it has a subscriber or a waiting poll.
#[utoipa::path(post, path = "/ale/specs/{name}", operation_id = "defineSpec",
    params(("name" = String, Path)), request_body = Spec,
    responses((status = NO_CONTENT, description = "Done.")))]
async fn define(service: Service, path: Named, body: Bytes) -> Outcome {
    call(
        service,
        Call::Define {
            name: name(path)?,
            spec: read(&body, Exception::SpecValidation)?,
        },
    )
    .await
}

/// Remove a spec. A cycle under way is reported as it stands.
#[utoipa::path(delete, path = "/ale/specs/{name}", operation_id = "undefineSpec",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "Done.")))]
async fn undefine(service: Service, path: Named) -> Outcome {
    call(service, Call::Undefine { name: name(path)? }).await
}

/// Wait for the end of the spec's current or next cycle.
#[utoipa::path(post, path = "/ale/specs/{name}/poll", operation_id = "poll",
    params(("name" = String, Path)),
    responses((status = OK, description = "The result.", body = AleReport)))]
async fn poll(service: Service, path: Named) -> Outcome {
    call(service, Call::Poll { name: name(path)? }).await
}

/// Run one cycle of a spec without defining it.
#[utoipa::path(post, path = "/ale/immediate", operation_id = "immediate",
    request_body = Spec,
    responses((status = OK, description = "The result.", body = AleReport)))]
async fn immediate(service: Service, body: Bytes) -> Outcome {
    call(
        service,
        Call::Immediate {
            spec: read(&body, Exception::SpecValidation)?,
        },
    )
    .await
}

/// Fire urn:tagwarden:trigger:http:{name}.
#[utoipa::path(post, path = "/ale/triggers/{name}", operation_id = "fireTrigger",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "Done.")))]
async fn trigger(service: Service, path: Named) -> Outcome {
    call(service, Call::Trigger { name: name(path)? }).await
}

/// The URIs that get the spec's reports.
#[utoipa::path(get, path = "/ale/specs/{name}/subscribers", operation_id = "getSubscribers",
    params(("name" = String, Path)),
    responses((status = OK, description = "The result.", body = Subscribers)))]
async fn subscribers(service: Service, path: Named) -> Outcome {
    let subscribers = service.subscribers(name(path)?).await?;
    show(Subscribers { subscribers })
}

/// Have ECReports XML sent to an http, https, tcp or file URI.
#[utoipa::path(post, path = "/ale/specs/{name}/subscribers", operation_id = "subscribe",
    params(("name" = String, Path)), request_body = Subscriber,
    responses((status = NO_CONTENT, description = "Done.")))]
async fn subscribe(service: Service, path: Named, body: Bytes) -> Outcome {
    let Subscriber { uri } = read(&body, Exception::InvalidUri)?;
    call(
        service,
        Call::Subscribe {
            name: name(path)?,
            uri,
        },
    )
    .await
}

/// End a subscription.
#[utoipa::path(delete, path = "/ale/specs/{name}/subscribers", operation_id = "unsubscribe",
    params(("name" = String, Path), Subscriber),
    responses((status = NO_CONTENT, description = "Done.")))]
async fn unsubscribe(
    service: Service,
    path: Named,
    query: Result<Query<Subscriber>, QueryRejection>,
) -> Outcome {
    let Query(Subscriber { uri }) =
        query.map_err(|rejection| Exception::InvalidUri.because(rejection.body_text()))?;
    call(
        service,
        Call::Unsubscribe {
            name: name(path)?,
            uri,
        },
    )
    .await
}

/// The readers, places, portals and composites.
#[utoipa::path(get, path = "/ale/readers", operation_id = "getLogicalReaderNames",
    responses((status = OK, description = "The result.", body = ReaderNames)))]
async fn reader_names(service: Service) -> Outcome {
    let readers = service.reader_names().await?;
    show(ReaderNames { readers })
}

/// A composite's definition; an empty object for any other logical reader.
#[utoipa::path(get, path = "/ale/readers/{name}", operation_id = "getLogicalReader",
    params(("name" = String, Path)),
    responses((status = OK, description = "The result.", body = LogicalReader)))]
async fn reader(service: Service, path: Named) -> Outcome {
    show(
        service
            .reader(name(path)?)
            .await?
            .map_or(json!({}), |composite| json!(composite)),
    )
}

/// Define a composite.
#[utoipa::path(post, path = "/ale/readers/{name}", operation_id = "defineLogicalReader",
    params(("name" = String, Path)), request_body = LogicalReader,
    responses((status = NO_CONTENT, description = "Done.")))]
async fn define_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    change(
        service,
        path,
        ReaderChange::Define(read(&body, Exception::Validation)?),
    )
    .await
}

/// Replace a composite's definition.
#[utoipa::path(put, path = "/ale/readers/{name}", operation_id = "updateLogicalReader",
    params(("name" = String, Path)), request_body = LogicalReader,
    responses((status = NO_CONTENT, description = "Done.")))]
async fn update_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    change(
        service,
        path,
        ReaderChange::Update(read(&body, Exception::Validation)?),
    )
    .await
}

/// Change a composite's parts or its smoothing.
#[utoipa::path(patch, path = "/ale/readers/{name}", operation_id = "amendLogicalReader",
    params(("name" = String, Path)), request_body = Amendment,
    responses((status = NO_CONTENT, description = "Done.")))]
async fn amend_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    let amendment = match read(&body, Exception::Validation)? {
        Amendment::Readers(parts) => ReaderChange::SetReaders(parts),
        Amendment::AddReaders(parts) => ReaderChange::AddReaders(parts),
        Amendment::RemoveReaders(parts) => ReaderChange::RemoveReaders(parts),
        Amendment::Smoothing(smoothing) => ReaderChange::SetSmoothing(smoothing),
    };
    change(service, path, amendment).await
}

/// Remove a composite that nothing uses.
#[utoipa::path(delete, path = "/ale/readers/{name}", operation_id = "undefineLogicalReader",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT, description = "Done.")))]
async fn undefine_reader(service: Service, path: Named) -> Outcome {
    change(service, path, ReaderChange::Undefine).await
}

async fn change(service: Service, path: Named, change: ReaderChange) -> Outcome {
    call(
        service,
        Call::Reader {
            name: name(path)?,
            change,
        },
    )
    .await
}

async fn call(service: Service, call: Call) -> Outcome {
    Ok(match service.call(call).await? {
        Some(report) => (
            [(CONTENT_TYPE, "application/json")],
            render(move || report.to_json()).await?,
        )
            .into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

fn name(path: Named) -> Result<Name, Fault> {
    path.map(|Path(name)| name)
        .map_err(|rejection| Exception::NoSuchName.because(rejection.body_text()))
}

fn read<T: DeserializeOwned>(body: &[u8], invalid: Exception) -> Result<T, Fault> {
    xml::check_size(body).map_err(|reason| invalid.because(reason))?;
    serde_json::from_str(&tagwarden_encoding::decode(body))
        .map_err(|error| invalid.because(error.to_string()))
}

fn show(answer: impl Serialize) -> Outcome {
    let mut value = json!(answer);
    leave_out_nulls(&mut value);
    Ok(Json(value).into_response())
}

fn leave_out_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(leave_out_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(leave_out_nulls),
        _ => {}
    }
}
