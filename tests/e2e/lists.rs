//! Paging, refusals and hostile text in `stock`, `history` and `loads`.

use serde_json::{Value, json};

use crate::support::http::{API, Served};
use crate::support::simulator::simulate;
use crate::support::{Folder, Running};

const TAGS: usize = 25;

fn start() -> (Folder, Served, Running, Vec<Value>) {
    let (simulator, addresses) = simulate(1, ["--tags", "25", "--antennas", "1"]);
    let site = format!(
        "ordering.max_lateness = '1s'
        catalog = {{ products = 'products.csv', assets = 'assets.csv' }}
        reader = [{{ name = 'dock', address = '{}' }}]
        class = [{{ name = 'case', epc = ['30'] }}]
        place = [{{ name = 'hall' }}, {{ name = \"o'room\", parent = 'hall', antennas = ['dock:1'], leave_after = '1h' }}]
        portal = [{{ name = 'door', inner = ['dock:2'], outer = ['dock:3'] }}, {{ name = 'gate', inner = ['dock:4'], outer = ['dock:5'] }}]
        manifest = [{{ name = 'm', at = ['door', 'gate'] }}]{API}",
        addresses[0]
    );
    let folder = Folder::with(&[
        ("site.toml", &site),
        ("products.csv", "gtin,name"),
        ("assets.csv", "tag,name"),
    ]);
    let served = Served::start(&folder);
    let stock = served.wait_for("/stock?place=hall", |it| items(it).len() == TAGS);
    (folder, served, simulator, items(&stock))
}

fn items(page: &Value) -> Vec<Value> {
    page["items"]
        .as_array()
        .unwrap_or_else(|| panic!("{page}"))
        .clone()
}

/// The later pages are asked for by their cursor alone.
fn pages(served: &Served, path: &str, filters: &str, limit: usize) -> Vec<Vec<Value>> {
    let (mut pages, mut target) = (Vec::new(), format!("{path}?{filters}&limit={limit}"));
    loop {
        let page = served.get(&target).json();
        pages.push(items(&page));
        let Some(next) = page["next"].as_str() else {
            return pages;
        };
        target = format!("{path}?cursor={next}&limit={limit}");
    }
}

#[test]
fn pages_join_up_and_the_last_has_no_next() {
    let (_folder, served, _simulator, stock) = start();
    for load in 0..5 {
        let mut events = vec![
            json!({"event": "load-open", "load": format!("L{load}"), "at": "door", "expect": []}),
        ];
        events
            .extend((load < 4).then(|| json!({"event": "load-close", "load": format!("L{load}")})));
        assert_eq!(served.post_events(&json!(events).to_string()).status, 200);
    }
    served.wait_for("/loads", |it| {
        items(it).len() == 5 && it["items"][1]["state"] == "closed"
    });
    let names = |pages: &[Vec<Value>], field: &str| {
        Value::from_iter(pages.concat().iter().map(|it| it[field].clone()))
    };
    for limit in [1, 2, 5] {
        let loads = pages(&served, "/loads", "at=door", limit);
        assert_eq!(
            (names(&loads, "load"), loads.len()),
            (
                json!(["L4", "L3", "L2", "L1", "L0"]),
                5_usize.div_ceil(limit)
            )
        );
        let tags = pages(&served, "/stock", "class=case", limit);
        assert_eq!(
            (names(&tags, "epc"), tags.len()),
            (
                names(std::slice::from_ref(&stock), "epc"),
                TAGS.div_ceil(limit)
            )
        );
    }
    let output = served.daemon.wait_for_records("event", |all| {
        all.iter().filter(|it| it["event"] == "verdict").count() == 4
    });
    let kept = Vec::from_iter(
        output
            .into_iter()
            .filter(|it| it["event"] != "near" && it["event"] != "far"),
    );
    assert_eq!(pages(&served, "/history", "type=event", 7).concat(), kept);
    let groups = items(&served.get("/stock?group_by=place").json());
    assert_eq!(
        (&groups[0]["place"], &groups[0]["count"], groups.len()),
        (&json!("o'room"), &json!(TAGS), 1)
    );
}

#[test]
fn a_bad_filter_or_cursor_is_refused_with_its_cause() {
    let (folder, served, _simulator, _) = start();
    let cursor = served.get("/stock?limit=1").json()["next"]
        .as_str()
        .unwrap()
        .to_owned();
    for (target, cause) in [
        ("/stock?place=hal", "did you mean `hall`?"),
        ("/stock?plase=hall", "did you mean `place`?"),
        ("/stock?class=';drop", "unknown class"),
        ("/stock?gtin=80614141123459", "check digit"),
        ("/stock?older_than=4", "not a duration"),
        ("/stock?group_by=colour", "`gtin`, `place` or `class`"),
        ("/stock?at=soon", "write a time like"),
        ("/stock?at=1h", "known only from"),
        ("/stock?at=2200-01-01", "still to come"),
        ("/stock?at=1h&at=2h", "twice"),
        ("/stock?limit=0", "from 1"),
        ("/stock?format=xlsx", "`csv`"),
        (
            &format!("/stock?cursor={}", &cursor[1..]),
            "not one that was given",
        ),
        (
            &format!("/stock?cursor={cursor}&place=hall"),
            "another query",
        ),
        (&format!("/history?cursor={cursor}"), "another query"),
        ("/history?event=pased", "`passed`?"),
        ("/history?epc=my+pallet", "epc=my pallet"),
        ("/history?portal=dor", "`door`?"),
        ("/history?from=1h&to=2h", "backwards"),
        ("/loads?ok=maybe", "`true` or `false`"),
        ("/loads?at=hall", "unknown door"),
    ] {
        let answer = served.get(target);
        assert!(
            answer.status == 400 && answer.body.contains(cause),
            "{target}: {answer:?}"
        );
    }
    assert_eq!(served.get("/loads/L9").status, 404);
    assert!(
        folder
            .run(["stock", "--place", "hal"])
            .exited(2)
            .stderr
            .contains("`hall`?")
    );
    assert!(
        folder
            .run(["history", "--event", "near"])
            .exited(0)
            .stdout
            .contains("`also` under [history]")
    );
}

#[test]
fn a_page_goes_on_rightly_after_a_change_or_is_refused() {
    let (folder, served, _simulator, _) = start();
    let post = |events: Value| assert_eq!(served.post_events(&events.to_string()).status, 200);
    let open = |load, at| json!({"event": "load-open", "load": load, "at": at, "expect": [{"gtin": "80614141123458", "quantity": 2}]});
    post(json!([open("A", "door"), open("B", "gate")]));
    served.wait_for("/loads", |it| items(it).len() == 2);
    let next = |path: &str| {
        let page = served.get(&format!("{path}?limit=1")).json();
        format!("{path}?limit=1&cursor={}", page["next"].as_str().unwrap())
    };
    let (loads, history) = (next("/loads"), next("/history"));
    post(json!({"event": "load-close", "load": "A"}));
    served.wait_for("/history?epc=80614141123458&type=verdict", |it| {
        items(it).len() == 1
    });
    assert_eq!(served.get(&loads).json()["items"][0]["load"], "B");

    drop(served);
    let answer = Served::start(&folder).get(&history);
    assert!(
        answer.status == 400 && answer.body.contains("afresh"),
        "{answer:?}"
    );
}

#[test]
fn a_reload_brings_new_names_which_are_found_and_stay_text() {
    let (folder, served, _simulator, stock) = start();
    let [epc, gtin, serial] = ["epc", "gtin", "serial"].map(|it| stock[1][it].as_str().unwrap());
    assert_eq!(stock[1]["label"], format!("(01){gtin}(21){serial}"));
    folder.write(
        "products.csv",
        format!("gtin,name,=sku\n{gtin},=Oats(),007"),
    );
    folder.write(
        "assets.csv",
        format!(
            "tag,name\n{},\"Drill \u{1b}7\"",
            stock[0]["uri"].as_str().unwrap()
        ),
    );
    folder.run(["reload"]).exited(0);

    let sheet = folder.run(["stock", "--csv"]).exited(0).stdout;
    let row = sheet.lines().find(|it| it.contains(epc)).unwrap();
    assert!(
        sheet.contains(",'=sku")
            && row.starts_with("'=Oats(),")
            && row.contains(&format!(",'{gtin},"))
            && row.contains(",'007"),
        "{sheet}"
    );
    let table = folder.run(["stock"]).exited(0).stdout;
    assert!(
        table.contains("Drill \\u{1b}7") && table.contains(&format!("=Oats() #{serial}")),
        "{table}"
    );
    let found = |label: &str| {
        folder
            .run(["where", "--json", label])
            .exited(0)
            .stdout
            .parse::<Value>()
            .unwrap()["epc"]
            .clone()
    };
    assert_eq!(
        [found("drill \u{1b}7"), found(&format!("=Oats() #{serial}"))],
        [stock[0]["epc"].clone(), json!(epc)]
    );
    assert!(
        folder
            .run(["where", "=oats()"])
            .exited(2)
            .stderr
            .contains("that could be")
    );
    let of_product = stock.iter().filter(|it| it["gtin"] == gtin).count();
    assert_eq!(
        items(&served.get("/history?epc=%3DOats()&place=o'room").json()).len(),
        of_product
    );

    folder.write("products.csv", "gtin,name\n8.06141E+13,Oats");
    assert!(
        folder
            .run(["reload"])
            .exited(2)
            .stderr
            .contains("products.csv, line 2")
    );
    assert_eq!(served.get("/stock").json()["items"][1]["label"], "=Oats()");
}
