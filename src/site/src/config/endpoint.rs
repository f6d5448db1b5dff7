//! The keys of `[[reader]]` that say how its connection is made: `address`, `listen` and `tls`.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use toml::Spanned;
use toml::de::DeValue;

use super::{Item, Table};

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    /// The daemon dials the reader.
    Dial(Dial),
    /// The reader dials the daemon, here.
    Listen(SocketAddr),
    /// The reader posts or publishes, and does not speak LLRP. This says where.
    Awaited(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dial {
    pub host: String,
    pub port: u16,
    pub tls: Option<ReaderTls>,
}

/// The files are read for each connection, so that renewing one needs no reload.
#[derive(Clone, Debug, PartialEq)]
pub struct ReaderTls {
    pub trust: Trust,
    /// The daemon's own certificate chain and key, for a reader that asks for them.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// Which certificate a reader may present.
#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    /// One for the reader's host name, from an authority in this file.
    CaFile(PathBuf),
    /// The one with this SHA-256 digest, whatever its name and dates.
    Fingerprint(HexId),
    /// Any. Only `probe` does this, to show the fingerprint.
    Anyone,
}

/// A reader's id or a fingerprint: bytes, shown as pairs of hex digits with colons between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HexId(pub Vec<u8>);

/// As IANA has assigned them.
const LLRP_PORT: u16 = 5084;
const LLRP_TLS_PORT: u16 = 5085;

const SHA_256_BYTES: usize = 32;

const HOW_TO_TRUST: &str = "write tls = { ca_file = \"ca.pem\" } or tls = { fingerprint = \"…\" }; \
                       `tagwarden probe --tls ADDRESS` shows the fingerprint";

impl Endpoint {
    pub(super) fn read(reader: &Table<'_>) -> Self {
        let tls = reader.get("tls").and_then(read_tls);
        let listen = reader.get::<Item<'_>>("listen");
        let Some(listen) = listen else {
            let dial = |item: Item<'_>| {
                Dial::parse(item.read()?, tls).map_or_else(|error| item.refuse(error), Some)
            };
            return Self::Dial(reader.require("address").and_then(dial).unwrap_or_default());
        };
        if let Some(address) = reader.get::<Item<'_>>("address") {
            address.refuse::<()>(
                "give `address` to dial the reader or `listen` to be dialled, not both",
            );
        }
        if tls.is_some() {
            reader.problems().error(
                reader.position("tls"),
                "`tls` works with `address`, not with `listen`",
            );
        }
        let socket = listen.read::<&str>().and_then(|text| {
            let socket = text
                .parse()
                .ok()
                .filter(|socket: &SocketAddr| socket.port() != 0);
            socket.or_else(|| {
                listen.refuse("expected an IP address and a port, like \"0.0.0.0:5084\"")
            })
        });
        socket.map_or(Self::Dial(Dial::default()), Self::Listen)
    }
}

impl Dial {
    /// Reads a host name or an IP address, with a port if it is not LLRP's own.
    pub fn parse(address: &str, tls: Option<ReaderTls>) -> Result<Self, String> {
        let usual_port = tls.as_ref().map_or(LLRP_PORT, |_| LLRP_TLS_PORT);
        Self::parse_or(address, usual_port, tls)
    }

    /// The same for a reader's web server, whose address may begin with its scheme.
    pub fn parse_web(address: &str, tls: Option<ReaderTls>) -> Result<Self, String> {
        let address = address.trim().trim_end_matches('/');
        let (scheme, usual_port) = tls.as_ref().map_or(("http://", 80), |_| ("https://", 443));
        match address.strip_prefix(scheme).unwrap_or(address) {
            rest if rest.starts_with("https://") => {
                Err(format!("HTTPS needs `tls`: {HOW_TO_TRUST}"))
            }
            rest if rest.starts_with("http://") => Err("`tls` does not go with http://".into()),
            rest => Self::parse_or(rest, usual_port, tls),
        }
    }

    pub(super) fn read_web(address: Item<'_>, reader: &Table<'_>) -> Option<Self> {
        let tls = reader.get("tls").and_then(read_tls);
        Self::parse_web(address.read()?, tls).map_or_else(|error| address.refuse(error), Some)
    }

    fn parse_or(address: &str, usual_port: u16, tls: Option<ReaderTls>) -> Result<Self, String> {
        let address = address.trim();
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port))
                if !address.ends_with(']') && address.parse::<Ipv6Addr>().is_err() =>
            {
                (host, port.parse().ok().filter(|&port| port != 0))
            }
            _ => (address, Some(usual_port)),
        };
        let host = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
            .unwrap_or(host);
        let is_name = !host.is_empty()
            && host
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        match port.filter(|_| is_name || host.parse::<Ipv6Addr>().is_ok()) {
            Some(port) => Ok(Self {
                host: host.to_ascii_lowercase(),
                port,
                tls,
            }),
            None => Err(
                "expected a host name or an IP address, with a port or without, like \
                         \"reader-1.example\" or \"192.0.2.7:5084\""
                    .into(),
            ),
        }
    }
}

fn read_tls(item: Item<'_>) -> Option<ReaderTls> {
    const NEEDS_TRUST: &str = "say which certificate to trust";

    let problems = &item.document.problems;
    if let DeValue::Boolean(is_on) = item.value() {
        if *is_on {
            problems.error_with_help(item.at(), NEEDS_TRUST, HOW_TO_TRUST);
        }
        return None;
    }
    let table: Table<'_> = item.read()?;
    let [ca_file, cert_file, key_file] =
        ["ca_file", "cert_file", "key_file"].map(|key| read_file(&table, key));
    let fingerprint = table.get("fingerprint").and_then(read_fingerprint);
    if table.has("cert_file") != table.has("key_file") {
        problems.error(item.at(), "`cert_file` and `key_file` go together");
    }
    match (table.has("ca_file"), table.has("fingerprint")) {
        (false, false) => problems.error_with_help(item.at(), NEEDS_TRUST, HOW_TO_TRUST),
        (true, true) => problems.error(item.at(), "give `ca_file` or `fingerprint`, not both"),
        _ => {}
    }
    Some(ReaderTls {
        trust: ca_file
            .map(Trust::CaFile)
            .or(fingerprint.map(Trust::Fingerprint))?,
        identity: cert_file.zip(key_file),
    })
}

/// A missing file is no error, because a recording is replayed on machines that have no keys.
fn read_file<'a>(table: &Table<'a>, key: &'a str) -> Option<PathBuf> {
    let path: Spanned<PathBuf> = table.get(key)?;
    if let Err(error) = std::fs::File::open(path.get_ref()) {
        table.problems().warning(
            path.span(),
            format!("cannot read {}: {error}", path.get_ref().display()),
            "the reader stays down until this file can be read",
        );
    }
    Some(path.into_inner())
}

fn read_fingerprint(item: Item<'_>) -> Option<HexId> {
    let digest = Some(item.parse::<HexId>()?).filter(|digest| digest.0.len() == SHA_256_BYTES);
    digest
        .or_else(|| item.refuse("expected the SHA-256 of the certificate, which is 64 hex digits"))
}

impl FromStr for HexId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text
            .chars()
            .filter(|&c| !":- ".contains(c))
            .map(|c| c.to_digit(16));
        match digits
            .collect::<Option<Vec<u32>>>()
            .as_deref()
            .map(<[u32]>::as_chunks)
        {
            Some((pairs @ [_, ..], [])) => Ok(Self(
                pairs
                    .iter()
                    .map(|[high, low]| (high << 4 | low) as u8)
                    .collect(),
            )),
            _ => Err("expected pairs of hex digits, like \"00:16:25:FF:FE:12:34:56\""),
        }
    }
}

impl fmt::Display for HexId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|byte| format!("{byte:02X}")).collect();
        f.write_str(&pairs.join(":"))
    }
}

impl fmt::Display for Dial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dial(dial) => dial.fmt(f),
            Self::Listen(socket) => write!(f, "dials in to {socket}"),
            Self::Awaited(how) => f.write_str(how),
        }
    }
}
