//! The thread on which LLRP readers are served, and the rest that it takes between two rounds.
//!
//! Readers send each read at once, and waking for one costs as much as handling twenty. So the more
//! readers a site has, the longer their reads are left to gather. The whole thread rests, since one
//! that waits on its sockets is woken by every packet, whether or not a task wants it.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use tagwarden_site::{Emit, Site};
use tokio::runtime::{Builder, Runtime};

use super::lock;

const READERS_WITHOUT_REST: usize = 25;
const REST_FOR_EACH: Duration = Duration::from_micros(250);
const LONGEST_REST: Duration = Duration::from_millis(40);
/// Reads that only have to settle gather for so many times as long. Any longer, and a reader's
/// delays would no longer look steady to its [`clock`](super::clock).
const TIMES_IF_UNHURRIED: u32 = 2;
/// Nearly all of `max_lateness` is left to the network.
const RESTS_IN_LATENESS: u32 = 10;
/// Long enough for a reader on the same network to answer.
const HURRY: Duration = Duration::from_millis(10);
/// Looking at the sockets again before each has been served would keep a round from ever ending.
const TASKS_IN_A_ROUND: u32 = 1 << 14;

#[derive(Clone, Default)]
pub struct Pace(Arc<(Mutex<Setting>, Condvar)>);

#[derive(Default)]
struct Setting {
    rest: Duration,
    hurried: Option<Instant>,
}

impl Pace {
    /// One that rests whenever it has run out of work. It needs a thread to itself.
    pub fn runtime(&self) -> std::io::Result<Runtime> {
        let pace = self.clone();
        (Builder::new_current_thread().enable_all())
            .event_interval(TASKS_IN_A_ROUND)
            .on_thread_park(move || pace.rest())
            .build()
    }

    pub fn follow(&self, site: &Site) {
        lock(&self.0.0).rest = rest_at(site);
    }

    /// Ends any rest, and takes none for a moment. It is for an order, or a reply that is awaited.
    pub fn hurry(&self) {
        lock(&self.0.0).hurried = Some(Instant::now());
        self.0.1.notify_one();
    }

    fn rest(&self) {
        let setting = lock(&self.0.0);
        let rest = setting.rest;
        if !rest.is_zero() {
            let is_calm = |it: &mut Setting| it.hurried.is_none_or(|at| at.elapsed() > HURRY);
            drop(self.0.1.wait_timeout_while(setting, rest, is_calm));
        }
    }
}

fn rest_at(site: &Site) -> Duration {
    let more = u32::try_from(site.readers.len().saturating_sub(READERS_WITHOUT_REST));
    let rest = (REST_FOR_EACH * more.unwrap_or(u32::MAX)).min(LONGEST_REST);
    // Doors and inputs are judged by short moments, whose times a long rest would blur.
    let is_unhurried = site.actions.is_empty()
        && site.rules.iter().all(|it| it.emit != Emit::Eager)
        && site.portals.is_empty()
        && site.readers.iter().all(|it| it.inputs.is_empty());
    let times = if is_unhurried { TIMES_IF_UNHURRIED } else { 1 };
    (rest * times).min(Duration::from(site.max_lateness) / RESTS_IN_LATENESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rest_ms(readers: usize, more: &str) -> u128 {
        let reader =
            |number| format!("[[reader]]\nname = 'r{number}'\naddress = 'r{number}.test'\n");
        let text = String::from_iter((0..readers).map(reader)) + more;
        rest_at(&Site::of(&text)).as_millis()
    }

    #[test]
    fn reads_gather_longer_at_a_larger_site_and_never_for_much_of_its_lateness() {
        assert_eq!([25, 65, 500].map(|it| rest_ms(it, "")), [0, 20, 80]);
        assert_eq!(rest_ms(500, "[ordering]\nmax_lateness = '50ms'"), 5);
    }

    #[test]
    fn they_gather_half_as_long_where_anything_is_in_a_hurry() {
        let rule = "[[rule]]\nname = 'a'\nwhen = 'event(a)'\n";
        assert_eq!(rest_ms(200, rule), 80);
        for more in [
            &format!("{rule}emit = 'eager'"),
            &format!("outputs = {{ red = 1 }}\n{rule}set = {{ output = 'red', for = '1s' }}"),
            "[[portal]]\nname = 'door'\ninner = ['r0:1']\nouter = ['r0:2']",
            "inputs = { eye = 1 }",
        ] {
            assert_eq!(rest_ms(200, more), 40, "{more}");
        }
    }
}
