//! An R700's REST interface.

use reqwest::{Method, Response};
use serde_json::{Value, json};
use tagwarden_site::{MemoryToRead, Reader, WordRange};

use super::{Client, Standing, labelled};
use crate::vendor::impinj;

/// The ports of a reader with no antenna hub.
const PORTS: [u16; 4] = [1, 2, 3, 4];
/// For a reader whose default preset cannot be read. Every R700 can give this much.
const USUAL_CDBM: i64 = 3000;
const USUAL_MODE: i64 = 1110;

pub async fn facts(client: &Client) -> anyhow::Result<Vec<(&'static str, String)>> {
    let system = client.ask(Method::GET, "/api/v1/system", None).await?;
    let image = client.try_to(Method::GET, "/api/v1/system/image", None);
    let image = image.await?.unwrap_or_default();
    let keys = [
        ("maker", "manufacturer"),
        ("model", "productModel"),
        ("serial", "serialNumber"),
    ];
    let mut facts = labelled(&system, &keys);
    facts.extend(labelled(&image, &[("firmware", "primaryFirmware")]));
    Ok(facts)
}

pub async fn standing(client: &Client) -> anyhow::Result<Standing> {
    let answer = client.try_to(Method::GET, "/api/v1/status", None).await?;
    let answer = answer.unwrap_or_default();
    Ok(Standing {
        status: answer.as_object().map(impinj::status).unwrap_or_default(),
        time: answer["time"].as_str().and_then(|it| it.parse().ok()),
        can_send: None,
    })
}

/// Has the reader keep events for `catch_up`. Also says whether the stream has our keepalive.
pub async fn open_stream(client: &Client, reader: &Reader) -> anyhow::Result<(Response, bool)> {
    let settings = json!({
        "eventBufferSize": 300_000,
        "eventPerSecondLimit": 0,
        "eventAgeLimitMinutes": (reader.catch_up.secs_f64() / 60.0).ceil().max(1.0) as u32,
        "keepAliveIntervalSeconds": reader.keepalive.secs_f64().max(1.0) as u32,
    });
    let set = client.try_to(Method::PUT, "/api/v1/http-stream", Some(settings));
    let is_set = set.await?.is_some();
    let stream = client
        .open(Method::GET, "/api/v1/data/stream", None)
        .await?;
    Ok((stream, is_set))
}

/// The inventory is not stored on the reader, which is idle again after a reboot.
pub async fn start(client: &Client, reader: &Reader) -> anyhow::Result<()> {
    let preset = "/api/v1/profiles/inventory/presets/default";
    let preset = client.try_to(Method::GET, preset, None).await?;
    let request = inventory(reader, &preset.unwrap_or_default());
    (client.try_to(Method::POST, "/api/v1/profiles/stop", None)).await?;
    if !reader.inputs.is_empty() {
        let input = |(_, port): &(_, u16)| json!({"gpi": port, "debounceMilliseconds": 20});
        let inputs = Vec::from_iter(reader.inputs.iter().map(input));
        let settings = json!({"gpiConfigurations": inputs, "gpiTransitionEvents": "enabled"});
        let set = client.try_to(Method::PUT, "/api/v1/device/gpis", Some(settings));
        if set.await?.is_none() {
            tracing::warn!(reader = %reader.name, "the reader refuses to be set to report its inputs; it may need newer firmware");
        }
    }
    let path = "/api/v1/profiles/inventory/start";
    if let Some(request) = with_memory(&request, reader.read) {
        if (client.try_to(Method::POST, path, Some(request)).await?).is_some() {
            return Ok(());
        }
        super::warn_of_no_memory(reader);
    }
    (client.ask(Method::POST, path, Some(request)).await).map(drop)
}

/// `None` if there is nothing that the reader can be asked for.
fn with_memory(inventory: &Value, memory: MemoryToRead) -> Option<Value> {
    let read = |(bank, range): (&str, Option<WordRange>)| {
        let WordRange { first, count } = range.filter(|it| it.count > 0)?;
        Some(json!({"memoryBank": bank, "wordOffset": first, "wordCount": count}))
    };
    let banks = [("tid", memory.tid), ("user", memory.user)];
    let reads = Vec::from_iter(banks.into_iter().filter_map(read));
    let mut request = (!reads.is_empty()).then(|| inventory.clone())?;
    let is_fast = memory.tid == Some(WordRange::TID);
    if is_fast {
        request["eventConfig"]["tagInventory"]["tidHex"] = "enabled".into();
    }
    for antenna in request["antennaConfigs"].as_array_mut()? {
        antenna["tagMemoryReads"] = reads.clone().into();
        if is_fast {
            antenna["fastId"] = "enabled".into();
        }
    }
    Some(request)
}

/// The power and the mode must be given, so those that the site leaves out are the `preset`'s.
fn inventory(reader: &Reader, preset: &Value) -> Value {
    let (radio, usual) = (&reader.radio, &preset["antennaConfigs"][0]);
    let antenna = |port: &u16| {
        let dbm = radio.antenna_power_dbm.get(port).copied();
        // The reader takes steps of a quarter of a dB.
        let cdbm = dbm.or(radio.power_dbm).map(|it| (it * 4.0) as i64 * 25);
        let mode = radio.mode.map(i64::from).or(usual["rfMode"].as_i64());
        json!({
            "antennaPort": port,
            "transmitPowerCdbm": cdbm.or(usual["transmitPowerCdbm"].as_i64()).unwrap_or(USUAL_CDBM),
            "rfMode": mode.unwrap_or(USUAL_MODE),
            "inventorySession": radio.session,
            "inventorySearchMode": if radio.is_single_target { "single-target" } else { "dual-target" },
            "estimatedTagPopulation": radio.population,
        })
    };
    let ports = match &radio.antennas[..] {
        [] => &PORTS,
        ports => ports,
    };
    let mut fields = json!({"tagReporting": {"reportingIntervalSeconds": 0}});
    for name in [
        "epcHex",
        "antennaPort",
        "peakRssiCdbm",
        "frequency",
        "lastSeenTime",
        "phaseAngle",
    ] {
        fields[name] = "enabled".into();
    }
    json!({
        "eventConfig": {"tagInventory": fields},
        "antennaConfigs": Vec::from_iter(ports.iter().map(antenna)),
    })
}

pub async fn set_outputs(client: &Client, levels: &[(u16, bool)]) -> anyhow::Result<()> {
    let output = |&(port, is_on)| json!({"gpo": port, "state": if is_on { "high" } else { "low" }});
    let body = json!({"gpoConfigurations": Vec::from_iter(levels.iter().map(output))});
    (client
        .ask(Method::PUT, "/api/v1/device/gpos", Some(body))
        .await)
        .map(drop)
}
