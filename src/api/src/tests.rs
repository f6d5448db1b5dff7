use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

/// The paths that the source under `folder` gives routes to by hand. A router cannot list its own.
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

/// A route that comes from a handler's `#[utoipa::path]` is described by the same stroke.
#[test]
fn no_route_bypasses_the_description() {
    let mut routes = BTreeSet::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    routed(&source, &mut routes);
    // The standards describe these.
    routes.retain(|path| !path.starts_with("/services/") && !path.starts_with("/epcis/"));
    // The description is of the TCP listener, which lacks these.
    routes.retain(|path| !path.starts_with("/outbox"));
    assert_eq!(
        Vec::from_iter(routes),
        ["/backup", "/recording", "/reload", "/warnings"]
    );
}

/// Clients are generated from these names.
#[test]
fn the_description_has_every_operation_with_its_parameters_and_answers() {
    let description = super::openapi::document();
    let mut described = BTreeSet::new();
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            let mut words = vec![
                method.as_str(),
                path.as_str(),
                operation["operationId"].as_str().unwrap(),
            ];
            words.extend(parameters.map(|parameter| parameter["name"].as_str().unwrap()));
            words.extend(operation.get("requestBody").map(|_| "body"));
            let answers = operation["responses"].as_object().unwrap();
            words.extend(answers.keys().map(String::as_str));
            described.insert(words.join(" "));
        }
    }
    let expected = [
        "post /events postEvents body 200 default",
        "post /readers/{name} postReads name body 200 default",
        "post /loads openLoads at load shipment level body 200 default",
        "get /loads getLoads state ok at load from to limit cursor format 200 default",
        "get /loads/{name} getLoad name 200 default",
        "get /stock getStock place class gtin older_than group_by at limit cursor format 200 default",
        "get /history getHistory epc type event rule severity place portal load from to order limit cursor format 200 default",
        "get /session getSession 200 default",
        "get /passages getPassages portal 200 default",
        "get /trends/{reader} getTrends reader 200 default",
        "get /doors getDoors 200 default",
        "get /doors/{name} getDoor name 200 default",
        "get /search search q 200 default",
        "get /dead-letters getDeadLetters 200 default",
        "get /status getStatus 200 default",
        "get /tag getTag epc format 200 default",
        "get /records followRecords type rule place epc recent format 200 default",
        "get /graph getGraph 200 default",
        "get /encoders listEncoders 200 default",
        "post /encoders/{name}/jobs addJob name body 200 default",
        "get /encoders/{name}/jobs/{id} getJob name id 200 default",
        "delete /encoders/{name}/jobs/{id} cancelJob name id 200 default",
        "post /tags/{tag}/{action} accessTag tag action body 200 default",
        "get /ale getAleVersions 200 default",
        "get /ale/specs getSpecNames 200 default",
        "get /ale/specs/{name} getSpec name 200 default",
        "post /ale/specs/{name} defineSpec name body 204 default",
        "delete /ale/specs/{name} undefineSpec name 204 default",
        "post /ale/specs/{name}/poll poll name 200 default",
        "get /ale/specs/{name}/subscribers getSubscribers name 200 default",
        "post /ale/specs/{name}/subscribers subscribe name body 204 default",
        "delete /ale/specs/{name}/subscribers unsubscribe name uri 204 default",
        "post /ale/immediate immediate body 200 default",
        "post /ale/triggers/{name} fireTrigger name 204 default",
        "get /ale/readers getLogicalReaderNames 200 default",
        "get /ale/readers/{name} getLogicalReader name 200 default",
        "post /ale/readers/{name} defineLogicalReader name body 204 default",
        "put /ale/readers/{name} updateLogicalReader name body 204 default",
        "patch /ale/readers/{name} amendLogicalReader name body 204 default",
        "delete /ale/readers/{name} undefineLogicalReader name 204 default",
        "get /healthz getLiveness 200 default",
        "get /metrics getMetrics 200 default",
        "get /openapi.json getDescription 200 default",
    ];
    assert_eq!(described, expected.map(String::from).into());
}

#[test]
fn every_reference_in_the_description_leads_somewhere_and_nothing_is_null() {
    let description: Value = super::openapi::document();
    let text = description.to_string();
    let references: Vec<&str> = text.split("\"$ref\":\"#").skip(1).collect();
    assert!(references.len() > 50);
    for reference in references {
        let (pointer, _) = reference.split_once('"').unwrap();
        assert!(description.pointer(pointer).is_some(), "{pointer}");
    }
    assert!(!text.contains("null"), "{text}");
}
