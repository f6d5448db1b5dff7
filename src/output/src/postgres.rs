//! `postgres:` outputs: a row for each record, in one table that many sites can share.

use std::time::Duration;

use anyhow::Context;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tagwarden_model::Record;
use tagwarden_model::json::ToJson;
use tagwarden_site::Postgres;
use tagwarden_system::backoff::transfer_time;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{Encoder, Failure, Sink};

const TIMEOUT: Duration = Duration::from_secs(30);

const COLUMNS: &str = "
    id text NOT NULL,
    status text NOT NULL,
    site text NOT NULL,
    type text NOT NULL,
    time timestamptz,
    record jsonb NOT NULL,
    PRIMARY KEY (id, status)";

const ROWS: &str = "
    (id, status, site, type, time, record)
    SELECT record->>'id', coalesce(record->>'status', ''), $1::text, record->>'type',
        coalesce(record->>'time', record->>'end', record->>'until')::timestamptz, record
    FROM unnest($2::text[]::jsonb[]) AS record
    ON CONFLICT DO NOTHING";

pub struct PostgresSink {
    server: Postgres,
    encoder: Encoder,
    session: Option<Session>,
}

struct Session {
    client: Client,
    insert: Statement,
    _connection: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl PostgresSink {
    pub fn new(server: &Postgres, encoder: Encoder) -> anyhow::Result<Self> {
        settings(server)?;
        Ok(Self {
            server: server.clone(),
            encoder,
            session: None,
        })
    }

    async fn connect(&self) -> anyhow::Result<Session> {
        let (client, connection) = match settings(&self.server)? {
            (config, None) => {
                let (client, connection) = config.connect(NoTls).await?;
                (client, tokio::spawn(connection))
            }
            (config, Some(tls)) => {
                let (client, connection) = config.connect(MakeRustlsConnect::new(tls)).await?;
                (client, tokio::spawn(connection))
            }
        };
        let (_connection, table) = (AbortOnDropHandle::new(connection), &self.server.table);
        let statement = format!("INSERT INTO {table} {ROWS}");
        // The table is made only if it is missing, so that a user who may only insert will do.
        let insert = match client.prepare(&statement).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                let create = format!("CREATE TABLE IF NOT EXISTS {table} ({COLUMNS})");
                let created = client.batch_execute(&create).await;
                created.with_context(|| {
                    format!("there is no table {table}, and it cannot be created")
                })?;
                client.prepare(&statement).await?
            }
            prepared => prepared?,
        };
        Ok(Session {
            client,
            insert,
            _connection,
        })
    }

    async fn insert(&mut self, rows: &[String]) -> Result<(), Failure> {
        let session = match self.session.take().filter(|it| !it.client.is_closed()) {
            Some(session) => session,
            None => self.connect().await.map_err(Failure::retry)?,
        };
        let site = self.encoder.site();
        let inserted = (session.client)
            .execute(&session.insert, &[&site.name.as_str(), &rows])
            .await;
        let result = match inserted {
            Ok(_) => Ok(()),
            Err(error) => match error
                .as_db_error()
                .filter(|it| is_about_the_rows(it.code()))
            {
                Some(cause) => Err(Failure::Refused(format!(
                    "the database says: {}",
                    cause.message()
                ))),
                None => return Err(Failure::retry(error)),
            },
        };
        self.session = Some(session);
        result
    }
}

impl Sink for PostgresSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async {
            let rows = Vec::from_iter(records.iter().map(storable_json));
            let patience = TIMEOUT + transfer_time(rows.iter().map(String::len).sum());
            let inserted = timeout(patience, self.insert(&rows)).await;
            inserted
                .context("the database did not answer in time")
                .map_err(Failure::retry)?
        })
    }
}

/// Reads the password and the certificates.
fn settings(server: &Postgres) -> anyhow::Result<(Config, Option<rustls::ClientConfig>)> {
    let mut config: Config = server.url.parse()?;
    if let Some(password) = &server.password {
        config.password(password.reveal()?);
    }
    let tls = server
        .tls
        .as_ref()
        .map(tagwarden_broker::tls_config)
        .transpose()?;
    let mode = if tls.is_some() {
        SslMode::Require
    } else {
        SslMode::Disable
    };
    config.application_name("tagwarden").ssl_mode(mode);
    Ok((config, tls))
}

/// The classes of data exceptions, broken constraints, exceeded limits, and errors that a trigger
/// has raised.
fn is_about_the_rows(state: &SqlState) -> bool {
    ["22", "23", "54", "P0"]
        .iter()
        .any(|class| state.code().starts_with(class))
}

/// PostgreSQL has no place for the character NUL, so U+FFFD stands for it.
fn storable_json(record: &Record) -> String {
    fn without_nul(value: Value) -> Value {
        let mend = |text: String| text.replace('\0', "\u{FFFD}");
        match value {
            Value::String(text) => mend(text).into(),
            Value::Array(items) => items.into_iter().map(without_nul).collect(),
            Value::Object(members) => (members.into_iter())
                .map(|(name, it)| (mend(name), without_nul(it)))
                .collect(),
            other => other,
        }
    }

    let json = record.to_json();
    match json.contains("\\u0000").then(|| json.parse()) {
        Some(Ok(value)) => without_nul(value).to_string(),
        _ => json,
    }
}
