//! The routes that answer with a list: a page of JSON, or all of it as CSV or a table.

pub mod history;
pub mod loads;
pub mod request;
pub mod stock;
mod times;

use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwarden_history::Page;
use tagwarden_model::Time;
use tagwarden_model::json::{Object, array, object};
use tagwarden_monitor::Table;
use tagwarden_output::spreadsheet;

use self::request::{Cursor, Form, Request};
use super::access::Caller;
use super::inspect::{JSON, TEXT};
use super::{Context, Failure};

/// A whole list is fetched this much at a time, so memory stays flat.
const STREAMED_AT_ONCE: usize = 2000;

trait List: Send + Sync + 'static {
    const NAME: &str;

    type Item: Send;
    type Position: Serialize + DeserializeOwned + Send;

    fn page(
        self: &Arc<Self>,
        context: &Context,
        from: Option<Self::Position>,
        limit: usize,
    ) -> impl Future<Output = Result<Page<Self::Item, Self::Position>, Failure>> + Send;

    fn write_json(&self, item: &Self::Item, out: &mut Vec<u8>);

    /// Adds what a page has beside its `items` and `next`.
    fn add_to_page(&self, _items: &[Self::Item], _page: &mut Object<'_>) {}

    fn csv_heading(&self) -> Vec<u8>;

    fn csv_rows(&self, items: &[Self::Item]) -> Vec<u8>;

    fn table(&self, items: &[Self::Item]) -> Table;

    /// What stands in place of a table with no rows.
    fn when_empty(&self) -> String;
}

async fn answer<L: List>(
    list: L,
    request: Request,
    context: Context,
    caller: Caller,
) -> Result<Response, Failure> {
    let (
        list,
        Request {
            cursor,
            form,
            limit,
        },
    ) = (Arc::new(list), request);
    let from = cursor.position().map_err(Failure::bad_request)?;
    let mut pages = Pages {
        list,
        context,
        cursor,
        form,
        left: limit,
        next: Some(from),
        has_rows: false,
    };
    // A mistake that only the first page shows is still refused with a status.
    let first = pages.next().await.transpose()?.unwrap_or_default();
    let attachment = format!("attachment; filename=\"{}.csv\"", L::NAME);
    let (headers, first) = match form {
        Form::Json => return Ok(([(CONTENT_TYPE, JSON)], first).into_response()),
        Form::Text => (vec![(CONTENT_TYPE, TEXT)], first),
        Form::Csv => (
            vec![
                (CONTENT_TYPE, spreadsheet::MEDIA_TYPE),
                (CONTENT_DISPOSITION, &attachment),
            ],
            [pages.list.csv_heading(), first].concat(),
        ),
    };
    // An error breaks the connection off, so that no client takes a part for the whole.
    let rest = stream::unfold((pages, caller), async |(mut pages, caller)| {
        let is_allowed = !caller.revoked.is_cancelled() && !pages.context.closing.is_cancelled();
        let part = pages.next().await?.map_err(|it| it.message);
        Some((
            part.and_then(|it| is_allowed.then_some(it).ok_or("cut off".into())),
            (pages, caller),
        ))
    });
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(rest));
    Ok((axum::response::AppendHeaders(headers), body).into_response())
}

struct Pages<L: List> {
    list: Arc<L>,
    context: Context,
    cursor: Cursor,
    form: Form,
    /// How many more items are wanted, unless it is all.
    left: Option<usize>,
    /// `None` after the last page.
    next: Option<Option<L::Position>>,
    has_rows: bool,
}

impl<L: List> Pages<L> {
    async fn next(&mut self) -> Option<Result<Vec<u8>, Failure>> {
        let from = self.next.take()?;
        Some(self.fetch(from).await)
    }

    async fn fetch(&mut self, from: Option<L::Position>) -> Result<Vec<u8>, Failure> {
        let limit = self.left.unwrap_or(STREAMED_AT_ONCE);
        let Page { items, next } = self.list.page(&self.context, from, limit).await?;
        let cursor = next.as_ref().map(|it| self.cursor.at(it));
        self.left = self.left.map(|left| left.saturating_sub(items.len()));
        self.next = next.filter(|_| self.left != Some(0)).map(Some);
        let (list, form, is_first, is_last) = (
            Arc::clone(&self.list),
            self.form,
            !self.has_rows,
            self.next.is_none(),
        );
        self.has_rows |= !items.is_empty();
        let write = move || match form {
            Form::Json => json_page(&*list, &items, cursor),
            Form::Csv => list.csv_rows(&items),
            Form::Text if items.is_empty() && is_first && is_last => {
                (list.when_empty() + "\n").into()
            }
            Form::Text => list.table(&items).lines(is_first).into(),
        };
        tokio::task::spawn_blocking(write)
            .await
            .map_err(Failure::unavailable)
    }
}

fn json_page<L: List>(list: &L, items: &[L::Item], next: Option<String>) -> Vec<u8> {
    let mut out = Vec::new();
    object(&mut out, |page| {
        page.field(
            "items",
            &array(items, |item, out| list.write_json(item, out)),
        )
        .optional("next", next);
        list.add_to_page(items, page);
    });
    out.push(b'\n');
    out
}

/// The filters `from` and `to`.
#[derive(Default)]
struct Period {
    from: Option<Time>,
    to: Option<Time>,
}

impl Period {
    fn set(&mut self, name: &str, time: Time) -> Result<(), String> {
        request::set_once(
            if name == "from" {
                &mut self.from
            } else {
                &mut self.to
            },
            time,
        )?;
        match self.range() {
            Range { start, end } if start > end => {
                Err(format!("the period from {start} to {end} runs backwards"))
            }
            _ => Ok(()),
        }
    }

    fn range(&self) -> Range<Time> {
        self.from.unwrap_or(Time::MIN)..self.to.unwrap_or(Time::MAX)
    }
}
