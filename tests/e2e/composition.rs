//! `include`, `[[row]]` and `amends`.

use crate::support::Folder;
use crate::support::http::Served;

const ROW: &str = "[[row]]
n = ['1..2', 10]
reader = { name = 'r{n:02}', address = '127.0.0.1:{n + 0}' }
place = [{ name = 'a{n}', antennas = ['r{n:02}:1'] }, { name = 'b{n-1}', parent = 'a{n}' }]
rule = { name = 'go-{n}', when = 'event(go, name, k = {n})', message = '{name} at {n}' }
";

fn folder(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[]);
    std::fs::create_dir(folder.path("more")).unwrap();
    files
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    folder
}

#[test]
fn included_files_rows_and_amendments_make_one_site() {
    let folder = folder(&[
        (
            "site.toml",
            "include = ['more/row.toml']\nsite.name = 'x'\n[[rule]]\namends = 'go-2'\nmessage = 'two'",
        ),
        ("more/row.toml", &format!("include = 'goods.toml'\n{ROW}")),
        (
            "more/goods.toml",
            "\u{FEFF}site.time_zone = 'UTC'\r\ncatalog.products = 'p.csv'\r\n",
        ),
        ("more/p.csv", "gtin,name\n"),
        (
            "t",
            "0s event(go, name = Al, k = 10)\n0s => go-10; \"Al at 10\"\n1s event(go, name = Al, k = 2)\n1s => go-2; \"two\"\n2s inside(tag-1, b9)",
        ),
    ]);
    let check = folder.run(["check", "-c", "site.toml"]).exited(0);
    assert!(
        check
            .stdout
            .ends_with("3 readers, 6 places, 0 portals, 3 rules\n"),
        "{}",
        check.stdout
    );
    folder.run(["test", "-c", "site.toml", "t"]).exited(0);
}

#[test]
fn a_mistake_is_shown_once_in_the_file_that_has_it() {
    let row = |from: &str, to: &str| ROW.replace(from, to);
    for (included, place, words) in [
        (row("'1..2'", "'2..1'"), "more/it.toml:2:6", "rising range"),
        (
            row("'1..2'", "'1..4000000000'"),
            "more/it.toml:2:5",
            "at most 1000",
        ),
        (
            row("n = [", "m = ["),
            "more/it.toml:1:1",
            "needs its numbers",
        ),
        (row("{n-1}", "{n*2}"), "more/it.toml:4:64", "`{n+100}`"),
        (
            row("'r{n:02}:1'", "'x{n}:1'"),
            "more/it.toml:4:39",
            "unknown reader `x1`",
        ),
        (
            row("go-{n}", "go"),
            "more/it.toml:5:17",
            "already a rule named `go`",
        ),
        (
            row("parent", "parnet"),
            "more/it.toml:4:74",
            "did you mean `parent`?",
        ),
        (
            format!("{ROW}kind = 'dock'"),
            "more/it.toml:6:1",
            "expected a table",
        ),
        (
            format!("{ROW}[[place]]\namends = 'a3'"),
            "more/it.toml:7:10",
            "no place `a3`",
        ),
        (
            "site.name = 'y'".into(),
            "more/it.toml:1:6",
            "also set elsewhere",
        ),
        (
            "[[rule]]\nname = 'r'\nwhen = 'evnt(a)'".into(),
            "more/it.toml:3:9",
            "did you mean `event`?",
        ),
        ("a = 'b".into(), "more/it.toml:1:7", "error: "),
        (
            "include = '../site.toml'".into(),
            "more/it.toml:1:11",
            "already part of",
        ),
        (
            "include = ['gone.toml']".into(),
            "more/it.toml:1:12",
            "cannot read more/gone.toml",
        ),
        (
            "[api]\ninclude = 'x.toml'".into(),
            "more/it.toml:2:1",
            "above the file's first table",
        ),
    ] {
        let folder = folder(&[
            ("site.toml", "include = 'more/it.toml'\nsite.name = 'x'"),
            ("more/it.toml", &included),
        ]);
        let errors = folder.run(["check", "-c", "site.toml"]).exited(2).stderr;
        assert!(
            errors.contains(place) && errors.contains(words),
            "{place} {words}\n{errors}"
        );
        assert_eq!(errors.matches("error: ").count(), 1, "{errors}");
    }
}

#[test]
fn a_daemon_reloads_an_included_file_and_recovers_without_it() {
    let site = "site.state_dir = 'state'\napi.listen = '127.0.0.1:0'\n";
    let rule = "[[rule]]\nname = 'held'\nwhen = 'while(event(hold), event(go), event(release))'";
    let folder = folder(&[
        ("site.toml", &format!("include = 'more/it.toml'\n{site}")),
        ("more/it.toml", ""),
    ]);
    let served = Served::start(&folder);
    folder.write("more/it.toml", rule);
    folder.run(["reload", "-c", "site.toml"]).exited(0);
    assert_eq!(served.post_events(r#"{"event": "hold"}"#).status, 200);
    served.daemon.signal("KILL");
    served.daemon.wait();

    std::fs::remove_file(folder.path("more/it.toml")).unwrap();
    folder.write("site.toml", format!("{site}{rule}"));
    let served = Served::start(&folder);
    served.post_events(r#"{"event": "go"}"#);
    served.wait_for("/history?rule=held", |page| {
        page["items"][0]["rule"] == "held"
    });
}
