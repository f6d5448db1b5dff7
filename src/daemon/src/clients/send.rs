//! One attempt to hand one `ECReports` document to a subscriber.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, ClientBuilder, StatusCode};
use tagwarden_model::Report;
use tagwarden_site::Site;
use tagwarden_site::ale::{Target, xml};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A file that nobody collects stops growing here.
const LARGEST_FILE: u64 = 1 << 30;

/// The default allow-list has this name, so it must mean loopback whatever the resolver says.
const LOCALHOST: &str = "localhost";
const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

#[derive(Debug)]
pub enum Failure {
    /// Another attempt may succeed.
    Unreachable(String),
    Refused(String),
}

fn unreachable(error: impl Into<anyhow::Error>) -> Failure {
    Failure::Unreachable(format!("{:#}", error.into()))
}

/// The clients are made when first needed, since loading the machine's certificates can fail.
#[derive(Default)]
pub struct Sender {
    plain: OnceLock<Client>,
    secure: OnceLock<Client>,
}

impl Sender {
    /// The target is checked each time, because a reload can shorten the allow-list.
    pub async fn send(
        &self,
        uri: &str,
        report: Arc<Report>,
        site: Arc<Site>,
    ) -> Result<(), Failure> {
        let target =
            Target::parse(uri, &site.ale).map_err(|fault| Failure::Refused(fault.reason))?;
        let document = spawn_blocking(move || xml::reports(&report, &site.name) + "\n");
        let document = document.await.map_err(unreachable)?;
        match target {
            Target::Http(url) => self.post(url, document).await,
            Target::Tcp(host, port) => {
                let written = tokio::time::timeout(TIMEOUT, write(host, port, document)).await;
                written.map_err(unreachable)?.map_err(unreachable)
            }
            Target::File(path) => {
                let appended = spawn_blocking(move || append(&path, &document)).await;
                appended.map_err(unreachable)?.map_err(unreachable)
            }
        }
    }

    async fn post(&self, url: Url, document: String) -> Result<(), Failure> {
        let client = self.client(&url).map_err(unreachable)?;
        let request = client
            .post(url)
            .header(CONTENT_TYPE, "text/xml; charset=utf-8")
            .body(document);
        let status = request
            .send()
            .await
            .map_err(|error| unreachable(error.without_url()))?
            .status();
        let is_busy = matches!(
            status,
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS
        );
        let reason = format!("it answered {status}");
        match status {
            _ if status.is_success() => Ok(()),
            _ if status.is_server_error() || is_busy => Err(Failure::Unreachable(reason)),
            _ => Err(Failure::Refused(reason)),
        }
    }

    fn client(&self, url: &Url) -> reqwest::Result<&Client> {
        let is_secure = url.scheme() == "https";
        let slot = if is_secure { &self.secure } else { &self.plain };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let client = if is_secure {
            builder()
        } else {
            builder().tls_certs_only([])
        }
        .build()?;
        Ok(slot.get_or_init(|| client))
    }
}

fn builder() -> ClientBuilder {
    tagwarden_system::tls::http_client()
        .timeout(TIMEOUT)
        .resolve_to_addrs(LOCALHOST, &loopback(0))
}

fn loopback(port: u16) -> [SocketAddr; 2] {
    LOOPBACK.map(|address| (address, port).into())
}

async fn write(host: Host, port: u16, document: String) -> io::Result<()> {
    let mut stream = match host {
        Host::Domain(name) if name == LOCALHOST => {
            TcpStream::connect(loopback(port).as_slice()).await
        }
        Host::Domain(name) => TcpStream::connect((name, port)).await,
        Host::Ipv4(address) => TcpStream::connect((address, port)).await,
        Host::Ipv6(address) => TcpStream::connect((address, port)).await,
    }?;
    stream.write_all(document.as_bytes()).await?;
    stream.shutdown().await
}

fn append(path: &Path, document: &str) -> io::Result<()> {
    match path.symlink_metadata() {
        // A link could lead out of the folder.
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a plain file")),
        Ok(found) if found.len() >= LARGEST_FILE => {
            return Err(io::Error::other("the file has reached 1 GiB"));
        }
        Ok(_) => {}
        Err(_) => path.parent().map_or(Ok(()), std::fs::create_dir_all)?,
    }
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(document.as_bytes())
}
