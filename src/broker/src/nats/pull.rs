//! Asks a consumer for messages. The client's own batches end at a fixed time, even while a large
//! message is still crossing a slow link.

use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::jetstream::{Context, Message};
use async_nats::{Client, StatusCode, Subscriber};
use futures_util::StreamExt;
use tagwarden_system::backoff::transfer_time;
use tokio::time::{Instant, timeout};

use crate::in_time;

/// The most messages that are unacknowledged at once.
pub const WINDOW: usize = 256;

/// Each pull is renewed this often, so that one lost with a server is soon replaced.
const PULL_TIME: Duration = Duration::from_secs(2);

/// A pull asks for about this much, if its messages are like the first.
const PULL_BYTES: usize = 16 << 20;

/// Waits a while for one message, then takes any others that are there already.
pub async fn pull(jetstream: &Context, consumer: &PullConsumer) -> anyhow::Result<Vec<Message>> {
    let began = Instant::now();
    let mut messages = request(jetstream, consumer, 1, false).await?;
    let is_ordered = consumer.cached_info().config.max_ack_pending == 1;
    // One that was slow to come is acknowledged first, or it would be delivered again.
    if let Some(first) = messages.first()
        && !is_ordered
        && began.elapsed() < PULL_TIME * 2
        && first.info().is_ok_and(|info| info.pending > 0)
    {
        let most = (PULL_BYTES / first.payload.len().max(1)).clamp(1, WINDOW - 1);
        messages.extend(request(jetstream, consumer, most, true).await?);
    }
    Ok(messages)
}

async fn request(
    jetstream: &Context,
    consumer: &PullConsumer,
    batch: usize,
    no_wait: bool,
) -> anyhow::Result<Vec<Message>> {
    let client = jetstream.client();
    let inbox = client.new_inbox();
    let mut answers = in_time(client.subscribe(inbox.clone())).await?;
    let config = BatchConfig {
        batch,
        expires: Some(PULL_TIME),
        no_wait,
        ..BatchConfig::default()
    };
    in_time(consumer.request_batch(config, inbox.into())).await?;
    let mut messages = Vec::new();
    while messages.len() < batch {
        match next_answer(&client, &mut answers)
            .await
            .map(|it| (it.status, it))
        {
            Some((None, message)) => messages.push(Message {
                message,
                context: jetstream.clone(),
            }),
            Some((Some(StatusCode::NOT_FOUND | StatusCode::TIMEOUT), _)) => break,
            // This tells a lost pull from a deleted consumer and a lost connection.
            _ => {
                in_time(consumer.get_info()).await?;
                break;
            }
        }
    }
    Ok(messages)
}

/// Waits while bytes keep coming, for as long as the largest message may take.
async fn next_answer(client: &Client, answers: &mut Subscriber) -> Option<async_nats::Message> {
    const SILENCE: Duration = Duration::from_secs(7);
    /// Pings and the ends of other pulls come to less.
    const NOISE: u64 = 4000;

    let received = || client.statistics().in_bytes.load(Ordering::Relaxed);
    let deadline = Instant::now() + transfer_time(client.server_info().max_payload);
    loop {
        let before = received();
        match timeout(SILENCE, answers.next()).await {
            Ok(answer) => return answer,
            Err(_) if received() > before + NOISE && Instant::now() < deadline => {}
            Err(_) => return None,
        }
    }
}
