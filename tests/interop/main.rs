//! Tests against other people's programs and data. `.ci/run` installs the programs, and
//! `TAGWARDEN_SHARED` names the folder with the data, whose tests are marked `ignore`. Anything
//! missing fails its test.

#[path = "../support/mod.rs"]
mod support;

mod access_specs;
mod ale;
mod ale_write;
mod backlog;
mod brokers;
mod clock;
mod decode;
mod doors;
mod epcis;
mod floods;
mod llrpkit;
mod location;
mod makes;
mod operations;
mod pallets;
mod places;
mod postgres;
mod shipping_notices;
mod simulator;
mod tag_data;
mod wear;
mod wireshark;

/// A file of the corpus, which must exist.
fn corpus(path: &str) -> std::path::PathBuf {
    let shared = std::env::var_os("TAGWARDEN_SHARED")
        .expect("TAGWARDEN_SHARED names the folder that holds corpus/");
    let path = std::path::Path::new(&shared).join("corpus").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
