//! A weekend's backlog. It needs nothing from outside, but is too slow for the plain test command.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::http::{API, Served};
use crate::support::receiver::{Post, numbers, serve, stale_events};
use crate::support::{Folder, Running, eventually, free_port};

const RECORDS: u32 = 1_000_000;
const STEP: u32 = 2_000;

/// A third of the backlog's size on disk, and a tenth of its size as JSON.
const MOST_GROWTH_KB: u64 = 24_000;

fn peak_memory_kb(process: &Running) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:"));
    line.unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_million_records_drain_in_order_with_flat_memory() {
    let port = free_port();
    let site = format!(
        "site.state_dir = 'state'\n[[output]]\nurl = 'http://127.0.0.1:{port}/'\nrecords = ['late']{API}"
    );
    let folder = Folder::with(&[("site.toml", &site)]);
    let served = Served::start(&folder);
    let mut early = 0;
    for first in (0..RECORDS).step_by(STEP as usize) {
        assert_eq!(
            served
                .post_events(&stale_events(first..first + STEP))
                .status,
            200
        );
        if first == RECORDS / 20 {
            early = peak_memory_kb(&served.daemon);
        }
    }
    let filled = peak_memory_kb(&served.daemon);
    served.daemon.stop().exited(0);

    let in_order = Arc::new(AtomicU32::new(0));
    let next = Arc::clone(&in_order);
    let check = move |post: Post| {
        for number in numbers(&post.records()) {
            assert_eq!(number, next.fetch_add(1, Ordering::Relaxed));
        }
        "200 OK"
    };
    serve(port, |stream| stream, check);
    let served = Served::start(&folder);
    for tenth in 1..=10 {
        let is_through = || in_order.load(Ordering::Relaxed) >= RECORDS / 10 * tenth;
        eventually(|| is_through().then_some(())).expect("the backlog drains");
    }
    let drained = peak_memory_kb(&served.daemon);
    let stored = std::fs::metadata(folder.path("state/state.db"))
        .unwrap()
        .len()
        / 1000;
    println!("peak kB: {early} early, {filled} full, {drained} draining; {stored} kB on disk");
    assert!(filled.max(drained) < early + MOST_GROWTH_KB);
}
