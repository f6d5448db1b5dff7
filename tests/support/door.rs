//! The tutorial's site, running against a simulated door.

use serde_json::Value;

use super::manual::toml_blocks;
use super::{Folder, Running, repository};

/// One pallet leaves, and another turns back, again and again.
const TRAFFIC: &str = r#"
door = [{ name = "dock" }]
load = [
    { move = "out", cases = 3, speed = 2.0, start = "1s", every = "14s" },
    { move = "turn-back", cases = 3, speed = 2.0, start = "7s", every = "14s" },
]
"#;

pub struct Door {
    /// Holds `site.toml`, whose listener takes a free port.
    pub folder: Folder,
    pub simulator: Running,
}

impl Door {
    /// `more` is added to the site.
    pub fn start(more: &str) -> Self {
        let folder = Folder::with(&[("dock.toml", TRAFFIC)]);
        let simulator = folder.start(["simulate", "dock.toml", "--listen", "127.0.0.1:0"]);
        let listening = simulator.wait_for_records("listening", |found| !found.is_empty());
        let address = listening[0]["address"].as_str().unwrap();
        // The page's first block is its scenario, and the others make up its site.
        let site = toml_blocks(&repository("docs/tutorial.md"))[1..].concat();
        let site = site
            .replace("127.0.0.1:5084", &address.replace("127.0.0.1", "localhost"))
            .replace("127.0.0.1:8084", "127.0.0.1:0");
        folder.write("site.toml", site + more);
        Self { folder, simulator }
    }

    /// Whether the tag has really crossed.
    pub fn has_passed(&self, epc: &Value) -> bool {
        let truth = super::records(&self.simulator.stdout(), "passage");
        truth.iter().any(|passage| passage["epc"] == *epc)
    }
}
