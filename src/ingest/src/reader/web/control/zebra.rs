//! The local REST interface of Zebra's IoT Connector. Reads do not come this way, but from the
//! reader's data endpoint.

use reqwest::Method;
use serde_json::{Value, json};
use tagwarden_site::Reader;

use super::{Client, Standing, labelled};
use crate::vendor::{Status, zebra};

pub const TOKEN_PATH: &str = "/cloud/localRestLogin";

/// What the reader takes if it is given no power.
const USUAL_DBM: f64 = 27.0;

pub async fn facts(client: &Client) -> anyhow::Result<Vec<(&'static str, String)>> {
    let version = client.ask(Method::GET, "/cloud/version", None).await?;
    let mode = client.try_to(Method::GET, "/cloud/mode", None).await?;
    let mode = mode.unwrap_or_default();
    let keys = [
        ("model", "model"),
        ("serial", "serialNumber"),
        ("firmware", "readerApplication"),
    ];
    let mut facts = vec![("maker", "Zebra".into())];
    facts.extend(labelled(&version, &keys));
    facts.extend(
        mode["type"]
            .as_str()
            .map(|kind| match mode["reportFilter"]["duration"] == 0 {
                true => ("mode", format!("{kind}, reporting every read")),
                false => (
                    "mode",
                    format!(
                        "{kind}, reporting a tag too seldom for a door; the daemon changes that"
                    ),
                ),
            }),
    );
    Ok(facts)
}

pub async fn standing(client: &Client) -> anyhow::Result<Standing> {
    let answer = client.try_to(Method::GET, "/cloud/status", None).await?;
    let answer = answer.unwrap_or_default();
    let endpoints = answer["interfaceConnectionStatus"]["data"].as_array();
    let works = |endpoint: &Value| endpoint["connectionStatus"] != "disconnected";
    Ok(Standing {
        status: answer.as_object().map(zebra::status).unwrap_or_default(),
        time: answer["systemTime"].as_str().and_then(|it| it.parse().ok()),
        can_send: endpoints.map(|all| all.iter().any(works)),
    })
}

/// A reader that is reading refuses a new mode, and one that is not may refuse to stop.
pub async fn start(client: &Client, reader: &Reader, status: &Status) -> anyhow::Result<()> {
    let old = client.try_to(Method::GET, "/cloud/mode", None).await?;
    let mode = mode(reader, status, &old.unwrap_or_default());
    client.try_to(Method::PUT, "/cloud/stop", None).await?;
    let mut is_set = false;
    if let Some(mode) = with_memory(&mode, reader) {
        is_set = (client
            .try_to(Method::PUT, "/cloud/mode", Some(mode))
            .await?)
            .is_some();
        if !is_set {
            super::warn_of_no_memory(reader);
        }
    }
    if !is_set {
        client.ask(Method::PUT, "/cloud/mode", Some(mode)).await?;
    }
    (client.ask(Method::PUT, "/cloud/start", None).await).map(drop)
}

/// `None` if no memory is wanted. The reader gives each bank whole.
fn with_memory(mode: &Value, reader: &Reader) -> Option<Value> {
    let (tid, user) = (reader.read.tid, reader.read.user);
    let mut mode = tid.or(user).map(|_| mode.clone())?;
    let banks = [tid.and(Some("TID")), user.and(Some("USER"))];
    let fields = mode["tagMetaData"].as_array_mut()?;
    fields.extend(banks.into_iter().flatten().map(Value::from));
    Some(mode)
}

/// Every read is reported. A port for which the site gives no power keeps what the `old` mode had.
fn mode(reader: &Reader, status: &Status, old: &Value) -> Value {
    let radio = &reader.radio;
    let mut ports = radio.antennas.clone();
    if ports.is_empty() {
        ports.extend(status.antennas.iter().map(|&(port, _)| port));
    }
    let powers = &old["transmitPower"];
    let weakest = (powers.as_array().into_iter().flatten()).filter_map(Value::as_f64);
    let usual = (powers.as_f64().or(weakest.reduce(f64::min))).unwrap_or(USUAL_DBM);
    let power = |port: &u16| {
        let position = (old["antennas"].as_array().into_iter().flatten()).position(|it| it == port);
        let given = radio.antenna_power_dbm.get(port).copied();
        (given
            .or(radio.power_dbm)
            .or_else(|| powers[position?].as_f64()))
        .unwrap_or(usual)
    };
    let mut mode = json!({
        "type": "CUSTOM",
        "transmitPower": radio.power_dbm.unwrap_or(usual),
        "query": {
            "session": format!("S{}", radio.session),
            "target": if radio.is_single_target { "A" } else { "AB" },
            "sel": "ALL",
            "tagPopulation": radio.population,
        },
        "reportFilter": {"duration": 0, "type": "PER_ANTENNA"},
        "tagMetaData": ["ANTENNA", "RSSI", "CHANNEL", "PHASE", "SEEN_COUNT"],
    });
    if !ports.is_empty() {
        mode["transmitPower"] = ports.iter().map(power).collect();
        mode["query"] = vec![mode["query"].take(); ports.len()].into();
        mode["antennas"] = ports.into();
    }
    if old["environment"].is_string() {
        mode["environment"] = old["environment"].clone();
    }
    mode
}

pub async fn set_outputs(client: &Client, levels: &[(u16, bool)]) -> anyhow::Result<()> {
    for (port, is_on) in levels {
        let body = json!({"port": port, "state": is_on});
        client.ask(Method::PUT, "/cloud/gpo", Some(body)).await?;
    }
    Ok(())
}
