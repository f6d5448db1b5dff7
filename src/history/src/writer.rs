//! Takes the queue into the database, on a thread of its own.

use std::time::Duration;

use rusqlite::Connection;
use tagwarden_format::{Item, Load, v2};
use tagwarden_model::{Body, Record, Time};
use tagwarden_site::Size;
use tagwarden_store::{self as store, Batch, Error};
use tagwarden_system::trouble::Kind;

use crate::census::Census;
use crate::database::{Extent, Location, Progress};
use crate::queue::Work;
use crate::records::Insertion;
use crate::stock::{Parents, Stock, set_clock};
use crate::{History, passages, prune};

/// How long batches gather when no query waits for them, and the pause after a failure.
const REST: Duration = Duration::from_secs(10);

const CORRECTIONS_AT_ONCE: usize = 20_000;

pub struct Writer {
    history: History,
    /// Absent while the file cannot be opened.
    database: Option<Database>,
    /// The last batch that an earlier run left in the store.
    inherited: Time,
}

struct Database {
    connection: Connection,
    parents: Parents,
    progress: Progress,
}

impl Writer {
    /// Only a history from a newer release stops the daemon. Any other failure is tried again.
    pub(crate) fn open(history: History) -> Result<Self, Error> {
        let database = match Database::open(&history.location) {
            Err(newer @ Error::Newer(_)) => return Err(newer),
            opened => opened.ok(),
        };
        let taken = database.as_ref().map_or(Time::MIN, |it| it.progress.stamp);
        Ok(Self {
            inherited: history.queue.resume(taken),
            history,
            database,
        })
    }

    /// Works until the queue is closed. What is left then waits in the store for the next start.
    pub fn run(mut self, now: impl Fn() -> Time) {
        while !self.history.queue.wait(REST) {
            self.work(now());
        }
        self.work(now());
    }

    /// Takes in all that has been released, and prunes. A failure becomes a warning.
    pub fn work(&mut self, now: Time) {
        let mut result = self.try_to_work(now);
        if let Err(Error::Damaged(cause)) = &result {
            result = self
                .start_afresh(cause)
                .and_then(|()| self.try_to_work(now));
        }
        let (failure, troubles) = (
            result.err().map(|it| it.to_string()),
            &self.history.troubles,
        );
        match &failure {
            Some(cause) => troubles.raise(Kind::History.trouble(
                "",
                format!("the history cannot be written: {cause}"),
                "make room in the state directory, or mend its disk; its records wait meanwhile",
            )),
            None => troubles.clear(Kind::History, "", "the history is being written again"),
        }
        self.history.queue.note_failure(failure);
    }

    fn try_to_work(&mut self, now: Time) -> Result<(), Error> {
        let History {
            queue,
            location,
            troubles,
            ..
        } = &self.history;
        let database = match &mut self.database {
            Some(database) => database,
            none => none.insert(Database::open(location)?),
        };
        loop {
            // Damage in the store is for the store to mend.
            let work = queue.next().map_err(|it| Error::Other(it.to_string()))?;
            match &work {
                Some(Work::Batches(batches)) => {
                    // If the file would not open at the start, the queue has gone back too far.
                    let done = database.progress.stamp.min(self.inherited);
                    database.change(|stock| {
                        let mut records = Insertion::default();
                        for batch in batches.iter().filter(|it| it.stamp > done) {
                            take_in(batch, &mut records, stock)?;
                        }
                        records.finish(stock.connection)
                    })?;
                    let bytes = batches.iter().map(|it| it.bytes.len() as u64).sum();
                    queue.note_taken(batches.last().map_or(Time::MIN, |it| it.stamp), bytes);
                }
                Some(Work::Census(census)) => {
                    database.agree_with(census, || queue.is_closed())?;
                    queue.note_taken(census.stamp, 0);
                }
                None => {}
            }
            let retention = queue.retention();
            let Size(max_size) = retention.max_size.unwrap_or(location.usual_size());
            let has_pruned = database.prune(now - retention.keep, max_size)?;
            let extent = Extent::of(&database.connection)?;
            queue.note_extent(extent);
            if queue.is_closed() {
                return Ok(());
            }
            if work.is_none() && !has_pruned {
                match extent.bytes > max_size {
                    true => troubles.raise(Kind::History.trouble(
                        "size",
                        format!(
                            "the present stock alone is larger than {}, so no record is kept",
                            Size(max_size)
                        ),
                        "raise `max_size` under [history]",
                    )),
                    false => troubles.clear(
                        Kind::History,
                        "size",
                        "the history has room for records again",
                    ),
                }
                return Ok(());
            }
        }
    }

    fn start_afresh(&mut self, cause: &str) -> Result<(), Error> {
        self.database = None;
        self.history.queue.ask_for_census();
        if let Location::File(path) = &*self.history.location {
            let kept = store::keep_aside(path)?;
            let _ = std::fs::remove_file(store::suffixed(path, "-shm"));
            let message = format!(
                "the history was damaged ({cause}) and is kept as {}; a new one starts from the present stock",
                kept.display()
            );
            (self.history.troubles).lose(1, |_| {
                Kind::Damage.trouble("history", &message, "check the disk")
            });
        }
        Ok(())
    }
}

impl Database {
    fn open(location: &Location) -> Result<Self, Error> {
        let connection = location.create()?;
        Ok(Self {
            parents: Parents::read(&connection)?,
            progress: Progress::read(&connection)?,
            connection,
        })
    }

    /// All of it is on disk afterwards, or none.
    fn change<T>(
        &mut self,
        change: impl FnOnce(&mut Stock<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (transaction, mut progress) = (self.connection.transaction()?, self.progress);
        let result = change(&mut Stock {
            connection: &transaction,
            parents: &self.parents,
            progress: &mut progress,
        })?;
        if progress != self.progress {
            progress.write(&transaction)?;
        }
        transaction.commit()?;
        self.progress = progress;
        Ok(result)
    }

    /// A census that is broken off is made good by that of the next start.
    fn agree_with(&mut self, census: &Census, is_stopping: impl Fn() -> bool) -> Result<(), Error> {
        let corrections = census.corrections(&self.connection)?;
        self.parents = Parents(census.parents.0.clone());
        self.change(|stock| {
            let progress = &mut *stock.progress;
            // An engine that has lost its state is behind the stock, though the clock has not gone back.
            if !(census.time..=census.now).contains(&progress.clock) && census.time > Time::MIN {
                set_clock(stock.connection, progress, census.time)?;
            }
            if progress.clock == Time::MIN {
                progress.clock = census.now;
            }
            progress.stamp = census.stamp;
            progress.stock_from.get_or_insert(progress.clock);
            Ok(stock.parents.write(stock.connection)?)
        })?;
        for some in corrections
            .chunks(CORRECTIONS_AT_ONCE)
            .take_while(|_| !is_stopping())
        {
            self.change(|stock| Ok(some.iter().try_for_each(|it| census.correct(it, stock))?))?;
        }
        Ok(())
    }

    /// Size is made good at once, so that a flood cannot outrun it. Age is given one step.
    fn prune(&mut self, before: Time, max_size: u64) -> Result<bool, Error> {
        self.change(
            |Stock {
                 connection,
                 progress,
                 ..
             }| {
                let mut has_pruned = false;
                while prune::step(connection, progress, before, max_size)? {
                    has_pruned = true;
                    if Extent::of(connection)?.bytes <= max_size {
                        break;
                    }
                }
                prune::shrink(connection, max_size)?;
                Ok(has_pruned)
            },
        )
    }
}

fn take_in(batch: &Batch, records: &mut Insertion, stock: &mut Stock<'_>) -> Result<(), Error> {
    let mut rest = &batch.bytes[..];
    while let bytes @ [_, ..] = rest {
        match Item::take_from(&mut rest).map_err(|it| Error::Other(it.to_string()))? {
            v2::HistoryEntry::Record { record, .. } => {
                let (record, number): (Record, _) = (record.load(), stock.progress.next_number);
                let bytes = &bytes[..bytes.len() - rest.len()];
                records.add(stock.connection, number, batch.stamp, bytes, &record.body)?;
                stock.progress.next_number += 1;
                if let Body::Event(event) = &record.body {
                    stock.follow(event)?;
                    passages::count(stock.connection, event)?;
                }
            }
            v2::HistoryEntry::Unpacked { time, tag } => {
                stock.progress.clock = stock.progress.clock.max(time.load());
                stock.change(&tag.0, time.load(), &|it| it.container = None)?;
            }
        }
    }
    stock.progress.stamp = batch.stamp;
    Ok(())
}
