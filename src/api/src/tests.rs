use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

/// The paths that the source under `folder` gives routes to. A router cannot list its own.
fn routed(folder: &Path, paths: &mut BTreeSet<String>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            routed(&path, paths);
        } else if path.extension().is_some_and(|kind| kind == "rs") && !path.ends_with("tests.rs") {
            let source = std::fs::read_to_string(path).unwrap();
            let literals = source
                .split(".route(")
                .skip(1)
                .filter_map(|call| call.trim_start().strip_prefix('"')?.split('"').next());
            paths.extend(literals.map(String::from));
        }
    }
}

#[test]
fn the_description_has_every_route_and_no_other() {
    let mut routes = BTreeSet::new();
    routed(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &mut routes,
    );
    // SOAP is described by the standard's WSDL.
    routes.retain(|path| !path.starts_with("/services/"));
    let description: Value = serde_json::from_str(include_str!("openapi.json")).unwrap();
    let described = description["paths"].as_object().unwrap().keys().cloned();
    assert_eq!(routes, described.collect());
}
