//! Simulated docks under varied conditions, replayed and scored.

use serde_json::Value;

use super::Folder;

/// Three doors in a row. At each, loads go in and out, pause, turn back, drive by and stand parked.
#[derive(Clone, Copy)]
pub struct Dock {
    pub radio: &'static str,
    pub door: &'static str,
    pub load: &'static str,
    pub parked: u32,
    pub reads_a_second: u32,
    /// Metres from one door to the next.
    pub pitch: f64,
}

pub const USUAL: Dock = Dock {
    radio: "",
    door: "",
    load: "cases = [6, 24]\nspeed = [0.9, 2.2]\nevery = '20s'",
    parked: 12,
    reads_a_second: 400,
    pitch: 4.0,
};

pub const CROSS_READS: Dock = Dock {
    radio: "power_dbm = 33\nfront_to_back_db = 12\nbeam_degrees = 90",
    pitch: 3.5,
    ..USUAL
};

pub const BARE: Dock = Dock {
    radio: "rssi = false",
    door: "antennas = 2",
    ..USUAL
};

impl Dock {
    /// A folder with the `site.toml`, `reads.csv` and `truth.csv` of a run.
    pub fn simulate(&self, duration: &str) -> Folder {
        let Self {
            radio,
            door,
            load,
            parked,
            reads_a_second,
            pitch,
        } = self;
        let mut scenario = format!("duration = '{duration}'\n[radio]\n{radio}\n");
        for number in 1..=3 {
            let x = pitch * f64::from(number);
            scenario += &format!("[[reader]]\nname = 'door-{number}'\nrate = {reads_a_second}\n");
            scenario += &format!("[[door]]\nname = 'door-{number}'\nat = [{x:?}, 0]\n{door}\n");
        }
        let moves = "['out', 'out', 'in', 'in', 'pause', 'turn-back', 'drive-by']";
        scenario += &format!("[[load]]\nmove = {moves}\nstart = ['0s', '8s']\n{load}\n");
        scenario += &format!("[[load]]\nmove = 'parked'\ncases = {parked}\n");
        let folder = Folder::with(&[("scenario.toml", &scenario)]);
        folder
            .run(["simulate", "scenario.toml", "--out", "."])
            .exited(0);
        folder
    }
}

/// Replays a folder's `reads.csv`, and scores it against its `truth.csv`. A sound site is quiet.
pub fn score(folder: &Folder) -> Value {
    let replay = folder
        .run(["replay", "-c", "site.toml", "reads.csv"])
        .exited(0);
    assert!(!replay.stderr.contains("sides"), "{}", replay.stderr);
    folder.write("records.jsonl", replay.stdout);
    let score = folder.run(["score", "--truth", "truth.csv", "--json", "records.jsonl"]);
    serde_json::from_str(&score.exited(0).stdout).unwrap()
}

/// The lower of precision and recall, for `passed` or `on_pallet`.
pub fn accuracy(score: &Value, of: &str) -> f64 {
    let [precision, recall] = ["precision", "recall"].map(|it| score[of][it].as_f64().unwrap());
    precision.min(recall)
}
