//! The keys of a `[[reader]]` that say what it speaks, and how its messages come.

use tagwarden_model::{Name, worded};

use super::Reader;
use crate::{Broker, Dial, Endpoint, Item, Secret, Site, Table};

worded! {
    #[derive(Default)]
    pub enum ReaderProtocol {
        #[default]
        Llrp = "llrp",
        ImpinjIot = "impinj-iot",
        ZebraIotc = "zebra-iotc",
        SpeedwayConnect = "speedway-connect",
        Json = "json",
    }
}
crate::words!(ReaderProtocol);

/// For a reader's control interface.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Login {
    pub username: String,
    pub password: Option<Secret>,
}

impl ReaderProtocol {
    /// The user that its control interface has when new. `None` if it has no such interface.
    pub fn usual_username(self) -> Option<&'static str> {
        match self {
            Self::ImpinjIot => Some("root"),
            Self::ZebraIotc => Some("admin"),
            Self::Llrp | Self::SpeedwayConnect | Self::Json => None,
        }
    }
}

impl Reader {
    /// Whether its reads come to `/readers/NAME`. A Zebra's never come from its `address`.
    pub fn posts(&self) -> bool {
        let is_dialled = matches!(self.endpoint, Endpoint::Dial(_));
        match self.protocol {
            ReaderProtocol::Llrp => false,
            ReaderProtocol::ImpinjIot if is_dialled => false,
            _ => self.broker.is_none(),
        }
    }
}

/// The keys that only a reader which the daemon sets up can obey, and those that only LLRP can.
const RADIO_KEYS: [&str; 6] = [
    "profile",
    "session",
    "search_mode",
    "population",
    "power_dbm",
    "mode",
];
const LLRP_KEYS: [&str; 6] = [
    "id",
    "listen",
    "hop_table",
    "channel",
    "trigger",
    "extensions",
];

/// How a reader that does not speak LLRP is reached.
pub(super) fn read_transport(
    name: &Name,
    protocol: ReaderProtocol,
    table: &Table<'_>,
) -> (Endpoint, Option<Broker>, Login) {
    let broker = table.get("url").and_then(|url| read_broker(url, table));
    let address = table.get::<Item<'_>>("address");
    let mut login = Login::default();
    let dial = address.and_then(|address| {
        let Some(usual) = protocol.usual_username() else {
            return address.refuse(format!(
                "a `{protocol}` reader cannot be dialled; leave `address` out, and have it post to /readers/{name}"
            ));
        };
        login.username = table.get("username").unwrap_or(usual.into());
        login.password = Secret::from_keys(table, "password_file", "password_credential");
        let dial = Dial::read_web(address, table);
        match protocol == ReaderProtocol::ImpinjIot && table.has("url") {
            true => address.refuse("give `address` for the reader's own stream or `url` for MQTT, not both"),
            false => dial,
        }
    });
    for key in LLRP_KEYS {
        if let Some(item) = table.get::<Item<'_>>(key) {
            item.refuse::<()>(format!("`{key}` is only for `protocol = \"llrp\"`"));
        }
    }
    if address.is_none() {
        if table.has("outputs") {
            let message = "the daemon drives outputs only through a reader's `address`";
            table.problems().error(table.position("outputs"), message);
        }
        for key in RADIO_KEYS.into_iter().filter(|key| table.has(key)) {
            table.problems().warning(
                table.position(key),
                format!("`{key}` does nothing, since the daemon does not set this reader up"),
                "set it on the reader itself",
            );
        }
    } else if protocol == ReaderProtocol::ZebraIotc && table.has("mode") {
        let message =
            "the IoT Connector has no numbered modes; set its `environment` on the reader";
        table.problems().error(table.position("mode"), message);
    }
    let awaited = match &broker {
        Some(broker) => broker.label.to_string(),
        None => format!("posts to /readers/{name}"),
    };
    let endpoint = dial.map_or(Endpoint::Awaited(awaited), Endpoint::Dial);
    (endpoint, broker, login)
}

/// Beside an `address`, the login is the reader's, and the broker's keys have a table of their own.
fn read_broker(url: Item<'_>, reader: &Table<'_>) -> Option<Broker> {
    if !(url.read::<&str>()?.trim().to_ascii_lowercase()).starts_with("mqtt") {
        return url.refuse("expected an MQTT topic, like \"mqtt://broker.example/door-7\"");
    }
    match reader.get::<Table<'_>>("broker") {
        Some(keys) => Broker::read(url, &keys, true),
        None if reader.has("address") => {
            let none = toml::de::DeTable::default();
            Broker::read(url, &Table::new(reader.document, &none, url.at()), true)
        }
        None => Broker::read(url, reader, true),
    }
}

/// What shows only when the whole site is known.
pub(in crate::config) fn check_readers(root: &Table<'_>, site: &Site) {
    let at = |reader: &Reader| {
        let tables = root.peek("reader").and_then(|it| it.as_array());
        let table = || tables?.get(site.reader_id(&reader.name)?.index());
        table().map_or_else(|| root.position("reader"), toml::Spanned::span)
    };
    if let Some(reader) = site.readers.iter().find(|it| it.enabled && it.posts())
        && site.api.listen.is_none()
    {
        root.problems().warning(
            at(reader),
            format!(
                "reader `{}` posts its reads, but the daemon listens on no port",
                reader.name
            ),
            "add `listen` to [api], unless the sender uses the daemon's Unix socket",
        );
    }
    let of_doors = site.portals.iter().flat_map(|it| it.antennas());
    let mut of_doors = of_doors.map(|antenna| site.reader(antenna.reader));
    if let Some(reader) = of_doors.find(|it| it.enabled && !it.has_heartbeat) {
        root.problems().warning(
            at(reader),
            format!(
                "reader `{}` serves a door, and its failure would pass for an empty doorway",
                reader.name
            ),
            "have it send a heartbeat, and give its interval as `keepalive`",
        );
    }
}
