//! Events as each protocol spells them.

use base64::prelude::{BASE64_URL_SAFE, Engine};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tagwarden_model::{Level, Name, Span, Time, Words};
use tagwarden_site::ReaderProtocol::{self, ImpinjIot, Json, Llrp, SpeedwayConnect, ZebraIotc};

use crate::inventory::Sighting;

pub struct Wording {
    pub protocol: ReaderProtocol,
    name: Name,
    /// Zebra numbers its events.
    count: u64,
    pub has_tids: bool,
}

impl Wording {
    pub fn new(protocol: ReaderProtocol, name: Name, has_tids: bool) -> Self {
        Self {
            protocol,
            name,
            count: 0,
            has_tids,
        }
    }

    pub fn read(
        &mut self,
        time: Option<Time>,
        antenna: Option<u16>,
        seen: &Sighting,
        tid: Option<Words>,
    ) -> String {
        let tid_hex = tid.as_ref().map(Words::to_string);
        let (hex, rssi) = (seen.epc.to_string(), seen.rssi);
        let mhz = seen.carrier.map(|it| it.mhz);
        let degrees = seen
            .phase
            .map(|it| (it.to_degrees() * 100.0).round() / 100.0);
        let whole = |number: f64| number.round() as i64;
        match self.protocol {
            ImpinjIot => {
                let body = json!({
                    "epc": BASE64_URL_SAFE.encode(seen.epc.bytes()),
                    "tid": tid.map(|it| BASE64_URL_SAFE.encode(it.to_bytes())),
                    "antennaPort": antenna,
                    "peakRssiCdbm": rssi.map(|it| whole(it * 2.0) * 50),
                    "frequency": mhz.map(|it| whole(it * 1000.0)),
                    "lastSeenTime": time.map(|it| format!("{:.6}", timestamp(it))),
                    "phaseAngle": degrees,
                });
                self.impinj(time, "tagInventory", body)
            }
            ZebraIotc => {
                let data = json!({
                    "TID": tid_hex.map(|it| it.to_lowercase()),
                    "antenna": antenna,
                    "channel": mhz,
                    "eventNum": self.count,
                    "format": "epc",
                    "idHex": hex.to_lowercase(),
                    "peakRssi": rssi.map(whole),
                    "phase": degrees,
                });
                self.zebra(time, "CUSTOM", data)
            }
            SpeedwayConnect => {
                let cell = |value: Option<i64>| value.map(|it| it.to_string()).unwrap_or_default();
                let [antenna, time, rssi] = [
                    antenna.map(i64::from),
                    time.map(Time::micros),
                    rssi.map(whole),
                ]
                .map(cell);
                let tid = tid_hex.map(|it| format!(",\"{it}\"")).unwrap_or_default();
                format!("{antenna},\"{hex}\",{time},{rssi}{tid}\n")
            }
            Json | Llrp => lean(json!({
                "time": time.map(|it| it.to_string()),
                "reader": self.name,
                "antenna": antenna,
                "epc": hex,
                "tid": tid_hex,
                "rssi": rssi.map(|it| (it * 10.0).round() / 10.0),
                "channel": mhz,
                "phase_deg": degrees,
            }))
            .to_string(),
        }
    }

    /// Plain JSON calls inputs by the site's names, which a scenario does not know.
    pub fn input(&mut self, time: Time, port: u16, level: Level) -> Option<String> {
        let [transition, state] = match level {
            Level::High => ["low-to-high", "HIGH"],
            Level::Low => ["high-to-low", "LOW"],
        };
        match self.protocol {
            ImpinjIot => {
                let body = json!({"gpi": port, "transition": transition});
                Some(self.impinj(Some(time), "gpiTransition", body))
            }
            ZebraIotc => Some(self.zebra(Some(time), "gpi", json!({"pin": port, "state": state}))),
            _ => None,
        }
    }

    pub fn antenna(&self, time: Time, port: u16, is_connected: bool) -> Option<String> {
        let kind = ["antennaDisconnected", "antennaConnected"][usize::from(is_connected)];
        (self.protocol == ImpinjIot)
            .then(|| self.impinj(Some(time), kind, json!({"antennaPort": port})))
    }

    pub fn status(&self, time: Time, is_reading: bool) -> Option<String> {
        let body = json!({"status": if is_reading { "running" } else { "idle" }});
        (self.protocol == ImpinjIot).then(|| self.impinj(Some(time), "inventoryStatus", body))
    }

    /// The other protocols' heartbeat is a message with no events.
    pub fn heartbeat(&mut self, time: Time, radio: Value) -> Option<String> {
        let data = json!({"radio_control": radio});
        (self.protocol == ZebraIotc).then(|| self.zebra(Some(time), "heartbeat", data))
    }

    /// The content type and the body of a post.
    pub fn post(&self, events: &[&str]) -> (&'static str, String) {
        if self.protocol != SpeedwayConnect {
            return ("application/json", format!("[{}]", events.join(",")));
        }
        let tid = if self.has_tids { ",tid" } else { "" };
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("reader_name", &format!("\"{}\"", self.name))
            .append_pair("line_ending", "\n")
            .append_pair("field_delim", ",")
            .append_pair(
                "field_names",
                &format!("antenna_port,epc,first_seen_timestamp,peak_rssi{tid}"),
            )
            .append_pair("field_values", &events.concat())
            .finish();
        ("application/x-www-form-urlencoded", form)
    }

    fn impinj(&self, time: Option<Time>, kind: &str, body: Value) -> String {
        let time = time.map(|it| format!("{:.9}", timestamp(it)));
        let mut event = lean(json!({"timestamp": time, "hostname": self.name, "eventType": kind}));
        event[format!("{kind}Event")] = lean(body);
        event.to_string()
    }

    fn zebra(&mut self, time: Option<Time>, kind: &str, data: Value) -> String {
        self.count += 1;
        let local = time.map(|it| timestamp(it - Span::from_secs(6 * 3600)));
        let time = local.map(|it| format!("{it:.3}").replace('Z', "-0600"));
        let mut event = lean(json!({"data": lean(data), "timestamp": time, "type": kind}));
        if kind != "CUSTOM" {
            (event["component"], event["eventNum"]) = ("RG".into(), self.count.into());
        }
        event.to_string()
    }
}

pub fn zebra_radio(is_reading: bool, ports: impl Iterator<Item = (u16, bool)>) -> Value {
    let state = |is_connected| {
        if is_connected {
            "connected"
        } else {
            "disconnected"
        }
    };
    let antennas = ports.map(|(port, is_connected)| (port.to_string(), state(is_connected).into()));
    json!({
        "radioActivity": if is_reading { "active" } else { "inactive" },
        "radioConnection": "connected",
        "antennas": Map::from_iter(antennas),
    })
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time.micros()).unwrap_or_default()
}

/// Readers leave out what they do not report.
fn lean(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
