//! What an accepted call or a reload means for the runs, once its instant has settled.

use tagwarden_format::{mirrors, v2};
use tagwarden_model::{Condition, Name, Ticket};
use tagwarden_site::Site;
use tagwarden_site::ale::trigger::Stimulus;

use super::Message;
use super::run::{Audience, Context, Definition, Run};

#[derive(Clone)]
pub enum Order {
    /// Somebody wants a specification's reports. An empty name always makes a run of its own.
    Join(Name, Definition, Requester),
    Unsubscribe(Name, String),
    Abandon(Ticket),
    /// The specification, or a logical reader behind it, may have changed.
    Redefine(Name, Definition),
    Undefine(Name),
    Trigger(Name),
    /// Answers a call whose caller must not go on until the orders before this are done.
    Confirm(Ticket),
}

#[derive(Clone)]
pub enum Requester {
    Site,
    Subscriber(String),
    Poll(Ticket),
}

impl Order {
    /// A run that is left without an audience is the caller's to remove.
    pub fn apply(
        self,
        runs: &mut Vec<Run>,
        stimuli: &mut Vec<Stimulus>,
        site: &Site,
        context: &mut Context<'_>,
    ) {
        match self {
            Self::Join(name, definition, requester) => {
                if let Some(run) = named(runs, &name) {
                    return join(&mut run.state.audience, requester);
                }
                let mut audience = Audience::default();
                join(&mut audience, requester);
                runs.push(Run::new(name, definition, audience, site, context.now));
            }
            Self::Unsubscribe(spec, uri) => {
                if let Some(run) = named(runs, &spec) {
                    run.state.audience.subscribers.remove(&uri);
                }
                context
                    .products
                    .messages
                    .push(Message::Unsubscribed { spec, uri });
            }
            Self::Abandon(ticket) => {
                for run in runs {
                    run.state
                        .audience
                        .polls
                        .retain(|&waiting| waiting != ticket);
                }
            }
            Self::Redefine(name, definition) => match named(runs, &name) {
                Some(run) if run.state.definition.spec == definition.spec => {
                    run.set_sources(definition.sources, site)
                }
                Some(run) => {
                    run.terminate(Condition::Undefine, context);
                    let audience = std::mem::take(&mut run.state.audience);
                    *run = Run::new(name, definition, audience, site, context.now);
                }
                None => {}
            },
            Self::Undefine(spec) => {
                let Some(run) = named(runs, &spec) else {
                    return;
                };
                run.terminate(Condition::Undefine, context);
                for uri in std::mem::take(&mut run.state.audience).subscribers {
                    context.products.messages.push(Message::Unsubscribed {
                        spec: spec.clone(),
                        uri,
                    });
                }
            }
            Self::Trigger(name) => stimuli.push(Stimulus::Http(name)),
            Self::Confirm(ticket) => context
                .products
                .messages
                .push(Message::Answer(ticket, Ok(None))),
        }
    }
}

fn named<'a>(runs: &'a mut [Run], name: &Name) -> Option<&'a mut Run> {
    let is_it = |run: &&mut Run| run.state.name == *name && !run.state.audience.is_empty();
    runs.iter_mut().find(is_it).filter(|_| !name.is_empty())
}

fn join(audience: &mut Audience, requester: Requester) {
    match requester {
        Requester::Site => audience.site = true,
        Requester::Subscriber(uri) => drop(audience.subscribers.insert(uri)),
        Requester::Poll(ticket) => audience.polls.push(ticket),
    }
}

mirrors! {
    enum v2::Order => Order {
        Join(name, definition, requester), Unsubscribe(name, uri), Abandon(ticket),
        Redefine(name, definition), Undefine(name), Trigger(name), Confirm(ticket),
    }
    enum v2::Requester => Requester { Site, Subscriber(uri), Poll(ticket) }
}
