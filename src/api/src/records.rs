//! `GET /records`: records as they are made. It is for watching, and promises no delivery.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;

use ahash::HashSet;
use axum::body::Body as HttpBody;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tagwarden_daemon::Subscription;
use tagwarden_history::Stored;
use tagwarden_model::json::ToJson;
use tagwarden_model::{Body, Id, Record, Status};
use tagwarden_monitor::with_earlier;
use tagwarden_output::Plain;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::access::Caller;
use super::filter::Filter;
use super::inspect::{Format, TEXT};
use super::lists::history::Records;
use super::lists::request::{Cursor, Parameters};
use super::{Context, Failure};

/// Records as they are made, until either side closes.
///
/// For watching only: outputs are what promise delivery.
#[utoipa::path(get, path = "/records", operation_id = "followRecords", params(Filter),
    responses((status = OK,
        description = "One Record a line. A Failure stands where a slow client missed some.",
        content((String = "application/x-ndjson"), (String = "text/plain")))))]
pub async fn follow(
    State(context): State<Context>,
    caller: Caller,
    Parameters(parameters): Parameters,
) -> Result<Response, Failure> {
    let filter = Filter::new(&parameters, &context.daemon.site()).map_err(Failure::bad_request)?;
    let kind = match filter.format {
        Format::Json => "application/x-ndjson",
        Format::Text => TEXT,
    };
    let mut follower = RecordStream {
        records: context.daemon.subscribe(),
        reads: filter
            .wants_reads()
            .then(|| context.monitor.subscribe_to_reads()),
        filter: Arc::new(filter),
        sent_as_recent: HashSet::default(),
        context,
    };
    let recent = follower.recent(parameters).await;
    let live = stream::unfold(follower, async |mut follower| {
        Some((follower.next().await?, follower))
    });
    let live = live.take_until(caller.revoked.cancelled_owned());
    let lines = stream::iter([recent]).chain(live).map(Ok::<_, Infallible>);
    Ok(([(CONTENT_TYPE, kind)], HttpBody::from_stream(lines)).into_response())
}

struct RecordStream {
    context: Context,
    filter: Arc<Filter>,
    records: Subscription,
    reads: Option<Receiver<Arc<[Record]>>>,
    /// The earlier records and the live records overlap.
    sent_as_recent: HashSet<(Id, Option<Status>)>,
}

impl RecordStream {
    /// The records to begin with. While the history cannot be read, they are only of this run.
    async fn recent(&mut self, parameters: Vec<(String, String)>) -> Vec<u8> {
        let (filter, site) = (Arc::clone(&self.filter), self.context.daemon.site());
        let stored = match filter.recent {
            0 => Vec::new(),
            _ => self.stored(parameters).await.unwrap_or_default(),
        };
        let search = self.context.monitor.search(move |recent| {
            let found = recent.records(filter.recent, |record| filter.admits(record, &site));
            with_earlier(found, &stored, filter.recent)
        });
        let records = search.await;
        let lines = self.lines(records.iter());
        self.sent_as_recent = records.iter().map(Record::identity).collect();
        lines
    }

    /// Newest first. Reads and reports are only ever followed.
    async fn stored(&self, mut parameters: Vec<(String, String)>) -> Result<Vec<Stored>, Failure> {
        parameters.retain(|(name, _)| name != "recent" && name != "format");
        parameters.push(("order".into(), "newest".into()));
        let cursor = Cursor::new("records", parameters, None).map_err(Failure::bad_request)?;
        let search = Records::new(cursor, &self.context).await?.search;
        let (filter, site) = (Arc::clone(&self.filter), self.context.daemon.site());
        let page = self.context.daemon.history().read_on(move |history| {
            history.records(&search, None, filter.recent, |Stored { record, .. }| {
                !matches!(record.body, Body::Read { .. } | Body::Report(_))
                    && filter.admits(record, &site)
            })
        });
        Ok(page.await?.items)
    }

    /// The next lines, or nothing once the daemon stops.
    async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let reads = async { Some(self.reads.as_mut()?.recv().await) };
            let lines = tokio::select! {
                biased;
                live = self.records.next() => {
                    let live = live?;
                    // Reads come the other way, whether or not an output has them made too.
                    let made = live.records.iter().filter(|it| !matches!(it.body, Body::Read { .. }));
                    [gap(live.missed, "records"), self.lines(made)].concat()
                }
                () = self.context.closing.cancelled() => return None,
                Some(report) = reads => match report {
                    Ok(reads) => self.lines(reads.iter()),
                    Err(RecvError::Lagged(missed)) => gap(missed, "reports of reads"),
                    Err(RecvError::Closed) => return None,
                },
            };
            if !lines.is_empty() {
                return Some(lines);
            }
        }
    }

    fn lines<'a>(&self, records: impl Iterator<Item = &'a Record>) -> Vec<u8> {
        let (site, mut lines) = (&*self.context.daemon.site(), Vec::new());
        for record in records {
            if !self.filter.admits(record, site) || self.sent_as_recent.contains(&record.identity())
            {
                continue;
            }
            match self.filter.format {
                Format::Json => record.write_json(&mut lines),
                Format::Text => drop(write!(lines, "{}", Plain { record, site })),
            }
            lines.push(b'\n');
        }
        lines
    }
}

/// The line that stands where something was missed, whatever the format.
fn gap(missed: u64, what: &str) -> Vec<u8> {
    match missed {
        0 => Vec::new(),
        _ => format!("{{\"error\":\"{missed} {what} came too fast and were skipped\"}}\n").into(),
    }
}
