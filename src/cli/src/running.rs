//! Choosing a running daemon, and asking it.

use std::io::BufRead;
use std::path::PathBuf;

use reqwest::Method;
use tagwarden_api::client::{Client, Refusal};

use super::Usage;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct DaemonArg {
    /// When several daemons are running, ask the one on this configuration
    #[arg(long, short, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Ask the daemon at this Unix socket
    #[arg(long, global = true, value_name = "PATH")]
    socket: Option<PathBuf>,
}

impl DaemonArg {
    pub fn find(&self) -> anyhow::Result<Client> {
        match self.socket.clone() {
            Some(socket) => Ok(Client { socket }),
            None => Client::find(self.config.as_deref()),
        }
    }

    pub fn ask(&self, path: &str, query: &[(&str, &str)]) -> anyhow::Result<impl BufRead + use<>> {
        self.request(Method::GET, path, query)
    }

    pub fn request(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
    ) -> anyhow::Result<impl BufRead + use<>> {
        self.send(method, path, query, Vec::new())
    }

    /// A request that the daemon finds ill-formed is a mistake on the command line.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Vec<u8>,
    ) -> anyhow::Result<impl BufRead + use<>> {
        let answer = self.find()?.request(method, path, query, body);
        answer.map_err(|error| match error.downcast_ref::<Refusal>() {
            Some(refusal) if refusal.status == 400 => Usage(refusal.to_string()).into(),
            _ => error,
        })
    }
}

/// Any text as one part of a route's path.
pub fn path_segment(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
