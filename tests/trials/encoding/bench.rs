//! A station, the LLRP client and a simulated reader, joined in virtual time by a link that breaks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::BytesMut;
use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use llrp::client::{AccessId, Client, Event};
use llrp::{Codec, Frame};
use tagwarden_ingest::reader::llrp::{accessed_of, request_of, settings_of};
use tagwarden_model::{Access, AccessEnd, Accessed, Encoded, Name, OutputChange, Time};
use tagwarden_sim::{Desk, Device, Field, Quirk, Vendor};
use tagwarden_site::Site;
use tagwarden_writing::Host;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::codec::Decoder;

pub struct Bench {
    site: Arc<Site>,
    state: Mutex<State>,
}

pub struct State {
    pub rng: Rng,
    /// The share of the station's calls at which the daemon dies.
    pub crashes: f64,
    pub has_crashed: bool,
    pub has_lit_a_lamp: bool,
    pub records: BTreeMap<Name, Encoded>,
    pub connections: u64,
    device: Device,
    started: Instant,
    client: Option<Client>,
    connect_at: Instant,
    waiting: Vec<(AccessId, oneshot::Sender<Accessed>)>,
}

impl Bench {
    pub fn new(site: &Arc<Site>, desk: &Desk, quirks: &[Quirk], seed: u64) -> Self {
        let field = Field::Desk(desk.clone());
        let mut device = Device::new(Vendor::Plain, [0; 8], field, Time::from_millis(1 << 40));
        quirks.iter().for_each(|&quirk| device.switch(quirk, true));
        let state = State {
            rng: Rng::with_seed(seed),
            crashes: 0.0,
            has_crashed: false,
            has_lit_a_lamp: false,
            records: BTreeMap::new(),
            connections: 0,
            device,
            started: Instant::now(),
            client: None,
            connect_at: Instant::now(),
            waiting: Vec::new(),
        };
        Self {
            site: Arc::clone(site),
            state: state.into(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Moves what each side has sent since the last call. The reader goes on even with no client.
    pub fn exchange(&self) {
        let (state, now) = (&mut *self.state(), Instant::now());
        state.device.advance((now - state.started).as_secs_f64());
        state.device.take_happenings();
        if state.client.is_none() && now >= state.connect_at {
            state.device.connect().unwrap();
            state.connections += 1;
            let first_id = state.rng.u32(1 << 16..1 << 30);
            state.client = Some(Client::new(now.into_std()).with_first_id(first_id));
        }
        let (Some(client), now) = (&mut state.client, now.into_std()) else {
            return;
        };
        let mut received: BytesMut = state.device.output().split();
        while let Some(frame) = Codec::new().decode(&mut received).unwrap() {
            client.handle_frame(&frame, now);
        }
        client.handle_timeout(now);
        while let Some(event) = client.poll_event() {
            match event {
                Event::Described(reader) => {
                    client.start(settings_of(&self.site.readers[0], &reader, true), now);
                }
                Event::Accessed(id, outcome) => {
                    let (_, reply) = state
                        .waiting
                        .extract_if(.., |it| it.0 == id)
                        .next()
                        .unwrap();
                    let _ = reply.send(accessed_of(*outcome, state.connections));
                }
                Event::Closed(outcome) => panic!("{outcome:?}"),
                _ => {}
            }
        }
        while let Some(message) = client.poll_transmit() {
            state
                .device
                .handle(&Frame::new(message.to_bytes().unwrap()).unwrap());
        }
    }

    /// A daemon that has died never returns from its call.
    async fn may_crash(&self) {
        let has_crashed = {
            let state = &mut *self.state();
            state.has_crashed |= state.rng.f64() < state.crashes;
            state.has_crashed
        };
        if has_crashed {
            std::future::pending().await
        }
    }
}

impl State {
    /// Loses whatever is on its way, and leaves the reader's specs as they are.
    pub fn break_link(&mut self) {
        self.device.disconnect();
        self.client = None;
        self.connect_at = Instant::now() + Duration::from_millis(self.rng.u64(10..1500));
        for (_, reply) in self.waiting.drain(..) {
            let _ = reply.send(Accessed {
                connection: self.connections,
                end: AccessEnd::Interrupted("the link broke".into()),
                ..Accessed::default()
            });
        }
    }
}

impl Host for Bench {
    fn site(&self) -> Arc<Site> {
        Arc::clone(&self.site)
    }

    fn access<'a>(&'a self, _: &'a Name, access: Access) -> BoxFuture<'a, Accessed> {
        async move {
            self.may_crash().await;
            let (reply, answer) = oneshot::channel();
            {
                let state = &mut *self.state();
                let Some(client) = &mut state.client else {
                    let end = AccessEnd::Refused("the reader is down".into());
                    return Accessed {
                        end,
                        ..Accessed::default()
                    };
                };
                let id = client.access(request_of(&access), Instant::now().into_std());
                state.waiting.push((id, reply));
            }
            let accessed = answer.await.unwrap();
            self.may_crash().await;
            accessed
        }
        .boxed()
    }

    fn set_output(&self, change: OutputChange) {
        self.state().has_lit_a_lamp |= change.on;
    }

    fn record(&self, id: Name, encoded: Encoded) -> BoxFuture<'_, Result<(), String>> {
        async move {
            self.may_crash().await;
            let earlier = self.state().records.insert(id, encoded.clone());
            assert!(earlier.is_none_or(|earlier| earlier == encoded));
            self.may_crash().await;
            Ok(())
        }
        .boxed()
    }
}
