//! Connections to MQTT brokers and NATS servers, for outputs and sources alike. The client
//! libraries are used nowhere else.

pub mod mqtt;
pub mod nats;

use std::time::Duration;

use anyhow::Context;
use rustls::{ClientConfig, RootCertStore};
use tagwarden_model::Time;
use tagwarden_site::{Broker, BrokerTls, Protocol, Secret, Site};
use tagwarden_system::backoff::transfer_time;
use tagwarden_system::pem;
use xxhash_rust::xxh3::xxh3_64;

/// A broker that takes longer than this over any one step, beside the time for its bytes, is taken
/// to be gone.
const PATIENCE: Duration = Duration::from_secs(10);

/// A message from a broker.
pub struct Message {
    pub payload: bytes::Bytes,
    /// The same when the message is delivered again, if the broker can tell.
    pub id: Option<String>,
    /// When the broker stored it, if that was before the subscription was made.
    pub stored_earlier: Option<Time>,
}

pub enum PublishError {
    /// The broker will never take this message, or may not take one of these. Says by which limit.
    TooLarge(String),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for PublishError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Reads the secrets and certificates, so that a mistake stops a start or a reload.
pub fn verify(broker: &Broker) -> anyhow::Result<()> {
    let token = if let Protocol::Nats(nats) = &broker.protocol {
        &nats.token
    } else {
        &None
    };
    broker
        .password
        .iter()
        .chain(token)
        .try_for_each(|secret| secret.reveal().map(drop))?;
    broker
        .tls
        .iter()
        .try_for_each(|tls| tls_config(tls).map(drop))
}

/// What the broker knows this client by. It is the same after a restart, so that the broker
/// keeps what was sent meanwhile. `role` tells apart the clients of one URL.
pub fn client_name(broker: &Broker, site: &Site, role: &str) -> String {
    let made = || {
        let partition = site.partition().map(|partition| partition.number);
        let digest =
            xxh3_64(format!("{}\n{role}\n{}\n{partition:?}", site.name, broker.topic).as_bytes());
        format!("{}-{:08x}", plain_name(&site.name), digest as u32)
    };
    broker
        .client_id
        .as_ref()
        .map_or_else(made, ToString::to_string)
}

/// A user name, and a password that may be empty.
fn login(broker: &Broker) -> anyhow::Result<Option<(String, String)>> {
    let password = broker.password.as_ref().map(Secret::reveal).transpose()?;
    Ok(broker
        .username
        .clone()
        .map(|username| (username, password.unwrap_or_default())))
}

/// Reads the certificates.
pub fn tls_config(tls: &BrokerTls) -> anyhow::Result<ClientConfig> {
    let roots = match &tls.ca_file {
        Some(path) => pem::authorities(path)?,
        None => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots
        }
    };
    let builder = ClientConfig::builder_with_provider(tagwarden_system::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let Some((cert_file, key_file)) = &tls.identity else {
        return Ok(builder.with_no_client_auth());
    };
    let config =
        builder.with_client_auth_cert(pem::certificates(cert_file)?, pem::private_key(key_file)?);
    config.with_context(|| {
        format!(
            "cannot use {} with {}",
            key_file.display(),
            cert_file.display()
        )
    })
}

/// Text with only what every broker allows in a name.
fn plain_name(text: &str) -> String {
    text.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '-',
        "_",
    )
}

async fn in_time<T, E: Into<anyhow::Error>>(
    step: impl Future<Output = Result<T, E>>,
) -> anyhow::Result<T> {
    in_time_for(0, step).await
}

async fn in_time_for<T, E: Into<anyhow::Error>>(
    bytes: usize,
    step: impl Future<Output = Result<T, E>>,
) -> anyhow::Result<T> {
    tokio::time::timeout(PATIENCE + transfer_time(bytes), step)
        .await
        .ok()
        .context("the broker did not answer in time")?
        .map_err(Into::into)
}
