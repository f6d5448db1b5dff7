//! Simulated readers that do not speak LLRP.
//!
//! A [`unit`] reads and words its events. [`send`] posts or publishes them, and [`serve`] gives it
//! the control interface of its make.

mod control;
mod send;
mod serve;
mod unit;
mod wording;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tagwarden_model::Name;
use tagwarden_site::ReaderProtocol;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub use self::send::Destination;
use self::unit::Unit;
use super::device::{Happening, Totals};
use super::live::{Clock, News, Observer, ReaderPlan};
use super::quirk::Quirk;

/// How such a reader is set up.
#[derive(Clone)]
pub struct WebPlan {
    pub protocol: ReaderProtocol,
    pub destination: Option<Destination>,
    pub tls: Option<TlsAcceptor>,
    /// Of the control interface, which is open without one.
    pub password: Option<String>,
    /// Whether it has been set up to send each tag's TID.
    pub has_tids: bool,
}

impl WebPlan {
    /// The others are about LLRP.
    pub const QUIRKS: [Quirk; 11] = [
        Quirk::Reboot,
        Quirk::Outage,
        Quirk::LostReply,
        Quirk::Etsi,
        Quirk::AntennaLost,
        Quirk::NoAntenna,
        Quirk::NoRssi,
        Quirk::NoTimestamps,
        Quirk::Clock2000,
        Quirk::ClockAhead,
        Quirk::ClockBehind,
    ];
}

#[derive(Clone)]
struct Shared {
    name: Name,
    unit: Arc<Mutex<Unit>>,
    clock: Clock,
    observer: Observer,
}

impl Shared {
    /// The unit as of now.
    fn unit(&self) -> MutexGuard<'_, Unit> {
        let mut unit = self.unit.lock().unwrap_or_else(PoisonError::into_inner);
        unit.advance(self.clock.seconds());
        unit
    }

    fn tell(&self, happening: Happening) {
        let reader = self.name.clone();
        let news = News::Reader { reader, happening };
        (self.observer)(self.clock.time(self.clock.seconds()), news);
    }
}

/// With a `listener` the reader is idle until it is started, and without one it reads at once.
pub async fn run(
    plan: ReaderPlan,
    web: WebPlan,
    listener: Option<TcpListener>,
    (clock, tick): (Clock, Duration),
    observer: Observer,
    stop: CancellationToken,
) -> Totals {
    let shared = Shared {
        name: plan.name.clone(),
        unit: Arc::new(Unit::new(plan, &web, listener.is_some(), clock.epoch).into()),
        clock,
        observer,
    };
    let look = async {
        loop {
            drop(shared.unit());
            tokio::time::sleep(tick).await;
        }
    };
    let serve = async {
        if let Some(listener) = listener {
            serve::serve(listener, web.tls.clone(), &shared).await;
        }
    };
    let send = async {
        if let Some(destination) = &web.destination {
            send::send(destination, web.protocol, &shared, &stop).await;
        }
    };
    tokio::join!(
        stop.run_until_cancelled(async { tokio::join!(look, serve) }),
        send
    );
    shared.unit().totals()
}
