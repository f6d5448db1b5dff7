//! The inputs that take the engine from the last run, or from nothing, into this one.

use std::sync::Arc;

use tagwarden_engine::{Arrival, Engine, Input};
use tagwarden_model::{HealthState, SourceState, Span, Time};
use tagwarden_site::{EventSource, EventTime, Site};
use tagwarden_system::clock::SMALLEST_STEP;
use tagwarden_system::trouble::{Kind, Troubles};

use super::durable::notice;

/// Whether the engine waits at a restart for what a source has kept. Events that are dated on
/// arrival gain nothing by it, and a detector has a wait of its own.
pub fn is_drained_first(source: &EventSource, site: &Site) -> bool {
    source.time == EventTime::Sent && site.detector.is_none()
}

/// For a start `at`. A configuration that has changed since the last run is a reload.
pub fn inputs(engine: &Engine, site: &Arc<Site>, at: Time, troubles: &Troubles) -> Vec<Arrival> {
    let mut inputs = Vec::new();
    let mut give = |at, input| inputs.push(Arrival { at, input });
    let (mut since, until) = (engine.now(), at);
    if since == Time::MIN {
        give(at, Input::Downtime { from: since, until });
        give(at, Input::Start);
        return inputs;
    }
    if since - at > SMALLEST_STEP {
        give(at, shift(at - since, troubles));
        since = at;
    }
    give(since, notice(HealthState::Down, "the daemon stopped"));
    give(since, Input::Downtime { from: since, until });
    for source in site.sources.iter().filter(|it| is_drained_first(it, site)) {
        let (name, state) = (source.name(site), SourceState::Draining);
        give(since, Input::Source { name, state });
    }
    give(at, Input::Start);
    if engine.site().source != site.source {
        give(at, Input::Reload(Arc::clone(site)));
    }
    let reason = format!("the daemon has resumed; it heard nothing since {since}");
    give(at, notice(HealthState::Up, reason));
    inputs
}

/// Shows that the clock has been set, and gives the input that takes the state along.
pub fn shift(by: Span, troubles: &Troubles) -> Input {
    let (size, way) = match by < Span::ZERO {
        true => (by.times(-1), "back"),
        false => (by, "forward again"),
    };
    troubles.lose(1, |_| {
        Kind::Clock.trouble(
            "",
            format!("the system's clock has gone {way} by {size}, and the daemon's state has been moved with it; earlier records are dated by the old clock"),
            "check that the clock is right, and keep it so with NTP",
        )
    });
    Input::Shift(by)
}
