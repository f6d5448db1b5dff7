//! Finds a running daemon and asks it something, for the commands that need one.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use bytes::{Buf, Bytes};
use reqwest::{Method, Response, Url};
use tagwarden_model::text::Printable;
use tagwarden_monitor::Status;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::socket::{self, SYSTEM_FOLDER};

/// How long the head of an answer may take, and how long if the daemon must first copy its state.
const ANSWER_TIME: Duration = Duration::from_secs(30);
const COPYING_TIME: Duration = Duration::from_secs(1800);

/// The daemon understood the question and would not answer it.
#[derive(Debug, thiserror::Error)]
#[error("{}", Printable(.message))]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

pub struct Client {
    pub socket: PathBuf,
}

impl Client {
    /// The daemon that runs on `config`. With none given: the only daemon, or else the only one
    /// whose configuration is in the current folder.
    pub fn find(config: Option<&Path>) -> anyhow::Result<Self> {
        // Learning the user's id takes a socket of the runtime's.
        let sockets = runtime()?.block_on(async { socket::find(config) })?;
        let mut clients: Vec<Self> = sockets.into_iter().map(|socket| Self { socket }).collect();
        match clients.len() {
            0 => config
                .and_then(Self::through_link)
                .with_context(|| none_found(config)),
            1 => Ok(clients.remove(0)),
            _ => Self::nearest(clients),
        }
    }

    /// A socket is named after the file that the configuration's path led to at the start, and a
    /// link may lead elsewhere since.
    fn through_link(config: &Path) -> Option<Self> {
        let file = config.canonicalize().ok()?;
        let sockets = runtime()
            .ok()?
            .block_on(async { socket::find(None) })
            .ok()?;
        let is_its = |status: Status| {
            Path::new(&status.config)
                .canonicalize()
                .is_ok_and(|it| it == file)
        };
        (sockets.into_iter().map(|socket| Self { socket })).find(|it| it.status().is_ok_and(is_its))
    }

    fn nearest(clients: Vec<Self>) -> anyhow::Result<Self> {
        let here = std::env::current_dir().ok();
        let (mut near, mut listing) = (Vec::new(), String::new());
        for client in clients {
            let Ok(Status { site, config, .. }) = client.status() else {
                continue;
            };
            let about = format!(
                "--socket {}  ({site}, on {config})",
                client.socket.display()
            );
            listing += &format!("\n  {}", Printable(&about));
            if Path::new(&config).parent() == here.as_deref() {
                near.push(client);
            }
        }
        if near.len() != 1 {
            bail!("several daemons are running; choose one with --config FILE or{listing}");
        }
        Ok(near.remove(0))
    }

    pub fn status(&self) -> anyhow::Result<Status> {
        serde_json::from_reader(self.request(Method::GET, "/status", &[], Vec::new())?)
            .context("cannot read the answer; restart the daemon if it is of another version")
    }

    /// The body of the answer, which may go on for ever.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Vec<u8>,
    ) -> anyhow::Result<impl BufRead + use<>> {
        // The socket alone decides where the request goes.
        let url = Url::parse_with_params(&format!("http://localhost{path}"), query)?;
        let runtime = runtime()?;
        let response = runtime
            .block_on(self.send(method, url, body))
            .with_context(|| format!("no answer from the daemon at {}", self.socket.display()))?;
        let status = response.status();
        let body = BufReader::new(Body {
            response,
            unread: Bytes::new(),
            runtime,
        });
        if status.is_success() {
            return Ok(body);
        }
        let answer: serde_json::Value = serde_json::from_reader(body).unwrap_or_default();
        let message = answer["error"].as_str().unwrap_or("the daemon refused");
        let (status, message) = (status.as_u16(), message.into());
        Err(Refusal { status, message }.into())
    }

    async fn send(&self, method: Method, url: Url, body: Vec<u8>) -> anyhow::Result<Response> {
        let client = tagwarden_system::tls::http_client()
            .unix_socket(self.socket.as_path())
            .tls_certs_only([])
            .build()?;
        let copies = ["/backup", "/outbox/"]
            .iter()
            .any(|it| url.path().starts_with(it));
        let patience = if copies { COPYING_TIME } else { ANSWER_TIME };
        let sent = timeout(patience, client.request(method, url).body(body).send()).await;
        // The outer layers of the error only name the made-up URL.
        sent.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))?
            .map_err(|error| anyhow!("{}", anyhow::Error::new(error).root_cause()))
    }
}

fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// An answer's body for a caller that blocks. It has no time limit, since `tail` may wait for hours.
struct Body {
    response: Response,
    unread: Bytes,
    runtime: Runtime,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let cut_off = |_| io::Error::new(io::ErrorKind::UnexpectedEof, "the daemon hung up");
        while self.unread.is_empty() {
            let chunk = self.runtime.block_on(self.response.chunk());
            let Some(chunk) = chunk.map_err(cut_off)? else {
                return Ok(0);
            };
            self.unread = chunk;
        }
        (&mut self.unread).reader().read(buffer)
    }
}

fn none_found(config: Option<&Path>) -> String {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    if std::fs::read_dir(SYSTEM_FOLDER).is_err_and(is_denied) {
        return format!(
            "no permission to enter {SYSTEM_FOLDER}; use sudo, or join the group tagwarden"
        );
    }
    match config {
        Some(config) => format!("no daemon is running on {}", config.display()),
        None => "no daemon is running; see `systemctl status tagwarden`, or start one with `tagwarden run`".into(),
    }
}
