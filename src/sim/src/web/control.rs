//! What an R700's and a Zebra's control interface answer, and what they refuse.

use axum::http::StatusCode;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tagwarden_site::ReaderProtocol;

use super::unit::Unit;
use super::wording::timestamp;

pub enum Answer {
    Json(Value),
    Done,
    Started,
    Stream,
}

type Refusal = (StatusCode, String);

pub fn answer(unit: &mut Unit, head: &Parts, body: &Value) -> Result<Answer, Refusal> {
    let route = (head.method.as_str(), head.uri.path());
    let offered = (head.headers.get("authorization")).and_then(|it| it.to_str().ok());
    let protocol = unit.wording.protocol;
    let wanted = match (route.1, protocol) {
        ("/cloud/localRestLogin", _) | (_, ReaderProtocol::ImpinjIot) => {
            let user = protocol.usual_username().unwrap_or_default();
            let pair = unit.password.as_ref().map(|it| format!("{user}:{it}"));
            pair.map(|it| format!("Basic {}", BASE64_STANDARD.encode(it)))
        }
        _ => Some(format!(
            "Bearer {}",
            unit.settings.token.as_deref().unwrap_or("\0")
        )),
    };
    if wanted.is_some_and(|it| Some(it.as_str()) != offered) {
        return Err((StatusCode::UNAUTHORIZED, "Unauthorized".into()));
    }
    match protocol {
        ReaderProtocol::ImpinjIot => impinj(unit, route, body),
        _ => zebra(unit, route, body),
    }
}

fn invalid(what: &str) -> Refusal {
    (StatusCode::BAD_REQUEST, format!("invalid {what}"))
}

fn busy() -> Refusal {
    (StatusCode::CONFLICT, "the reader is already reading".into())
}

fn not_found() -> Refusal {
    (StatusCode::NOT_FOUND, "no such resource".into())
}

fn port(value: &Value, most: u16, what: &str) -> Result<u16, Refusal> {
    let port = value.as_u64().filter(|it| (1..=most.into()).contains(it));
    port.map(|it| it as u16).ok_or_else(|| invalid(what))
}

/// A reader has ports to spare, whatever antennas its scenario gives it.
fn set_power(unit: &mut Unit, antenna: &Value, dbm: Option<f64>) -> Result<u16, Refusal> {
    let port = port(antenna, unit.field.antennas().max(4), "antenna port")?;
    let dbm = dbm.filter(|it| (10.0..=33.0).contains(it));
    let dbm = dbm.ok_or_else(|| invalid("transmit power"))?;
    if port <= unit.field.antennas() {
        unit.field.limit_power(port, dbm);
    }
    Ok(port)
}

fn impinj(unit: &mut Unit, route: (&str, &str), body: &Value) -> Result<Answer, Refusal> {
    let path = route.1.strip_prefix("/api/v1").ok_or_else(not_found)?;
    match (route.0, path) {
        ("GET", "/status") => {
            let status = if unit.settings.is_reading {
                "running"
            } else {
                "idle"
            };
            let time = format!("{:.9}", timestamp(unit.time()));
            return Ok(Answer::Json(json!({"status": status, "time": time})));
        }
        ("GET", "/system") => {
            let system = json!({"manufacturer": "Impinj", "productModel": "R700 (simulated)"});
            return Ok(Answer::Json(system));
        }
        ("GET", "/profiles/inventory/presets/default") => {
            let antenna = json!({"antennaPort": 1, "transmitPowerCdbm": 3000, "rfMode": 1110});
            return Ok(Answer::Json(json!({"antennaConfigs": [antenna]})));
        }
        ("GET", "/data/stream") => return Ok(Answer::Stream),
        ("PUT", "/http-stream") => {
            let size = body["eventBufferSize"].as_u64().filter(|it| *it <= 300_000);
            unit.settings.buffer_size = size.ok_or_else(|| invalid("eventBufferSize"))? as usize;
            unit.settings.keepalive = body["keepAliveIntervalSeconds"].as_f64();
        }
        ("PUT", "/device/gpis") => {
            unit.settings.reports_inputs = body["gpiTransitionEvents"] == "enabled";
        }
        ("PUT", "/device/gpos") => {
            for output in body["gpoConfigurations"].as_array().into_iter().flatten() {
                let port = port(&output["gpo"], 3, "gpo")?;
                (unit.settings.outputs).insert(port, output["state"] == "high");
            }
        }
        ("POST", "/profiles/stop") => unit.set_reading(false),
        ("POST", "/profiles/inventory/start") => return start_inventory(unit, body),
        _ => return Err(not_found()),
    }
    Ok(Answer::Done)
}

fn start_inventory(unit: &mut Unit, body: &Value) -> Result<Answer, Refusal> {
    const REQUIRED: [&str; 4] = [
        "rfMode",
        "inventorySession",
        "inventorySearchMode",
        "estimatedTagPopulation",
    ];

    if unit.settings.is_reading {
        return Err(busy());
    }
    let antennas = body["antennaConfigs"]
        .as_array()
        .filter(|it| !it.is_empty());
    let mut ports = Vec::new();
    for antenna in antennas.ok_or_else(|| invalid("antennaConfigs"))? {
        if let Some(key) = REQUIRED.iter().find(|key| antenna[key].is_null()) {
            return Err(invalid(key));
        }
        let cdbm = antenna["transmitPowerCdbm"]
            .as_i64()
            .filter(|it| it % 25 == 0);
        let dbm = cdbm.map(|it| it as f64 / 100.0);
        ports.push(set_power(unit, &antenna["antennaPort"], dbm)?);
    }
    let (fields, settings) = (&body["eventConfig"]["tagInventory"], &mut unit.settings);
    let interval = fields["tagReporting"]["reportingIntervalSeconds"].as_u64();
    settings.ports = ports;
    settings.reports_every_read = interval.is_none_or(|it| it == 0);
    settings.reports_antenna = fields["antennaPort"] != "disabled";
    settings.reports_rssi = fields["peakRssiCdbm"] != "disabled";
    unit.set_reading(true);
    Ok(Answer::Started)
}

fn zebra(unit: &mut Unit, route: (&str, &str), body: &Value) -> Result<Answer, Refusal> {
    match route {
        ("GET", "/cloud/localRestLogin") => {
            let made = || format!("{:032x}", fastrand::u128(..));
            let token = unit.settings.token.get_or_insert_with(made);
            Ok(Answer::Json(json!({"code": 0, "message": token})))
        }
        ("GET", "/cloud/version") => Ok(Answer::Json(json!({"model": "FX9600 (simulated)"}))),
        ("GET", "/cloud/status") => {
            let mut status = unit.radio();
            let endpoints = (unit.waiting.iter()).map(|_| json!({"connectionStatus": "connected"}));
            status["interfaceConnectionStatus"] = json!({"data": Vec::from_iter(endpoints)});
            status["systemTime"] = format!("{:.0}", timestamp(unit.time())).into();
            Ok(Answer::Json(status))
        }
        ("GET", "/cloud/mode") => Ok(Answer::Json(match unit.settings.reports_every_read {
            true => {
                json!({"type": "CUSTOM", "transmitPower": 30.0, "reportFilter": {"duration": 0}})
            }
            false => json!({"type": "SIMPLE", "transmitPower": 30.0}),
        })),
        ("PUT", "/cloud/mode" | "/cloud/start") if unit.settings.is_reading => Err(busy()),
        ("PUT", "/cloud/mode") => set_mode(unit, body),
        ("PUT", "/cloud/start") => {
            unit.set_reading(true);
            Ok(Answer::Started)
        }
        ("PUT", "/cloud/stop") => {
            unit.set_reading(false);
            Ok(Answer::Done)
        }
        ("PUT", "/cloud/gpo") => {
            let is_on = body["state"].as_bool().ok_or_else(|| invalid("state"))?;
            (unit.settings.outputs).insert(port(&body["port"], 4, "port")?, is_on);
            Ok(Answer::Done)
        }
        _ => Err(not_found()),
    }
}

fn set_mode(unit: &mut Unit, mode: &Value) -> Result<Answer, Refusal> {
    let kind = mode["type"].as_str().ok_or_else(|| invalid("type"))?;
    if kind == "INVENTORY" && !mode["reportFilter"].is_null() {
        return Err(invalid("reportFilter in the INVENTORY mode"));
    }
    let (mut ports, powers) = (Vec::new(), &mode["transmitPower"]);
    for (position, antenna) in mode["antennas"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        ports.push(set_power(
            unit,
            antenna,
            powers.as_f64().or(powers[position].as_f64()),
        )?);
    }
    let has =
        |name: &str| (mode["tagMetaData"].as_array()).is_some_and(|it| it.contains(&name.into()));
    let settings = &mut unit.settings;
    settings.ports = ports;
    settings.reports_every_read = mode["reportFilter"]["duration"] == 0;
    (settings.reports_antenna, settings.reports_rssi) = (has("ANTENNA"), has("RSSI"));
    Ok(Answer::Done)
}
