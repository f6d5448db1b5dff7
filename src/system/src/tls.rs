//! The cryptography behind every TLS connection, and the HTTP client that is built on it.

use std::sync::Arc;

use reqwest::{Client, ClientBuilder, redirect};
use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "the provider that it suggests needs cmake")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A client that talks only to the host that it is given. A proxy or a redirect would lead to one
/// that no allow-list was asked about, and a redirected POST is a GET, which acknowledges nothing.
pub fn http_client() -> ClientBuilder {
    // An error only means that it has been installed already.
    let _ = Arc::unwrap_or_clone(provider()).install_default();
    Client::builder()
        .user_agent(concat!("tagwarden/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy()
}
