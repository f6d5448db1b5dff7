//! The `postgres:` output, against Debian's PostgreSQL.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::http::{API, Served};
use crate::support::{Folder, Running, eventually, free_port};

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

struct Database {
    folder: Folder,
    port: u16,
    server: Option<Running>,
}

impl Database {
    /// Its users `admin` and `wms` have the password `sesame`.
    fn new() -> Self {
        let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let folder = Folder::with(&[
            ("password", "sesame"),
            ("cert.pem", &identity.cert.pem()),
            ("key.pem", &identity.signing_key.serialize_pem()),
        ]);
        std::fs::set_permissions(folder.path("key.pem"), PermissionsExt::from_mode(0o600)).unwrap();
        if folder.path("").metadata().unwrap().uid() == 0 {
            for name in ["", "password", "cert.pem", "key.pem"] {
                std::os::unix::fs::chown(folder.path(name), Some(NOBODY), None).unwrap();
            }
        }
        let mut database = Self {
            folder,
            port: free_port(),
            server: None,
        };
        let line =
            "-D data -U admin -E UTF8 --locale=C --no-sync -A scram-sha-256 --pwfile password";
        Running::start(database.command("initdb").args(line.split(' ')))
            .wait()
            .exited(0);
        database.start();
        database.sql("CREATE USER wms PASSWORD 'sesame'");
        database
    }

    fn command(&self, program: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").unwrap();
        let newest: PathBuf = versions.map(|it| it.unwrap().path()).max().unwrap();
        let mut command = Command::new(newest.join("bin").join(program));
        let owner = self.folder.path("").metadata().unwrap().uid();
        command.uid(owner).current_dir(self.folder.path(""));
        command
            .env("PGHOST", "127.0.0.1")
            .env("PGPORT", self.port.to_string());
        command
            .env("PGPASSWORD", "sesame")
            .env("PGCLIENTENCODING", "UTF8");
        command
    }

    fn start(&mut self) {
        let line = "-D data -h 127.0.0.1 -c unix_socket_directories= -c ssl=on -c ssl_cert_file=../cert.pem -c ssl_key_file=../key.pem";
        let server = Running::start(self.command("postgres").args(line.split(' ')));
        server.wait_for_log("ready to accept connections");
        self.server = Some(server);
    }

    fn stop(&mut self) {
        if let Some(server) = self.server.take() {
            server.signal("INT");
            server.wait();
        }
    }

    fn sql(&self, statement: &str) -> String {
        let arguments = ["-XAt", "-U", "admin", "-d", "postgres", "-c", statement];
        let finished = Running::start(self.command("psql").args(arguments)).wait();
        finished.exited(0).stdout.trim().into()
    }

    /// A site with so many like `outputs`, and stdout for `health` records.
    fn site(&self, user: &str, keys: &str, outputs: usize) -> Folder {
        let output = format!(
            "[[output]]\nurl = 'postgres://{user}@localhost:{}/postgres'\npassword_file = 'password'\nrecords = ['detection']\n{keys}\n",
            self.port
        );
        let site = format!(
            "site = {{ name = \"o'north\", state_dir = 'state' }}\nordering.max_lateness = '50ms'
            rule = [{{ name = 'scanned', when = 'event(scan, n)' }}]\n{}
            [[output]]\nurl = 'stdout:'\nrecords = ['health']{API}",
            output.repeat(outputs)
        );
        let authority = std::fs::read_to_string(self.folder.path("cert.pem")).unwrap();
        Folder::with(&[
            ("site.toml", &site),
            ("password", "sesame\n"),
            ("ca.pem", &authority),
        ])
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.stop();
    }
}

fn scan(served: &Served, texts: &[&str]) {
    let events = Vec::from_iter(texts.iter().map(|n| json!({"event": "scan", "n": n})));
    assert_eq!(served.post_events(&json!(events).to_string()).status, 200);
}

fn wait_for_delivery(served: &Served, count: u64) {
    served.wait_for("/status", |status| {
        let mut outputs = status["outputs"].as_array().unwrap().iter();
        outputs.all(|it| it["name"] == "stdout" || it["delivered"] == count)
    });
}

#[test]
fn records_wait_for_the_server_and_are_stored_once_as_they_are() {
    let mut database = Database::new();
    // Two outputs send every record twice, as a crash might.
    let folder = database.site("admin", "tls = true\nca_file = 'ca.pem'", 2);
    let served = Served::start(&folder);
    scan(
        &served,
        &["'); DROP TABLE tagwarden_records; --", "a\0b \\u0000"],
    );
    wait_for_delivery(&served, 2);
    database.stop();
    scan(&served, &["Müller"]);
    served.wait_until_shown("output", "postgres://localhost");
    database.start();
    wait_for_delivery(&served, 3);
    served.wait_until_ok();

    let rows = database.sql(
        "SELECT site, type, status, time = (record->>'end')::timestamptz, record->'bindings'->>'n'
        FROM tagwarden_records ORDER BY 5",
    );
    let expected = [
        "'); DROP TABLE tagwarden_records; --",
        "Müller",
        "a\u{FFFD}b \\u0000",
    ];
    assert_eq!(
        rows,
        expected
            .map(|n| format!("o'north|detection|confirmed|t|{n}"))
            .join("\n")
    );
}

#[test]
fn a_missing_right_is_named_and_a_refused_row_is_a_dead_letter() {
    let database = Database::new();
    database.sql("CREATE SCHEMA rfid; GRANT USAGE ON SCHEMA rfid TO wms");
    let folder = database.site("wms", "table = 'RFID.records'", 1);
    let served = Served::start(&folder);
    scan(&served, &["1", "2", "3"]);
    served.wait_until_shown("output", "permission denied for schema rfid");

    database.sql(
        "CREATE TABLE rfid.records (id text, status text, site text, type text, time timestamptz,
            record jsonb CHECK (record->'bindings'->>'n' <> '2'), PRIMARY KEY (id, status));
        GRANT INSERT ON rfid.records TO wms",
    );
    served.wait_until_shown("refused", "refused or skipped: 1");
    let stored = || database.sql("SELECT record->'bindings'->>'n' FROM rfid.records ORDER BY 1");
    assert!(
        eventually(|| (stored() == "1\n3").then_some(())).is_some(),
        "{}",
        stored()
    );
}

#[test]
fn a_wrong_password_and_an_unknown_authority_are_named() {
    let database = Database::new();
    for (keys, cause) in [
        ("", "password authentication failed"),
        ("tls = true", "certificate"),
    ] {
        let folder = database.site("admin", keys, 1);
        folder.write("password", "wrong");
        let served = Served::start(&folder);
        scan(&served, &["1"]);
        served.wait_until_shown("output", cause);
    }
}
