//! Who may use the TCP listener.
//!
//! A page in the operator's browser can send requests to loopback. `Origin` and `Sec-Fetch-Site`
//! give such a request away, and `Host` does when the page's own name was made to resolve here.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;
use tagwarden_site::{Api, Secret, ServerIdentity};
use tagwarden_system::pem;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Failure;

/// The secrets that `[api]` names, as they were when last read.
#[derive(Clone)]
pub struct Access {
    /// Digests are compared, so that not even the token's length shows in the time taken.
    token: Option<Digest>,
    pub tls: Option<TlsAcceptor>,
    /// Is cancelled when the token is replaced, and ends the streams that it opened.
    pub revoked: CancellationToken,
}

impl Access {
    pub fn load(api: &Api) -> anyhow::Result<Self> {
        Ok(Self {
            token: api.token.as_ref().map(read_token).transpose()?,
            tls: api.tls.as_ref().map(read_identity).transpose()?,
            revoked: CancellationToken::new(),
        })
    }

    pub fn renew(&mut self, renewed: Self) {
        let old = std::mem::replace(self, renewed);
        if old.token.as_ref().map(Digest::as_ref) == self.token.as_ref().map(Digest::as_ref) {
            self.revoked = old.revoked;
        } else {
            old.revoked.cancel();
        }
    }

    /// An `open` route tells nothing about the site, so it needs no token, and any page may link
    /// to it.
    pub fn check(&self, headers: &HeaderMap, open: bool) -> Result<(), Failure> {
        let forbidden = |message| Err(Failure::new(StatusCode::FORBIDDEN, message));
        let host = headers.get(HOST).map(|host| host.to_str().unwrap_or(""));
        if self.token.is_none() && !host.is_none_or(names_loopback) {
            return forbidden(
                "the Host header is not a loopback address; other names need api.token_file",
            );
        }
        if open {
            return Ok(());
        }
        if comes_from_another_site(headers, host) {
            return forbidden("requests from other web pages are refused");
        }
        let Some(token) = &self.token else {
            return Ok(());
        };
        let offered = offered_token(headers).map(|offered| digest(&SHA256, &offered));
        let problem = match offered {
            Some(offered) if offered.as_ref().ct_eq(token.as_ref()).into() => return Ok(()),
            Some(_) => "the token is wrong",
            None => "send the token in a header: Authorization: Bearer TOKEN",
        };
        Err(Failure::new(StatusCode::UNAUTHORIZED, problem))
    }
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

fn comes_from_another_site(headers: &HeaderMap, host: Option<&str>) -> bool {
    let is_ours = |origin: &str| {
        let authority = origin.split_once("://").map(|(_, authority)| authority);
        matches!(authority.zip(host), Some((ours, theirs)) if ours.eq_ignore_ascii_case(theirs))
    };
    // Browsers send no Origin with an image or a link, but do say who asked for it.
    let asked_by = headers.get("sec-fetch-site");
    let origin = headers.get(ORIGIN);
    asked_by.is_some_and(|site| site != "same-origin" && site != "none")
        || origin.is_some_and(|origin| !origin.to_str().is_ok_and(is_ours))
}

/// A bearer token, or the password of Basic authentication, which is all that old clients have.
fn offered_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            Some(pair.splitn(2, |&byte| byte == b':').nth(1)?.into())
        }
        _ => None,
    }
}

fn read_token(secret: &Secret) -> anyhow::Result<Digest> {
    let token = secret.reveal().context("cannot use the token of [api]")?;
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the token of [api] must be one word of ASCII, such as `openssl rand -hex 32` prints"
    );
    Ok(digest(&SHA256, token.as_bytes()))
}

fn read_identity(identity: &ServerIdentity) -> anyhow::Result<TlsAcceptor> {
    let (cert_file, key_file) = (identity.cert_file.display(), identity.key_file.display());
    let chain = pem::certificates(&identity.cert_file).context("cannot use api.cert_file")?;
    let key = pem::private_key(&identity.key_file).context("cannot use api.key_file")?;
    let config = rustls::ServerConfig::builder_with_provider(tagwarden_system::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .with_context(|| format!("{cert_file} is not a PEM certificate for the key {key_file}"))?;
    Ok(Arc::new(config).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(token: Option<&str>, headers: &[(&'static str, &str)]) -> u16 {
        let access = Access {
            token: token.map(|token| digest(&SHA256, token.as_bytes())),
            tls: None,
            revoked: CancellationToken::new(),
        };
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        let refusal = access.check(&map, false).err();
        refusal.map_or(200, |failure| failure.status.as_u16())
    }

    #[test]
    fn without_a_token_only_loopback_names_are_served() {
        for host in ["127.0.0.1:8084", "LOCALHOST", "[::1]:80"] {
            assert_eq!(status(None, &[("host", host)]), 200, "{host}");
        }
        for host in ["site.example", "127.0.0.1.example", "0.0.0.0:8084", ""] {
            assert_eq!(status(None, &[("host", host)]), 403, "{host}");
        }
    }

    #[test]
    fn other_pages_are_refused() {
        for (header, expected) in [
            (("origin", "http://localhost:8084"), 200),
            (("origin", "http://localhost:3000"), 403),
            (("origin", "null"), 403),
            (("sec-fetch-site", "same-origin"), 200),
            (("sec-fetch-site", "same-site"), 403),
            (("sec-fetch-site", "cross-site"), 403),
        ] {
            let headers = [("host", "localhost:8084"), header];
            assert_eq!(status(None, &headers), expected, "{header:?}");
        }
    }

    #[test]
    fn the_token_is_a_bearer_or_a_password() {
        let basic = format!("Basic {}", BASE64_STANDARD.encode("anyone:se:same"));
        for (offered, expected) in [
            ("Bearer se:same", 200),
            (basic.as_str(), 200),
            ("Bearer se:sam", 401),
            ("Bearer ", 401),
            ("se:same", 401),
        ] {
            let headers = [("host", "box.example"), ("authorization", offered)];
            assert_eq!(status(Some("se:same"), &headers), expected, "{offered}");
        }
    }
}
