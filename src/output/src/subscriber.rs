//! An ALE subscriber, which is given one `ECReports` document at a time.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use tagwarden_model::{Body, Record};
use tagwarden_site::Site;
use tagwarden_site::ale::{Target, xml};
use tagwarden_system::backoff::transfer_time;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::watch;
use url::{Host, Url};

use super::http::answer;
use super::{Failure, Sink, blocking};

const MEDIA_TYPE: &str = "text/xml; charset=utf-8";

const TIMEOUT: Duration = Duration::from_secs(10);

/// A file that nobody collects stops growing here.
const LARGEST_FILE: u64 = 1 << 30;

/// The default allow-list has this name, so it must mean loopback whatever the resolver says.
const LOCALHOST: &str = "localhost";
const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

pub struct SubscriberSink {
    uri: String,
    site: watch::Receiver<Arc<Site>>,
}

impl SubscriberSink {
    pub fn new(uri: &str, site: watch::Receiver<Arc<Site>>) -> Self {
        let uri = uri.into();
        Self { uri, site }
    }

    async fn deliver(&self, record: Record) -> Result<(), Failure> {
        let Body::Report(report) = record.body else {
            return Ok(());
        };
        let site = Arc::clone(&self.site.borrow());
        let name = site.name.clone();
        let document = blocking(move || xml::reports(&report, &name) + "\n").await;
        deliver_document(&self.uri, &site, document).await
    }
}

/// The target is checked each time, because a reload can shorten the allow-list.
pub async fn deliver_document(uri: &str, site: &Site, document: String) -> Result<(), Failure> {
    let target = Target::parse(uri, &site.ale)
        .map_err(|fault| Failure::retry(anyhow::anyhow!(fault.reason)))?;
    match target {
        Target::Http(url) => {
            let request = client(&url).map_err(Failure::retry)?.post(url);
            let request = request.header(CONTENT_TYPE, MEDIA_TYPE);
            answer::short_body(answer::post(request, document.into(), TIMEOUT).await?).await;
            Ok(())
        }
        Target::Tcp(host, port) => write_in_time(host, port, document).await,
        Target::Fosstrak(host, port, path) => {
            let length = document.len();
            let head = format!(
                "POST {path} HTTP/1.0\r\nContent-Type: {MEDIA_TYPE}\r\nContent-Length: {length}\r\n\r\n"
            );
            write_in_time(host, port, head + &document).await
        }
        Target::File(path) => blocking(move || append(&path, &document))
            .await
            .map_err(Failure::retry),
    }
}

impl Sink for SubscriberSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            for record in records {
                self.deliver(record.clone()).await?;
            }
            Ok(())
        })
    }

    fn capacity(&self) -> usize {
        1
    }
}

/// All subscribers share two. They are made when first needed, since loading the machine's
/// certificates can fail.
fn client(url: &Url) -> reqwest::Result<&'static Client> {
    static CLIENTS: [OnceLock<Client>; 2] = [OnceLock::new(), OnceLock::new()];

    let is_secure = url.scheme() == "https";
    let slot = &CLIENTS[usize::from(is_secure)];
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    let builder = tagwarden_system::tls::http_client().resolve_to_addrs(LOCALHOST, &loopback(0));
    let client = if is_secure {
        builder
    } else {
        builder.tls_certs_only([])
    }
    .build()?;
    Ok(slot.get_or_init(|| client))
}

async fn write_in_time(host: Host, port: u16, text: String) -> Result<(), Failure> {
    let patience = TIMEOUT + transfer_time(text.len());
    let written = tokio::time::timeout(patience, write(host, port, text)).await;
    written.map_err(Failure::retry)?.map_err(Failure::retry)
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
