//! Finds a running daemon and asks it something, for `status`, `tail` and `where`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use tagwarden_model::text::Printable;
use tagwarden_monitor::Status;

use super::socket::{self, SYSTEM_FOLDER};

const ANSWER_TIME: Duration = Duration::from_secs(30);

/// The daemon understood the question and would not answer it.
#[derive(Debug, thiserror::Error)]
#[error("{}", Printable(.message))]
pub struct Refusal {
    pub status: u16,
    message: String,
}

pub struct Client {
    pub socket: PathBuf,
}

impl Client {
    /// The daemon that runs on `config`. With none given: the only daemon, or else the only one
    /// whose configuration is in the current folder.
    pub fn find(config: Option<&Path>) -> anyhow::Result<Self> {
        // Learning the user's id takes a socket of the runtime's.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let sockets = runtime.block_on(async { socket::find(config) })?;
        let mut clients: Vec<Self> = sockets.into_iter().map(|socket| Self { socket }).collect();
        match clients.len() {
            0 => bail!(none_found(config)),
            1 => Ok(clients.remove(0)),
            _ => Self::nearest(clients),
        }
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
        serde_json::from_reader(self.get("/status", &[])?)
            .context("cannot read the answer; restart the daemon if it is of another version")
    }

    /// The body of the answer, which may go on for ever.
    pub fn get(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<impl BufRead + use<>> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let (status, body) = self
            .request(&format!("{path}?{query}"))
            .with_context(|| format!("no answer from the daemon at {}", self.socket.display()))?;
        if status == 200 {
            return Ok(body);
        }
        let answer: serde_json::Value = serde_json::from_reader(body).unwrap_or_default();
        let message = answer["error"]
            .as_str()
            .unwrap_or("the daemon refused")
            .into();
        Err(Refusal { status, message }.into())
    }

    /// In HTTP/1.0 a body is just the rest of the stream.
    fn request(&self, target: &str) -> io::Result<(u16, BufReader<UnixStream>)> {
        let mut stream = UnixStream::connect(&self.socket)?;
        stream.set_read_timeout(Some(ANSWER_TIME))?;
        stream.write_all(format!("GET {target} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut answer = BufReader::new(stream);
        let head = Read::by_ref(&mut answer).lines();
        let head: Vec<String> = head
            .take_while(|line| !line.as_ref().is_ok_and(String::is_empty))
            .collect::<io::Result<_>>()?;
        let status = head
            .first()
            .and_then(|line| line.split(' ').nth(1)?.parse().ok());
        answer.get_ref().set_read_timeout(None)?;
        Ok((status.ok_or(io::ErrorKind::UnexpectedEof)?, answer))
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
