//! Where a subscriber may have its reports sent.
//!
//! A name is allowed only if the configuration lists that very name, never for the address that it
//! resolves to. So a client cannot have a name of its own looked up, or point one somewhere else
//! after it has been checked.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use url::{Host, Url};

use super::fault::{Exception, Fault};
use crate::config::Ale;

const LONGEST_URI: usize = 2000;

/// An entry of `ale.subscriber_hosts`.
#[derive(Clone, Debug, PartialEq)]
pub struct AllowedHost {
    hosts: Hosts,
    /// Any port, if none is given.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
enum Hosts {
    Name(String),
    /// An address, and how many of its leading bits must match.
    Network(IpAddr, u32),
}

impl AllowedHost {
    pub fn loopback() -> Vec<Self> {
        let hosts = [
            Hosts::Name("localhost".into()),
            Hosts::Network(Ipv4Addr::LOCALHOST.into(), 8),
            Hosts::Network(Ipv6Addr::LOCALHOST.into(), Ipv6Addr::BITS),
        ];
        hosts.map(|hosts| Self { hosts, port: None }).into()
    }

    fn allows(&self, host: &Host, port: u16) -> bool {
        let hosts_agree = match (&self.hosts, Hosts::from(host.clone())) {
            (Hosts::Network(network, bits), Hosts::Network(address, _)) => match (network, address)
            {
                (IpAddr::V4(network), IpAddr::V4(address)) => {
                    (network.to_bits() ^ address.to_bits()).leading_zeros() >= *bits
                }
                (IpAddr::V6(network), IpAddr::V6(address)) => {
                    (network.to_bits() ^ address.to_bits()).leading_zeros() >= *bits
                }
                _ => false,
            },
            (allowed, asked) => *allowed == asked,
        };
        hosts_agree && self.port.is_none_or(|allowed| allowed == port)
    }
}

impl From<Host> for Hosts {
    fn from(host: Host) -> Self {
        match host {
            Host::Domain(name) => Self::Name(name),
            Host::Ipv4(address) => Self::only(address.into()),
            Host::Ipv6(address) => Self::only(address.into()),
        }
    }
}

impl Hosts {
    fn only(address: IpAddr) -> Self {
        let address = address.to_canonical();
        Self::Network(
            address,
            if address.is_ipv4() {
                Ipv4Addr::BITS
            } else {
                Ipv6Addr::BITS
            },
        )
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some((address, bits)) = text.split_once('/') {
            let Self::Network(address, most) = Self::only(address.parse().ok()?) else {
                return None;
            };
            return bits
                .parse()
                .ok()
                .filter(|&bits| bits <= most)
                .map(|bits| Self::Network(address, bits));
        }
        match text.parse() {
            Ok(address) => Some(Self::only(address)),
            Err(_) => Host::parse(text)
                .ok()
                .filter(|_| !text.contains('*'))
                .map(Self::from),
        }
    }
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let with_port = || {
            let (host, port) = text.rsplit_once(':')?;
            Some(Self {
                hosts: Hosts::parse(host)?,
                port: Some(port.parse().ok()?),
            })
        };
        Hosts::parse(text).map(|hosts| Self { hosts, port: None }).or_else(with_port).ok_or(
            "expected a host name or an address, with or without a port, or a network like 10.1.0.0/16",
        )
    }
}

/// A notification URI that the configuration allows.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Http(Url),
    Tcp(Host, u16),
    /// An `http:` URI in `ale.fosstrak_subscribers`, with its path and query.
    Fosstrak(Host, u16, String),
    /// A file directly in the subscribers' folder.
    File(PathBuf),
}

impl Target {
    pub fn parse(uri: &str, settings: &Ale) -> Result<Self, Fault> {
        let url = Self::check_syntax(uri)?;
        if url.scheme() == "file" {
            return file(&url, settings.subscriber_dir.as_deref()).map(Self::File);
        }
        // Parsing it again gives a `tcp:` host the one spelling that an `http:` host has.
        let host = url.host_str().and_then(|host| Host::parse(host).ok());
        let (Some(host), Some(port)) = (host, url.port_or_known_default()) else {
            return Err(Exception::InvalidUri.because("the URI needs a host and a port"));
        };
        if !settings
            .subscriber_hosts
            .iter()
            .any(|allowed| allowed.allows(&host, port))
        {
            return Err(Exception::Security
                .because(format!("{host}:{port} is not in ale.subscriber_hosts")));
        }
        let is_fosstrak = (settings.fosstrak_subscribers.iter()).any(|it| it.allows(&host, port));
        Ok(match url.scheme() {
            "tcp" => Self::Tcp(host, port),
            "http" if is_fosstrak => {
                let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
                Self::Fosstrak(host, port, path.into())
            }
            _ => Self::Http(url),
        })
    }

    /// Refuses what no configuration could allow.
    pub fn check_syntax(uri: &str) -> Result<Url, Fault> {
        let invalid = |reason: String| Err(Exception::InvalidUri.because(reason));
        if uri.len() > LONGEST_URI || uri.contains(char::is_control) {
            return invalid(format!(
                "a URI has at most {LONGEST_URI} bytes, and no control characters"
            ));
        }
        match Url::parse(uri) {
            Err(error) => invalid(format!("`{uri}` is not a URI: {error}")),
            Ok(url) if !matches!(url.scheme(), "http" | "https" | "tcp" | "file") => {
                invalid(format!(
                    "reports can go to http:, https:, tcp: and file:, but not to {}:",
                    url.scheme()
                ))
            }
            // Every client can list the subscribers, and recordings hold them.
            Ok(url) if url.password().is_some() => invalid("a URI cannot hold a password".into()),
            Ok(url) => Ok(url),
        }
    }
}

/// Takes `file:///NAME`, or the whole path of a file in `folder`.
fn file(url: &Url, folder: Option<&Path>) -> Result<PathBuf, Fault> {
    let refuse = |reason: &str| Exception::Security.because(reason);
    let folder =
        folder.ok_or_else(|| refuse("file: subscribers need ale.subscriber_dir to be set"))?;
    let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let path = url
        .to_file_path()
        .map_err(|()| Exception::InvalidUri.because("a file: URI cannot name a host"))?;
    let within = path
        .strip_prefix(&folder)
        .or_else(|_| path.strip_prefix("/"))
        .unwrap_or(&path);
    match within.components().collect::<Vec<_>>()[..] {
        [Component::Normal(name)] if !name.as_encoded_bytes().contains(&0) => Ok(folder.join(name)),
        _ => Err(refuse(
            "a file: subscriber must be directly in ale.subscriber_dir; write file:///NAME",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(uri: &str, settings: &Ale) -> Option<Exception> {
        Target::parse(uri, settings)
            .err()
            .map(|fault| fault.exception)
    }

    #[test]
    fn only_loopback_is_allowed_by_default() {
        let settings = Ale::default();
        for uri in [
            "http://localhost/a",
            "https://127.0.0.2:1/",
            "tcp://[::1]:9",
            "tcp://LOCALHOST:9",
        ] {
            assert_eq!(verdict(uri, &settings), None, "{uri}");
        }
        for uri in [
            "http://192.0.2.1/",
            "http://127.0.0.1@192.0.2.1/",
            "http://localhost.example/",
            "http://127.0.0.1.example/",
            "tcp://0xC0000201:9",
            "tcp://[::ffff:192.0.2.1]:9",
            "tcp://0.0.0.0:9",
            "file:///reports.xml",
        ] {
            assert_eq!(verdict(uri, &settings), Some(Exception::Security), "{uri}");
        }
        for uri in [
            "",
            "reports",
            "ftp://localhost/",
            "tcp://localhost",
            "http://a:b@localhost/",
            "http://local\nhost/",
        ] {
            assert_eq!(
                verdict(uri, &settings),
                Some(Exception::InvalidUri),
                "{uri}"
            );
        }
    }

    #[test]
    fn the_list_takes_names_ports_and_networks() {
        let hosts = [
            "WMS.example:8080",
            "192.0.2.0/25",
            "2001:db8::/32",
            "[::1]:9",
        ];
        let settings = Ale {
            subscriber_hosts: hosts.map(|host| host.parse().unwrap()).into(),
            ..Ale::default()
        };
        for (uri, allowed) in [
            ("http://wms.example:8080/in", true),
            ("http://wms.example/in", false),
            ("tcp://192.0.2.127:1", true),
            ("tcp://192.0.2.128:1", false),
            ("http://[2001:db8::5]/", true),
            ("tcp://[::1]:9", true),
            ("http://localhost/", false),
        ] {
            assert_eq!(verdict(uri, &settings).is_none(), allowed, "{uri}");
        }
        for host in [
            "",
            "*.example",
            "10.0.0.0/33",
            "http://wms.example",
            "wms:port",
        ] {
            assert!(host.parse::<AllowedHost>().is_err(), "{host}");
        }
    }

    #[test]
    fn files_stay_in_their_folder() {
        let settings = Ale {
            subscriber_dir: Some("/srv/ale".into()),
            ..Ale::default()
        };
        for uri in [
            "file:///a.xml",
            "file:///srv/ale/a.xml",
            "file:a.xml",
            "file:///../a.xml",
        ] {
            assert_eq!(
                Target::parse(uri, &settings),
                Ok(Target::File("/srv/ale/a.xml".into())),
                "{uri}"
            );
        }
        for uri in [
            "file:///srv/a.xml",
            "file:///srv/ale/../a.xml",
            "file:///..%2Fa.xml",
            "file:///srv/ale",
            "file:///a%00",
        ] {
            assert_eq!(verdict(uri, &settings), Some(Exception::Security), "{uri}");
        }
    }
}
