//! The ALE operations as JSON routes. A specification has the keys of a `[[report]]` table.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tagwarden_model::json::ToJson;
use tagwarden_model::{Call, Name, ReaderChange, Smoothing, Worded};
use tagwarden_site::ale::{Exception, Fault, xml};

use super::{STANDARD_VERSION, Service, render};
use crate::Context;

pub fn routes() -> Router<Context> {
    Router::new()
        .route("/ale", get(versions))
        .route("/ale/specs", get(spec_names))
        .route("/ale/specs/{name}", get(spec).post(define).delete(undefine))
        .route("/ale/specs/{name}/poll", post(poll))
        .route(
            "/ale/specs/{name}/subscribers",
            get(subscribers).post(subscribe).delete(unsubscribe),
        )
        .route("/ale/immediate", post(immediate))
        .route("/ale/triggers/{name}", post(trigger))
        .route("/ale/readers", get(reader_names))
        .route(
            "/ale/readers/{name}",
            get(reader)
                .post(define_reader)
                .put(update_reader)
                .patch(amend_reader)
                .delete(undefine_reader),
        )
}

type Named = Result<Path<Name>, PathRejection>;
type Outcome = Result<Response, Refusal>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subscriber {
    uri: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Amendment {
    Readers(Vec<Name>),
    AddReaders(Vec<Name>),
    RemoveReaders(Vec<Name>),
    Smoothing(Smoothing),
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
            SpecValidation | Validation | InvalidUri | ReaderLoop => StatusCode::BAD_REQUEST,
            Security | ImmutableReader | NonCompositeReader => StatusCode::FORBIDDEN,
            NoSuchName | NoSuchSubscriber => StatusCode::NOT_FOUND,
            DuplicateName | DuplicateSubscription | InUse => StatusCode::CONFLICT,
            Implementation => StatusCode::SERVICE_UNAVAILABLE,
        };
        (
            status,
            Json(json!({ "error": fault.reason, "exception": fault.exception.word() })),
        )
            .into_response()
    }
}

async fn versions() -> Outcome {
    show(json!({ "standard_version": STANDARD_VERSION, "vendor_version": xml::OUR_NAMESPACE }))
}

async fn spec_names(service: Service) -> Outcome {
    show(json!({ "specs": service.spec_names().await? }))
}

async fn spec(service: Service, path: Named) -> Outcome {
    show(json!(service.spec(name(path)?).await?))
}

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

async fn undefine(service: Service, path: Named) -> Outcome {
    call(service, Call::Undefine { name: name(path)? }).await
}

async fn poll(service: Service, path: Named) -> Outcome {
    call(service, Call::Poll { name: name(path)? }).await
}

async fn immediate(service: Service, body: Bytes) -> Outcome {
    call(
        service,
        Call::Immediate {
            spec: read(&body, Exception::SpecValidation)?,
        },
    )
    .await
}

async fn trigger(service: Service, path: Named) -> Outcome {
    call(service, Call::Trigger { name: name(path)? }).await
}

async fn subscribers(service: Service, path: Named) -> Outcome {
    show(json!({ "subscribers": service.subscribers(name(path)?).await? }))
}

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

async fn reader_names(service: Service) -> Outcome {
    show(json!({ "readers": service.reader_names().await? }))
}

async fn reader(service: Service, path: Named) -> Outcome {
    show(
        service
            .reader(name(path)?)
            .await?
            .map_or(json!({}), |composite| json!(composite)),
    )
}

async fn define_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    change(
        service,
        path,
        ReaderChange::Define(read(&body, Exception::Validation)?),
    )
    .await
}

async fn update_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    change(
        service,
        path,
        ReaderChange::Update(read(&body, Exception::Validation)?),
    )
    .await
}

async fn amend_reader(service: Service, path: Named, body: Bytes) -> Outcome {
    let amendment = match read(&body, Exception::Validation)? {
        Amendment::Readers(parts) => ReaderChange::SetReaders(parts),
        Amendment::AddReaders(parts) => ReaderChange::AddReaders(parts),
        Amendment::RemoveReaders(parts) => ReaderChange::RemoveReaders(parts),
        Amendment::Smoothing(smoothing) => ReaderChange::SetSmoothing(smoothing),
    };
    change(service, path, amendment).await
}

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
    serde_json::from_str(&tagwarden_model::text::decode(body))
        .map_err(|error| invalid.because(error.to_string()))
}

fn show(mut value: Value) -> Outcome {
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
