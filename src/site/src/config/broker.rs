//! `mqtt:` and `nats:` URLs with the keys that go with them, and `[[source]]`.

use std::path::PathBuf;

use tagwarden_model::{Name, RecordType};
use url::Url;

use super::{EventTime, Item, Output, Secret, Site, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    /// The `url`, which holds no secret.
    pub label: Name,
    pub protocol: Protocol,
    pub host: String,
    pub port: u16,
    /// An MQTT topic or a NATS subject. Only a source's may have wildcards.
    pub topic: String,
    /// Names an MQTT session or a NATS consumer, in place of a name made from the site's.
    pub client_id: Option<Name>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub tls: Option<BrokerTls>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Protocol {
    Mqtt,
    Nats(Nats),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Nats {
    /// Further members of the cluster, as `host:port`.
    pub servers: Vec<String>,
    pub token: Option<Secret>,
    /// For a stream that has to be created.
    pub replicas: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerTls {
    /// The only authorities that are trusted, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// Where outside events, or an edge's relays, come from.
#[derive(Clone, Debug, PartialEq)]
pub struct EventSource {
    pub broker: Broker,
    pub time: EventTime,
}

impl EventSource {
    /// Tells it from every other subscription at its broker, from one run to the next.
    pub fn name(&self, site: &Site) -> Name {
        let client = self.broker.client_id.as_ref().unwrap_or(&site.name);
        let partition = site.partition().map_or(0, |partition| partition.number);
        format!("{} {client} {partition}", self.broker.label).into()
    }
}

pub(super) fn read_sources(root: &Table<'_>, outputs: &[Output]) -> Vec<EventSource> {
    let mut sources: Vec<EventSource> = Vec::new();
    for table in root.list::<Table<'_>>("source") {
        let time = table.get("time").unwrap_or_default();
        let Some(broker) = table
            .require("url")
            .and_then(|url| Broker::read(url, &table, true))
        else {
            // Which other keys are right depends on the URL.
            table.entries::<Item<'_>>();
            continue;
        };
        if sources
            .iter()
            .any(|source| source.broker.label == broker.label)
        {
            table.problems().error(
                table.position("url"),
                "there is already a source with this URL",
            );
        }
        if let Some(output) = outputs.iter().find(|output| loops_back(output, &broker)) {
            table.problems().error_with_help(
                table.position("url"),
                format!(
                    "this source would receive the records of output `{}`",
                    output.name
                ),
                "narrow the source's wildcard, or send the output elsewhere",
            );
        }
        let others = sources.iter().map(|source| &source.broker);
        broker.check_client_id(
            &table,
            others.chain(outputs.iter().filter_map(Output::broker)),
        );
        sources.push(EventSource { broker, time });
    }
    sources
}

/// A `health` record is no outside event, so each one that came back would give another, for ever.
fn loops_back(output: &Output, source: &Broker) -> bool {
    output.selection.records.contains(&RecordType::Health)
        && output.broker().is_some_and(|sender| source.hears(sender))
}

impl Broker {
    pub(super) const SCHEMES: [&str; 3] = ["mqtt", "mqtts", "nats"];

    pub(super) fn read(url: Item<'_>, table: &Table<'_>, may_have_wildcards: bool) -> Option<Self> {
        let text = url.read::<&str>()?.trim();
        let (scheme, rest) = text
            .split_once("://")
            .unwrap_or((text.split(':').next().unwrap_or(""), ""));
        // Split by hand, because `#` is a wildcard here and would be a fragment to a URL parser.
        let (authority, topic) = rest.split_once('/').unwrap_or((rest, ""));
        if authority.contains('@') {
            // Shown at the header, because the URL's own line may hold a password.
            let help = "use `username` with `password_file` or `password_credential`";
            table.problems().error_with_help(
                table.at.clone(),
                "a broker's `url` cannot hold a user or password",
                help,
            );
            return None;
        }
        let (protocol, usual_port, wants_tls) = match scheme.to_ascii_lowercase().as_str() {
            "mqtt" => (Protocol::Mqtt, 1883, false),
            "mqtts" => (Protocol::Mqtt, 8883, true),
            "nats" => (
                Protocol::Nats(Nats::read(table)),
                4222,
                table.get("tls").unwrap_or(false),
            ),
            _ => {
                table
                    .problems()
                    .unknown(table.at.clone(), "kind of source", scheme, Self::SCHEMES);
                return None;
            }
        };
        let Some((host, port)) = host_and_port(authority, usual_port) else {
            return url.refuse(format!(
                "expected a host and a topic, like {scheme}://broker.example/north"
            ));
        };
        if let Some(problem) = protocol.problem_with(topic, may_have_wildcards) {
            return url.refuse(problem);
        }
        let broker = Self {
            label: text.into(),
            protocol,
            host,
            port,
            topic: topic.into(),
            client_id: table.get("client_id"),
            username: table.get("username"),
            password: Secret::from_keys(table, "password_file", "password_credential"),
            tls: BrokerTls::read(table, wants_tls),
        };
        if broker.password.is_some() && broker.username.is_none() {
            table
                .problems()
                .error(table.at.clone(), "a password needs a `username`");
        }
        Some(broker)
    }

    /// Whether a subscription to this gets what is published to `sender`.
    fn hears(&self, sender: &Self) -> bool {
        self.is_on_the_server_of(sender) && self.covers(&sender.topic)
    }

    /// Whether its topic, which may have wildcards, takes in a message's `topic`.
    pub fn covers(&self, topic: &str) -> bool {
        let shared = (self.topic.strip_prefix("$share/")).and_then(|rest| rest.split_once('/'));
        let filter = (shared.map(|(_group, filter)| filter)).or(self.topic.strip_prefix("$queue/"));
        self.protocol.covers(filter.unwrap_or(&self.topic), topic)
    }

    fn is_on_the_server_of(&self, other: &Self) -> bool {
        let is_local = |host: &str| ["localhost", "127.0.0.1", "[::1]"].contains(&host);
        let [host, others] = [self, other].map(|it| it.host.to_ascii_lowercase());
        self.port == other.port && (host == others || is_local(&host) && is_local(&others))
    }

    /// Two clients of one name throw each other out of an MQTT session, and split a NATS consumer.
    pub(super) fn check_client_id<'a>(
        &self,
        table: &Table<'_>,
        others: impl Iterator<Item = &'a Self>,
    ) {
        let namesakes =
            others.filter(|it| it.client_id.is_some() && it.client_id == self.client_id);
        if let Some(other) = namesakes.max_by_key(|it| it.is_on_the_server_of(self)) {
            table.problems().add(
                other.is_on_the_server_of(self),
                table.position("client_id"),
                format!("{} has this `client_id` too", other.label),
                Some("on one broker, each output and source needs its own".into()),
            );
        }
    }
}

impl Protocol {
    /// Its word for a topic, what separates the levels, and the wildcards for one and for the rest.
    fn syntax(&self) -> (&'static str, char, [&'static str; 2]) {
        match self {
            Self::Mqtt => ("topic", '/', ["+", "#"]),
            Self::Nats(_) => ("subject", '.', ["*", ">"]),
        }
    }

    fn covers(&self, filter: &str, topic: &str) -> bool {
        let (_, separator, [one, rest]) = self.syntax();
        let mut levels = topic.split(separator);
        for wanted in filter.split(separator) {
            let level = levels.next();
            if wanted == rest {
                // Only in MQTT may the rest be nothing.
                return level.is_some() || *self == Self::Mqtt;
            }
            if level.is_none_or(|level| wanted != one && wanted != level) {
                return false;
            }
        }
        levels.next().is_none()
    }

    fn problem_with(&self, topic: &str, may_have_wildcards: bool) -> Option<String> {
        let (noun, separator, [one, rest]) = self.syntax();
        let levels: Vec<&str> = topic.split(separator).collect();
        let is_wild = |level: &str| level.contains(one) || level.contains(rest);
        let is_misplaced = |(position, &level): (usize, &&str)| {
            is_wild(level) && level != one && (level != rest || position + 1 < levels.len())
        };
        if topic.is_empty() || topic.contains(char::is_control) {
            Some(format!("the URL must end with a {noun}, like /north"))
        } else if separator == '.'
            && levels
                .iter()
                .any(|level| level.is_empty() || level.contains(' '))
        {
            Some("a subject is words with dots between, and no spaces".into())
        } else if is_wild(topic) && !may_have_wildcards {
            Some(format!(
                "an output's {noun} cannot hold `{one}` or `{rest}`"
            ))
        } else {
            let message = || {
                format!(
                    "`{one}` stands for a whole level of the {noun}, and `{rest}` for all the last ones"
                )
            };
            levels.iter().enumerate().any(is_misplaced).then(message)
        }
    }
}

impl Nats {
    fn read(table: &Table<'_>) -> Self {
        const MOST_REPLICAS: usize = 5;

        let server = |item: Item<'_>| match host_and_port(item.read()?, 4222) {
            Some((host, port)) => Some(format!("{host}:{port}")),
            None => item.refuse("expected a host and a port, like \"nats-2.example:4222\""),
        };
        let replicas = table.get("replicas").unwrap_or(1);
        if !(1..=MOST_REPLICAS).contains(&replicas) {
            table.problems().error(
                table.position("replicas"),
                format!("JetStream keeps 1 to {MOST_REPLICAS} replicas"),
            );
        }
        Self {
            servers: table
                .list("servers")
                .into_iter()
                .filter_map(server)
                .collect(),
            token: Secret::from_keys(table, "token_file", "token_credential"),
            replicas,
        }
    }
}

impl BrokerTls {
    pub(super) fn read(table: &Table<'_>, is_wanted: bool) -> Option<Self> {
        let tls = Self {
            ca_file: table.get("ca_file"),
            identity: table.get("cert_file").zip(table.get("key_file")),
        };
        if table.has("cert_file") != table.has("key_file") {
            table
                .problems()
                .error(table.at.clone(), "`cert_file` and `key_file` go together");
        }
        if !is_wanted && (tls.ca_file.is_some() || tls.identity.is_some()) {
            table.problems().error(
                table.at.clone(),
                "certificates need TLS: use mqtts:, or `tls = true` with nats: and postgres:",
            );
        }
        is_wanted.then_some(tls)
    }
}

/// An IPv6 host keeps its brackets.
fn host_and_port(authority: &str, usual_port: u16) -> Option<(String, u16)> {
    let url = Url::parse(&format!("tcp://{authority}"))
        .ok()
        .filter(|url| url.path().is_empty())?;
    Some((url.host_str()?.to_owned(), url.port().unwrap_or(usual_port)))
}

#[cfg(test)]
mod tests {
    use crate::config::Site;

    #[test]
    fn a_topic_keeps_its_wildcards() {
        let site = Site::of(
            "source = [{ url = 'mqtt://broker.example/wms/+/#' }, { url = 'nats://[::1]:4000/wms.>' }]",
        );
        let parts = site.sources.iter().map(|source| {
            (
                source.broker.host.as_str(),
                source.broker.port,
                source.broker.topic.as_str(),
            )
        });
        assert_eq!(
            parts.collect::<Vec<_>>(),
            [
                ("broker.example", 1883, "wms/+/#"),
                ("[::1]", 4000, "wms.>")
            ]
        );
    }

    #[test]
    fn a_source_cannot_receive_the_daemons_own_records() {
        let site = |(source, output): (&str, &str)| {
            format!("source = [{{ url = '{source}' }}]\noutput = [{{ url = '{output}' }}]")
        };
        for urls in [
            ("mqtt://a/#", "mqtt://a/north"),
            ("mqtt://a/north/#", "mqtt://A:1883/north"),
            ("mqtt://a/+/rfid", "mqtt://a/north/rfid"),
            ("nats://a/north.>", "nats://a/north.rfid"),
        ] {
            let errors = Site::errors_of(&site(urls));
            assert!(errors.contains("would receive the records"), "{errors}");
        }
        for urls in [
            ("mqtt://b/#", "mqtt://a/north"),
            ("mqtt://a/wms/#", "mqtt://a/north"),
            ("mqtt://a/+", "mqtt://a/north/rfid"),
            ("nats://a/north.>", "nats://a/north"),
        ] {
            assert_eq!(Site::of(&site(urls)).sources.len(), 1);
        }
    }

    #[test]
    fn mistakes_are_named_and_passwords_are_not() {
        for (table, keys, message) in [
            ("source", "url = 'mqt://a/b'", "did you mean `mqtt`?"),
            (
                "source",
                "url = 'mqtt://localhost/in'\nclient_id = 'a'\n\
                 [[output]]\nurl = 'mqtt://127.0.0.1/out'\nclient_id = 'a'",
                "has this `client_id` too",
            ),
            ("source", "url = 'mqtt://a'", "must end with a topic"),
            ("source", "url = 'mqtt:///b'", "expected a host"),
            ("source", "url = 'mqtt://a/#/b'", "all the last ones"),
            ("source", "url = 'nats://a/b..c'", "words with dots"),
            ("source", "url = 'mqtt://me:hunter2@a/b'", "password_file"),
            ("output", "url = 'mqtt://a/b/#'", "cannot hold"),
            (
                "output",
                "url = 'mqtt://a/b'\nreplicas = 3",
                "unknown key `replicas`",
            ),
            (
                "output",
                "url = 'nats://a/b'\nca_file = 'ca.pem'",
                "need TLS",
            ),
        ] {
            let errors = Site::errors_of(&format!("[[{table}]]\n{keys}"));
            assert!(
                errors.contains(message) && !errors.contains("hunter2"),
                "{keys}: {errors}"
            );
        }
    }
}
