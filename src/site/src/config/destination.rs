//! An output's `url`, and the keys that go with each kind of it.

use std::path::PathBuf;

use http::{HeaderMap, HeaderName, HeaderValue};
use tagwarden_model::{Name, Span};
use url::Url;

use super::{Broker, Item, Postgres, Secret, Size, Table};

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    File(FileDestination),
    Http(Box<HttpDestination>),
    /// `host:port`
    Tcp(String),
    Broker(Box<Broker>),
    Postgres(Box<Postgres>),
}

const SCHEMES: [&str; 9] = [
    "stdout", "file", "http", "https", "tcp", "mqtt", "mqtts", "nats", "postgres",
];

#[derive(Clone, Debug, PartialEq)]
pub struct FileDestination {
    /// The `url`, which unlike `path` does not depend on where the daemon was started.
    label: Name,
    pub path: PathBuf,
    pub rotation: Rotation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rotation {
    pub size: Size,
    /// How many full files are kept beside the current one.
    pub keep: u16,
}

impl Default for Rotation {
    fn default() -> Self {
        Self {
            size: Size(100_000_000),
            keep: 10,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HttpDestination {
    /// May hold secrets: show [`Destination::label`] instead.
    pub url: Url,
    pub timeout: Span,
    pub token: Option<Secret>,
    /// The header that holds the bare token, in place of `Authorization: Bearer`.
    pub token_header: Option<HeaderName>,
    pub headers: HeaderMap,
    /// Whether EPCIS events count as delivered only when the job that a 202 names has succeeded.
    pub follow_jobs: bool,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// The only authorities that are trusted, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Destination {
    /// The URL without the parts that may be secret.
    pub fn label(&self) -> Name {
        match self {
            Self::Stdout => "stdout".into(),
            Self::File(file) => file.label.clone(),
            Self::Http(http) => without_secrets(&http.url),
            Self::Tcp(address) => format!("tcp://{address}").into(),
            Self::Broker(broker) => broker.label.clone(),
            Self::Postgres(server) => server.label.clone(),
        }
    }

    /// Whether it names files that are read only when its sink is made.
    pub fn has_certificates(&self) -> bool {
        matches!(self, Self::Http(http) if http.ca_file.is_some() || http.identity.is_some())
    }

    pub(super) fn read(table: &Table<'_>) -> Option<Self> {
        let destination = table
            .require("url")
            .and_then(|url| Self::read_url(url, table));
        if destination.is_none() {
            // Which other keys are right depends on the URL.
            table.entries::<Item<'_>>();
        }
        destination
    }

    fn read_url(url: Item<'_>, table: &Table<'_>) -> Option<Self> {
        let Some((scheme, rest)) = url.read::<&str>()?.trim().split_once(':') else {
            return url.refuse("a URL begins with its kind, like stdout:, file: or https:");
        };
        match scheme.to_ascii_lowercase().as_str() {
            "stdout" if rest.trim_matches('/').is_empty() => Some(Self::Stdout),
            "stdout" => url.refuse("nothing follows `stdout:`"),
            "file" => read_file(url, rest, table).map(Self::File),
            "http" | "https" => Some(Self::Http(read_http(parse(url, table)?, table).into())),
            "mqtt" | "mqtts" | "nats" => {
                Some(Self::Broker(Broker::read(url, table, false)?.into()))
            }
            "postgres" | "postgresql" => Some(Self::Postgres(
                Postgres::read(parse(url, table)?, table).into(),
            )),
            "tcp" => {
                let parsed = parse(url, table)?;
                match (parsed.host_str(), parsed.port()) {
                    (Some(host), Some(port)) => Some(Self::Tcp(format!("{host}:{port}"))),
                    _ => url.refuse("a TCP output needs a host and a port: tcp://plc.example:9000"),
                }
            }
            _ => {
                let problems = table.problems();
                problems.unknown(url.at(), "kind of output", scheme, SCHEMES);
                None
            }
        }
    }
}

/// Problems are shown at the table's header, because the URL's own line may hold a password.
fn parse(url: Item<'_>, table: &Table<'_>) -> Option<Url> {
    let (problems, at) = (table.problems(), table.at.clone());
    match Url::parse(url.read()?) {
        Ok(url) => {
            if url.password().is_some() {
                problems.warning(
                    at,
                    "a password in `url` is copied into the state directory and recordings",
                    "give it with `password_file` or `password_credential`, and over HTTP with `username`",
                );
            }
            Some(url)
        }
        Err(error) => {
            problems.error(at, format!("this table's `url` is not valid: {error}"));
            None
        }
    }
}

/// A URL as it may be shown: with no user, password or query.
pub fn without_secrets(url: &Url) -> Name {
    let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
    format!("{}://{place}", url.scheme()).into()
}

fn read_file(url: Item<'_>, rest: &str, table: &Table<'_>) -> Option<FileDestination> {
    let path = match rest.strip_prefix("//") {
        None if rest.is_empty() => return url.refuse("`file:` needs a path, like file:out.jsonl"),
        None => url.resolve_to_write(rest),
        Some(path) if path.starts_with('/') => parse(url, table)?.to_file_path().ok()?,
        Some(path) => {
            return url.refuse(format!(
                "write file:{path} for a path beside this file, or file:///{path} for a full one"
            ));
        }
    };
    let usual = Rotation::default();
    Some(FileDestination {
        label: format!("file:{rest}").into(),
        path,
        rotation: Rotation {
            size: table.get("rotate_size").unwrap_or(usual.size),
            keep: table.get("keep").unwrap_or(usual.keep),
        },
    })
}

fn read_headers(table: Table<'_>) -> HeaderMap {
    const THE_DAEMONS_OWN: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

    let header = |(name, item): (toml::Spanned<Name>, Item<'_>)| match name.get_ref().parse() {
        Ok(http::header::AUTHORIZATION) => {
            item.refuse("a secret belongs in `token_file`, or in `password_file` with `username`")
        }
        Ok::<HeaderName, _>(name) if !THE_DAEMONS_OWN.contains(&name.as_str()) => {
            Some((name, item.parse::<HeaderValue>()?))
        }
        _ => item.refuse("this header cannot be set"),
    };
    table.entries().into_iter().filter_map(header).collect()
}

fn read_http(url: Url, table: &Table<'_>) -> HttpDestination {
    const DEFAULT_TIMEOUT: Span = Span::from_secs(30);

    let http = HttpDestination {
        url,
        timeout: table.get("timeout").unwrap_or(DEFAULT_TIMEOUT),
        token: Secret::from_keys(table, "token_file", "token_credential"),
        token_header: table.get("token_header").and_then(Item::parse),
        headers: table.get("headers").map(read_headers).unwrap_or_default(),
        follow_jobs: table.get("follow_jobs").unwrap_or(true),
        username: table.get("username"),
        password: Secret::from_keys(table, "password_file", "password_credential"),
        ca_file: table.get("ca_file"),
        identity: table.get("cert_file").zip(table.get("key_file")),
    };
    let has_certificates = table.has("ca_file") || table.has("cert_file");
    let is_bearer = http.token.is_some() && !table.has("token_header");
    let mistakes = [
        (http.timeout == Span::ZERO, "`timeout` cannot be zero"),
        (
            http.password.is_some() && http.username.is_none(),
            "a password needs a `username`",
        ),
        (
            is_bearer && http.username.is_some(),
            "a token and a `username` both need the Authorization header; give one",
        ),
        (
            http.token_header.is_some() && http.token.is_none(),
            "`token_header` needs `token_file` or `token_credential`",
        ),
        (
            table.has("cert_file") != table.has("key_file"),
            "`cert_file` and `key_file` go together",
        ),
        (
            has_certificates && http.url.scheme() != "https",
            "certificates apply only to https",
        ),
    ];
    for (_, message) in mistakes.into_iter().filter(|(is_made, _)| *is_made) {
        table.problems().error(table.at.clone(), message);
    }
    http
}
