//! Named keys and their roles.

use crate::support::Folder;
use crate::support::http::{API, Answer, Served};

const SPEC: &str = r#"{"readers": ["dock"], "duration": "1s", "reports": [{}]}"#;

/// Each key's token is its name.
fn configure(folder: &Folder, keys: &[(&str, &str)]) {
    let mut site = format!("place = [{{ name = 'dock' }}]\nordering.max_lateness = '50ms'{API}");
    for (name, role) in keys {
        folder.write(name, name);
        site += &format!("[[api.key]]\nname = '{name}'\nrole = '{role}'\ntoken_file = '{name}'\n");
    }
    folder.write("site.toml", site);
}

fn start() -> (Folder, Served) {
    let folder = Folder::with(&[]);
    configure(
        &folder,
        &[("screen", "read"), ("wms", "post"), ("boss", "admin")],
    );
    let served = Served::start(&folder);
    (folder, served)
}

fn ask(served: &Served, token: &str, line: &str, body: &str) -> Answer {
    served.request(line, &[&format!("Authorization: Bearer {token}")], body)
}

#[test]
fn each_role_allows_its_own_and_the_log_names_the_key() {
    let (_folder, served) = start();
    for (line, body, expected) in [
        ("GET /status", "", [401, 200, 200, 200]),
        (
            "POST /events",
            r#"{"event": "released"}"#,
            [401, 403, 200, 200],
        ),
        ("POST /ale/specs/s", SPEC, [401, 403, 403, 204]),
        ("POST /ale/specs/s/poll", "", [401, 200, 200, 200]),
        ("DELETE /ale/specs/s", "", [401, 403, 403, 204]),
    ] {
        let statuses =
            ["nobody", "screen", "wms", "boss"].map(|it| ask(&served, it, line, body).status);
        assert_eq!(statuses, expected, "{line}");
    }
    served
        .daemon
        .wait_for_log("outside events were posted key=wms events=released");
    served
        .daemon
        .wait_for_log("has undefined a spec key=boss name=s");
}

#[test]
fn soap_is_judged_by_its_operation() {
    let (_folder, served) = start();
    assert_eq!(ask(&served, "boss", "POST /ale/specs/s", SPEC).status, 204);
    let call = |token, operation| {
        let body = format!(
            "<Envelope><Body><{operation}><specName>s</specName></{operation}></Body></Envelope>"
        );
        ask(&served, token, "POST /services/ALEService", &body)
    };
    assert_eq!(call("screen", "GetECSpec").status, 200);
    assert!(call("wms", "Undefine").body.contains("SecurityException"));
    assert_eq!(call("boss", "Undefine").status, 200);
}

#[test]
fn one_key_is_rotated_while_the_others_go_on() {
    let (folder, served) = start();
    let status = |token| ask(&served, token, "GET /status", "").status;
    configure(&folder, &[("screen", "read"), ("wms-2", "post")]);
    folder.run(["reload"]).exited(0);
    assert_eq!(["screen", "wms", "wms-2"].map(status), [200, 401, 200]);

    folder.write("wms-2", "screen");
    let refusal = folder.run(["reload"]).exited(2).stderr;
    assert!(
        refusal.contains("the key `wms-2` is the same as the key `screen`"),
        "{refusal}"
    );
}
