//! The troubles that are found by looking at the engine and its readers.

use tagwarden_model::{Name, Span};
use tagwarden_system::trouble::{Kind, Trouble, Troubles};

use super::lateness::Advice;
use super::status::{AntennaState, AntennaStatus, Snapshot};

/// A disconnected antenna needs none, since its reader is `degraded` for it.
pub fn of_antenna(reader: &Name, antenna: &AntennaStatus) -> Option<Trouble> {
    let (problem, remedy) = match antenna.state {
        AntennaState::Quiet => (
            "is quiet while its neighbours are busy".into(),
            "check its cable, aim and power, and that it is on this port",
        ),
        AntennaState::Weak => (
            format!(
                "hears passing loads {} dB weaker than it used to",
                antenna.loss_db?
            ),
            "check its cable, aim and power, and what stands in front of it; if the change \
             is meant, restart the daemon",
        ),
        AntennaState::Missing if !antenna.serves.is_empty() => (
            format!(
                "serves {}, but the reader has no such port",
                antenna.serves.join(" and ")
            ),
            "correct the port in the configuration; `tagwarden probe` shows the reader's ports",
        ),
        _ => return None,
    };
    let name = format!("{reader}:{}", antenna.port);
    Some(Kind::Antenna.trouble(&name, format!("antenna {name} {problem}"), remedy))
}

pub fn dead_barrier((portal, input): &(Name, Name)) -> Trouble {
    Kind::Barrier.trouble(
        &format!("{portal} {input}"),
        format!("light barrier {input} of {portal} seems dead"),
        "check that nothing stands in it, then its alignment, power and wiring",
    )
}

pub fn lagging_edge(edge: &Name) -> Trouble {
    Kind::Edge.trouble(
        edge,
        format!("edge {edge} has fallen behind, and detections wait for it"),
        "check that it runs, and its link to the broker",
    )
}

pub fn lateness(advice: Advice, configured: Span) -> Trouble {
    Kind::Lateness.trouble(
        "",
        format!(
            "max_lateness is {configured}, too short for delays of up to {}",
            advice.longest_delay
        ),
        format!(
            "set max_lateness = \"{}\" under [ordering], or cure the delay",
            advice.setting
        ),
    )
}

/// Turns the rises in counts of what has been lost into troubles.
#[derive(Default)]
pub struct Losses {
    known: ahash::HashMap<(Kind, Name), u64>,
}

impl Losses {
    pub fn note(&mut self, snapshot: &Snapshot, stale: u64, troubles: &Troubles) {
        let mut note = |kind: Kind, subject: &str, count: u64, what: &str, remedy: &str| {
            let known = self
                .known
                .insert((kind, subject.into()), count)
                .unwrap_or(0);
            if let Some(more @ 1..) = count.checked_sub(known) {
                troubles.lose(more, |all| {
                    kind.trouble(subject, format!("{what}: {all}"), remedy)
                });
            }
        };
        let stats = &snapshot.stats;
        for rule in &snapshot.rules {
            note(
                Kind::Rule,
                &rule.rule,
                rule.dropped,
                &format!(
                    "rule `{}` has reached its cap and may miss matches; occurrences dropped",
                    rule.rule
                ),
                "join its events on a variable, shorten `within`, or raise `max_waiting` or limits.rule_memory",
            );
        }
        note(
            Kind::Rule,
            "",
            snapshot.eager_passed_over,
            "eager rules have lacked room, so some matches come only once they are settled; times",
            "raise `max_waiting` or limits.rule_memory",
        );
        note(
            Kind::Load,
            "",
            stats.refused_notices,
            "load notices that were refused, with no reply to tell their sender",
            "see the log for each one's cause, and mend the sender",
        );
        note(
            Kind::Relay,
            "",
            stats.relay_gaps,
            "gaps in the relays of edges",
            "give each edge a `state_dir`, and check its outbox and the stream's limits",
        );
        note(
            Kind::Lateness,
            "future",
            stats.from_the_future,
            "reads and events that were stamped over an hour ahead, and not used",
            "check the sender's clock; `late` records hold them",
        );
        note(
            Kind::Lateness,
            "stale",
            stale,
            "reads and events that came minutes after their time or later, and were not used",
            "check the sender's clock and time zone, or set `time = \"arrival\"`; `late` records hold them",
        );
        note(
            Kind::Lateness,
            "overflow",
            stats.overflowed,
            "reads and events that were not used, because too many waited to be put in order",
            "lower ordering.max_lateness",
        );
        note(
            Kind::Log,
            "",
            tagwarden_system::logging::dropped_lines(),
            "log lines that were dropped, because nothing was reading the log",
            "check the journal, or whatever reads the daemon's stderr",
        );
    }
}
