//! Every configuration that is shipped or shown must load.

use std::path::{Path, PathBuf};

use crate::support::manual::toml_blocks;
use crate::support::{Folder, repository};

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        match entry.unwrap().path() {
            path if path.is_dir() => found.extend(files(&path, extension)),
            path if path.extension().is_some_and(|own| own == extension) => found.push(path),
            _ => {}
        }
    }
    found
}

/// What is wrong with a file, unless it is either a site or a scenario.
fn fault(folder: &Folder, file: &str) -> Option<String> {
    let as_site = folder.run(["check", "--config", file]);
    let as_scenario = || folder.run(["simulate", file, "--out", "out", "--for", "1ms"]);
    (!as_site.status.success() && !as_scenario().status.success()).then_some(as_site.stderr)
}

#[test]
fn every_file_in_config_loads() {
    let (folder, files) = (Folder::with(&[]), files(&repository("config"), "toml"));
    assert!(!files.is_empty());
    let faults = files
        .iter()
        .filter_map(|file| fault(&folder, file.to_str().unwrap()));
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn the_starting_configuration_loads_with_every_setting_switched_on() {
    let text = std::fs::read_to_string(repository("config/starter.toml")).unwrap();
    let switch_on = |line: &'_ str| match line.strip_prefix('#') {
        Some(setting) if !setting.starts_with(' ') => format!("{setting}\n"),
        _ => format!("{line}\n"),
    };
    let site: String = text.lines().map(switch_on).collect();
    assert!(site.contains("\n[[portal]]"));
    let check = Folder::with(&[("site.toml", &site)]).run(["check", "--config", "site.toml"]);
    assert_eq!(check.exited(0).stderr, "");
}

/// Whether a fragment's only fault is that it names things which its page does not define.
fn lacks_only_its_site(fault: &str) -> bool {
    const DEFINED: [&str; 5] = ["reader", "logical reader", "class", "place", "portal"];

    let is_a_name = |error: &str| {
        let kind = error.strip_prefix("error: unknown ");
        kind.is_some_and(|kind| DEFINED.iter().any(|defined| kind.starts_with(defined)))
    };
    let errors: Vec<&str> = fault
        .lines()
        .filter(|line| line.starts_with("error"))
        .collect();
    !errors.is_empty() && errors.into_iter().all(is_a_name)
}

/// A block stands alone, adds to those before it on its page, or is a fragment of some site.
/// It may name files of `config/`.
#[test]
fn every_example_in_the_manual_loads() {
    let folder = Folder::with(&[]);
    for entry in std::fs::read_dir(repository("config")).unwrap().flatten() {
        let link = folder.path(entry.file_name().to_str().unwrap());
        std::os::unix::fs::symlink(entry.path(), link).unwrap();
    }
    let fault_of = |text: &str| {
        folder.write("example", text);
        fault(&folder, "example")
    };
    let mut pages = files(&repository("docs"), "md");
    pages.push(repository("README.md"));
    let mut faults = String::new();
    for page in pages.iter().filter(|page| page.exists()) {
        let mut site = String::new();
        for block in toml_blocks(page) {
            let extended = format!("{site}{block}");
            if fault_of(&extended).is_none() {
                site = extended;
            } else if let Some(fault) = fault_of(&block)
                && !lacks_only_its_site(&fault)
            {
                faults += &format!("in {}:\n{fault}\n", page.display());
            } else {
                site = block;
            }
        }
    }
    assert!(faults.is_empty(), "{faults}");
}
