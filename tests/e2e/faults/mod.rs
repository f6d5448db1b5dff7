//! Whatever loses, delays or refuses data is shown, and can be put right.

mod control;
mod receivers;
mod state;
mod subscribers;

use serde_json::{Value, json};

use crate::support::http::{API, Served};
use crate::support::receiver::{Receiver, numbers, stale_events};
use crate::support::{Folder, Running, eventually};

const RUN: [&str; 3] = ["run", "--config", "site.toml"];

/// `tables` may begin with dotted keys. Health records go to stdout.
fn site(tables: &str) -> String {
    format!(
        "site.state_dir = 'state'\n{tables}\n[[output]]\nurl = 'stdout:'\nrecords = ['health', 'detection']\n{API}"
    )
}

fn start(tables: &str) -> (Folder, Served) {
    let folder = Folder::with(&[("site.toml", &site(tables))]);
    let served = Served::start(&folder);
    (folder, served)
}

/// An output of the records that [`stale_events`] give.
fn wms(url: &str) -> String {
    format!("[[output]]\nname = 'wms'\nurl = '{url}'\nrecords = ['late']\n")
}

#[track_caller]
fn post(served: &Served, body: &str) -> Value {
    let answer = served.post_events(body);
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.json()
}
