//! One key's events in time order, and the matches that they hold so far.
//!
//! A short chain is nothing but its events. Once it has all the parts of a match, it is matched
//! from the start each time it changes. A long one keeps two matchers: a base that has taken its
//! settled events, and a run that has taken them all. An event that arrives in order extends the
//! run. One that does not makes it start again from the base.

use std::collections::VecDeque;

use tagwarden_format::{Load, Save, mirrors, v2};
use tagwarden_model::{Body, Id, Record, Span, Status, Time, preload};

use super::small_map::SmallMap;
use crate::detect::graph::NodeId;
use crate::detect::matcher::{Matcher, Scratch};
use crate::detect::occurrence::Occurrence;
use crate::detect::{Graph, Outages};

/// A chain is long once it has more events than this, or takes more steps to match.
const SHORT: usize = 12;

/// Starting again from more occurrences than this is too slow to do for every event.
const COSTLY: usize = 256;

/// After a costly start, the next waits this long for each occurrence. That keeps a hot key's
/// disorder to a fraction of a core, at the price of announcing its matches a little later.
const REST_PER_OCCURRENCE: Span = Span::from_micros(4);

const INSTANT: Span = Span::from_micros(1);

#[derive(Clone, Default)]
pub struct Chain {
    /// The occurrences of leaves that the base has not taken.
    links: VecDeque<(NodeId, Occurrence)>,
    links_weight: usize,
    long: Option<Box<Long>>,
    /// How many matches of each end and content have been announced, among those not yet settled.
    announced: SmallMap<(Time, Id), u32>,
    /// Set while nothing is waiting: the last instant that mattered. Once that settles, all is over.
    idle_since: Option<Time>,
    pub timer: Option<Timer>,
}

/// When to visit a chain. Timers of one instant go off in the order in which they were set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub at: Time,
    pub serial: u64,
}

#[derive(Clone)]
struct Long {
    base: Run,
    /// Absent once an event has arrived behind it.
    run: Option<Run>,
    rests_until: Time,
}

#[derive(Clone)]
struct Run {
    matcher: Matcher,
    /// How many links it has taken.
    taken: usize,
    /// The last instant that it has been through.
    reached: Time,
}

/// All that matching a chain needs.
pub struct Workbench<'a> {
    pub graph: &'a Graph,
    pub essential: &'a [NodeId],
    pub scratch: &'a mut Scratch,
    /// An empty matcher whose buffers the next short chain can use.
    pub spare: &'a mut Option<Matcher>,
    /// Empty, with room for what an id is the hash of.
    pub content: &'a mut Vec<u8>,
    pub outages: &'a dyn Outages,
    pub now: Time,
    pub watermark: Time,
    pub lateness: Span,
    pub records: &'a mut Vec<Record>,
    /// The bytes that further provisional records may take.
    pub room: &'a mut usize,
    pub passed_over: &'a mut u64,
}

impl Workbench<'_> {
    /// When to see whether an instant has settled, unless it has. It is overdue while a detector
    /// waits for an edge, or a source is drained, and is then looked at less and less often.
    fn settling_time(&self, instant: Time) -> Option<Time> {
        const OVERDUE_POLL: Span = Span::from_secs(1);
        let usual = instant + self.lateness + INSTANT;
        (instant >= self.watermark).then_some(if usual > self.now {
            usual
        } else {
            self.now + OVERDUE_POLL.max(self.now - usual)
        })
    }
}

impl Chain {
    /// About its size. It is fixed, since what a rule announces at its limit depends on it.
    const BYTES: usize = 112;

    /// With room for this many `links`, since most chains get just the parts of one match.
    pub fn with_capacity(links: usize) -> Self {
        Self {
            links: VecDeque::with_capacity(links),
            ..Self::default()
        }
    }

    pub fn save(&self) -> v2::Chain {
        let announced = self.announced.range(..);
        v2::Chain {
            links: Save::save(&self.links),
            long: self.long.as_ref().map(|long| v2::LongChain {
                base: long.base.save(),
                run: long.run.as_ref().map(Run::save),
                rests_until: Save::save(&long.rests_until),
            }),
            announced: announced.map(|(key, &it)| (Save::save(key), it)).collect(),
            idle_since: Save::save(&self.idle_since),
            timer: Save::save(&self.timer),
        }
    }

    pub fn restore(graph: &Graph, stored: v2::Chain) -> Self {
        let links: VecDeque<(NodeId, Occurrence)> = stored.links.load();
        let mut announced = SmallMap::default();
        for (key, count) in stored.announced {
            announced.get_or_insert_with(key.load(), || count);
        }
        Self {
            links_weight: links.iter().map(|(_, link)| link.weight()).sum(),
            links,
            long: stored.long.map(|long| {
                Box::new(Long {
                    base: Run::restore(graph, long.base),
                    run: long.run.map(|run| Run::restore(graph, run)),
                    rests_until: long.rests_until.load(),
                })
            }),
            announced,
            idle_since: stored.idle_since.load(),
            timer: stored.timer.load(),
        }
    }

    pub fn weight(&self) -> usize {
        let runs = (self.long.iter()).flat_map(|long| long.run.iter().chain([&long.base]));
        let matchers: usize = runs.map(|run| run.matcher.weight()).sum();
        let announced = self.announced.len() * 2 * size_of::<(Time, Id)>();
        Self::BYTES + self.links_weight + matchers + announced
    }

    /// Starts to fetch a short chain's links, and where the next would go.
    #[inline]
    pub fn preload_links(&self) {
        if self.long.is_none() {
            preload::fetch_queue(&self.links);
        }
    }

    /// Goes on to their events.
    #[inline]
    pub fn preload_events(&self) {
        if self.long.is_none() {
            let events = self
                .links
                .iter()
                .flat_map(|it| it.1.evidence.events.first());
            events.for_each(preload::fetch_shared);
        }
    }

    pub fn insert(&mut self, leaf: NodeId, occurrence: Occurrence) {
        self.links_weight += occurrence.weight();
        self.idle_since = None;
        if let Some(long) = &mut self.long {
            long.run.take_if(|run| run.reached >= occurrence.end);
        }
        let is_earlier = |(_, link): &(NodeId, Occurrence)| link.end <= occurrence.end;
        let position = match self.links.back().is_none_or(is_earlier) {
            true => self.links.len(),
            false => self.links.partition_point(is_earlier),
        };
        self.links.insert(position, (leaf, occurrence));
    }

    /// Announces the new matches, and returns when to visit again; never, if the chain is spent.
    pub fn visit(&mut self, bench: &mut Workbench<'_>) -> Option<Time> {
        if let Some(idle_since) = self.idle_since {
            return bench.settling_time(idle_since);
        }
        if let Some(later) = self.can_wait_until(bench) {
            return Some(later);
        }
        let mut run = match self.resume(bench) {
            Ok(run) => run,
            Err(rests_until) => return Some(rests_until),
        };
        self.preload_events();
        let mut steps = 0;
        // A timer waits for its instant to pass, since an event may yet come in that instant.
        while let Some(instant) = run.next_instant(&self.links, bench.now + INSTANT, bench.now) {
            run.step(instant, &self.links, bench);
            if instant >= bench.watermark && bench.scratch.matches(bench.graph).next().is_some() {
                self.announce(instant, bench);
            }
            bench.scratch.clear();
            steps += 1;
        }
        while let Some(&(oldest, _)) = self.announced.first().filter(|it| it.0.0 < bench.watermark)
        {
            self.announced.remove(&oldest);
        }

        let next_link = self.links.get(run.taken).map(|(_, link)| link.end);
        let next_timer = run
            .matcher
            .deadline()
            .filter(|_| run.matcher.waiting() > 0)
            .map(|timer| timer + INSTANT);
        let next = Time::earliest([next_link, next_timer]);
        self.idle_since = next.is_none().then_some(run.reached);
        if self.long.is_some() || steps.max(self.links.len()) > SHORT {
            self.keep(run, bench);
        } else {
            *bench.spare = run.matcher.into_spare();
        }
        next.or_else(|| bench.settling_time(self.idle_since?))
    }

    /// A short chain that lacks a part holds no match. Unless that part comes, it need be matched
    /// only to learn whether it is spent.
    fn can_wait_until(&self, bench: &Workbench<'_>) -> Option<Time> {
        let is_short = self.long.is_none() && self.links.len() <= SHORT;
        let lacks = |part: &NodeId| self.links.iter().all(|(leaf, _)| leaf != part);
        let later = self.links.front()?.1.end + bench.graph.rules[0].memory;
        (is_short && later > bench.now && bench.essential.iter().any(lacks)).then_some(later)
    }

    /// The run to go on with, or else the time until which the chain is resting.
    fn resume(&mut self, bench: &mut Workbench<'_>) -> Result<Run, Time> {
        let Some(long) = &mut self.long else {
            let matcher = bench.spare.take();
            return Ok(Run::new(
                matcher.unwrap_or_else(|| Matcher::new(bench.graph)),
            ));
        };
        if let Some(run) = long.run.take() {
            return Ok(run);
        }
        if bench.now < long.rests_until {
            return Err(long.rests_until);
        }
        let cost = long.base.matcher.waiting() + self.links.len();
        if cost > COSTLY {
            long.rests_until = bench.now + REST_PER_OCCURRENCE.times(cost as i64);
        }
        Ok(long.base.clone())
    }

    /// Keeps a long chain's run, and moves its settled links into its base.
    fn keep(&mut self, mut run: Run, bench: &mut Workbench<'_>) {
        let long = self.long.get_or_insert_with(|| {
            Box::new(Long {
                base: Run::new(Matcher::new(bench.graph)),
                run: None,
                rests_until: Time::MIN,
            })
        });
        while let Some(instant) =
            long.base
                .next_instant(&self.links, bench.watermark, bench.watermark)
        {
            long.base.step(instant, &self.links, bench);
            bench.scratch.clear();
        }
        let settled = std::mem::take(&mut long.base.taken);
        let settled_links = self.links.drain(..settled);
        self.links_weight -= settled_links.map(|(_, it)| it.weight()).sum::<usize>();
        run.taken -= settled;
        long.run = Some(run);
    }

    /// Makes records of the step's matches, less those that an earlier run has announced.
    fn announce(&mut self, instant: Time, bench: &mut Workbench<'_>) {
        let mut found: SmallMap<Id, u32> = SmallMap::default();
        for (rule, occurrence) in bench.scratch.matches(bench.graph) {
            if *bench.room == 0 {
                *bench.passed_over += 1;
                continue;
            }
            let events = occurrence.evidence.events.to_vec();
            let detection =
                bench.graph.rules[rule].detection(occurrence, events, Status::Provisional);
            let first = Id::of_detection(&detection, bench.content);
            let alike = found.get_or_insert_with(first, || 0);
            let ordinal = std::mem::replace(alike, *alike + 1);
            let announced = self.announced.get_or_insert_with((instant, first), || 0);
            if ordinal == *announced {
                *announced += 1;
                *bench.room = bench.room.saturating_sub(detection.weight());
                bench.records.push(Record {
                    id: first.nth(ordinal),
                    body: Body::Detection(detection),
                });
            }
        }
    }
}

impl Run {
    fn new(matcher: Matcher) -> Self {
        Self {
            matcher,
            taken: 0,
            reached: Time::MIN,
        }
    }

    fn save(&self) -> v2::ChainRun {
        v2::ChainRun {
            nodes: self.matcher.save().collect(),
            taken: self.taken,
            reached: Save::save(&self.reached),
        }
    }

    fn restore(graph: &Graph, stored: v2::ChainRun) -> Self {
        Self {
            matcher: Matcher::restore(graph, stored.nodes),
            taken: stored.taken,
            reached: stored.reached.load(),
        }
    }

    fn next_instant(
        &self,
        links: &VecDeque<(NodeId, Occurrence)>,
        links_before: Time,
        timers_before: Time,
    ) -> Option<Time> {
        let link = links
            .get(self.taken)
            .map(|(_, link)| link.end)
            .filter(|&time| time < links_before);
        Time::earliest([
            link,
            self.matcher.deadline().filter(|&time| time < timers_before),
        ])
    }

    /// Leaves the instant's matches in the bench's scratch.
    fn step(
        &mut self,
        instant: Time,
        links: &VecDeque<(NodeId, Occurrence)>,
        bench: &mut Workbench<'_>,
    ) {
        for (leaf, link) in links
            .range(self.taken..)
            .take_while(|(_, link)| link.end == instant)
        {
            bench.scratch.seed(*leaf, link.clone());
            self.taken += 1;
        }
        self.matcher
            .step(bench.graph, bench.scratch, instant, bench.outages);
        self.reached = instant;
    }
}

mirrors! {
    struct v2::ChainTimer => Timer { at, serial }
}
