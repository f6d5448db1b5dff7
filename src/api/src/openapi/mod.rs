//! `GET /openapi.json`: the description of the routes, made from their handlers and types.

pub mod lists;
pub mod schemas;

use std::sync::LazyLock;

use axum::Json;
use serde_json::{Value, json};
use tagwarden_model::{RecordType, Severity};
use utoipa::OpenApi;

use super::failure::FailureBody;
use super::inspect::Format;

/// What no single route brings with it.
#[derive(OpenApi)]
#[openapi(components(schemas(FailureBody, Format, RecordType, Severity)))]
struct Shared;

static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

/// This description.
#[utoipa::path(get, path = "/openapi.json", operation_id = "getDescription", security(),
    responses((status = OK, description = "OpenAPI 3.1.", body = Object)))]
pub async fn get() -> Json<&'static Value> {
    Json(&DOCUMENT)
}

pub fn document() -> Value {
    let routes = super::described_routes().into_openapi();
    let mut document = json!(Shared::openapi().merge_from(routes));
    document["info"] = json!({
        "title": "tagwarden",
        "version": "1",
        "description": "The routes of a running daemon. A token is needed only when one is \
            configured. Later versions may add fields.",
    });
    document["security"] = json!([{}, { "bearer": [] }, { "basic": [] }]);
    document["components"]["securitySchemes"] = json!({
        "bearer": { "type": "http", "scheme": "bearer" },
        "basic": {
            "type": "http",
            "scheme": "basic",
            "description": "The token as the password, with any user name.",
        },
    });
    document["components"]["responses"]["Failure"] = json!({
        "description": "The request was refused. After 408 or 503, try again.",
        "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Failure" } } },
    });
    for operation in members(&mut document["paths"]).flat_map(members) {
        operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Failure" });
    }
    forbid_nulls(&mut document);
    document
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let members = object.as_object_mut().into_iter();
    members.flat_map(|members| members.values_mut())
}

/// utoipa describes an `Option` as nullable, but the routes leave out what they lack.
fn forbid_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            if let Some(Value::Array(types)) = members.get("type")
                && let [kind, null] = types.as_slice()
                && null == "null"
            {
                let kind = kind.clone();
                members.insert("type".into(), kind);
            }
            members.values_mut().for_each(forbid_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(forbid_nulls),
        _ => {}
    }
}
