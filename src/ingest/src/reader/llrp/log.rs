//! What the operator is told about a connection, with what to do about it.

use std::mem::{Discriminant, discriminant};

use llrp::CodecError;
use llrp::client::{Error, Inventory, Vendor, Warning};
use tagwarden_model::throttle::Throttle;
use tagwarden_model::{Name, Span, Time};
use tagwarden_site::Reader;
use tracing::{info, warn};

/// A clock error worth a warning.
const SKEW: Span = Span::from_secs(1);

/// Why a reader is down, in the words of the log and of the `health` record.
pub fn reason(error: &anyhow::Error) -> String {
    let advice = match error.downcast_ref() {
        Some(Error::InUse) => "close the other program, or wait for the reader to give up on it",
        Some(Error::NoGreeting) => "check the port, and whether the reader takes only TLS",
        Some(Error::Silent(_) | Error::NoReply(_)) => "check its power and network",
        Some(Error::Unsupported { .. } | Error::Refused { .. }) => {
            "`tagwarden probe` shows what it can do"
        }
        _ if error.is::<CodecError>() => "check the port, and whether the reader takes only TLS",
        _ if is_tls_alert(error) => {
            "check that it accepts the client certificate (`cert_file` and `key_file`)"
        }
        _ => return format!("{error:#}"),
    };
    format!("{error:#}; {advice}")
}

/// In TLS 1.3 a reader refuses the client's certificate only after the handshake.
fn is_tls_alert(error: &anyhow::Error) -> bool {
    let inner = error
        .downcast_ref::<std::io::Error>()
        .and_then(|error| error.get_ref()?.downcast_ref());
    matches!(inner, Some(rustls::Error::AlertReceived(_)))
}

pub fn started(reader: &Reader, inventory: &Inventory, clock_error: Span) {
    let antennas = inventory.antennas.iter().map(|(port, power)| match power {
        Some(dbm) => format!("{port} ({dbm} dBm)"),
        None => port.to_string(),
    });
    let extensions = match inventory.extensions {
        Some(Vendor::Impinj) => "Impinj's extensions",
        Some(Vendor::Zebra) => "Zebra's extensions",
        _ => "plain LLRP",
    };
    let session = inventory
        .session
        .map_or("its own session".into(), |session| {
            format!("session {}", session.0)
        });
    info!(reader = %reader.name, "reading on antennas {}, in {session}, with {extensions}", Vec::from_iter(antennas).join(", "));
    if clock_error.micros().unsigned_abs() > SKEW.micros().unsigned_abs() {
        warn!(reader = %reader.name, "the reader's clock is {}; read times are corrected for it, but set up NTP on the reader", skew(clock_error));
    }
}

/// A clock's error, to the millisecond if it is small.
pub fn skew(error: Span) -> String {
    const DAY: i64 = 24 * 3600 * 1000;

    let side = if error < Span::ZERO {
        "behind"
    } else {
        "ahead"
    };
    match error.millis().abs() {
        millis if millis < 2 * DAY => format!("{} {side}", Span::from_millis(millis)),
        millis => format!("{} days {side}", millis / DAY),
    }
}

/// Logs a client's warnings. Those that a reader can repeat at will are limited in rate.
#[derive(Debug, Default)]
pub struct Warnings(Vec<(Discriminant<Warning>, Throttle)>);

impl Warnings {
    pub fn log(&mut self, reader: &Name, warning: &Warning, now: Time) {
        let (advice, can_repeat) = match warning {
            // The translator meets the same frame, and logs it.
            Warning::Malformed(_) => return,
            Warning::AnotherClient => ("; it was turned away, and reading goes on", true),
            Warning::OutputRefused { .. } => ("; check the port numbers in `outputs`", true),
            Warning::Refused { .. } => ("; going on without", false),
            Warning::CannotFilter => ("; `select` is applied here instead", false),
            Warning::CannotRead { .. } => ("; going on without, so check `read`", false),
            Warning::CannotHold | Warning::OneChannel(_) => ("", false),
            Warning::NoSuchAntenna(_) => ("; check `antennas`", false),
            Warning::TagsFallSilent(_) => (", and will seem to leave; use session 0 or 1", false),
            _ => ("", true),
        };
        if !can_repeat || self.throttle(warning).hit(now).is_some() {
            warn!(%reader, "{warning}{advice}");
        }
    }

    fn throttle(&mut self, warning: &Warning) -> &mut Throttle {
        let kind = discriminant(warning);
        let index = self
            .0
            .iter()
            .position(|(known, _)| *known == kind)
            .unwrap_or_else(|| {
                self.0.push((kind, Throttle::default()));
                self.0.len() - 1
            });
        &mut self.0[index].1
    }
}
