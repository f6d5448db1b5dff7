//! Who may use the TCP listener.
//!
//! A page in the operator's browser can send requests to loopback. `Origin` and `Sec-Fetch-Site`
//! give such a request away, and `Host` does when the page's own name was made to resolve here.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;
use tagwarden_model::Name;
use tagwarden_site::{Api, Role, Secret, ServerIdentity};
use tagwarden_system::pem;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Failure;

/// The secrets that `[api]` names, as they were when last read.
#[derive(Clone)]
pub struct Access {
    /// With none, everyone on this machine may do everything.
    keys: Vec<Key>,
    anyone: Caller,
    pub tls: Option<TlsAcceptor>,
}

#[derive(Clone)]
struct Key {
    /// Digests are compared, so that not even the token's length shows in the time taken.
    digest: Digest,
    caller: Caller,
}

/// Who has sent a request. By default, someone who needed no key.
#[derive(Clone)]
pub struct Caller {
    /// Of an `[[api.key]]`.
    pub key: Option<Name>,
    pub role: Role,
    /// Is cancelled when the token is withdrawn, and ends the streams that it opened.
    pub revoked: CancellationToken,
}

impl Default for Caller {
    fn default() -> Self {
        Self::new(None, Role::Admin)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(parts.extensions.get().cloned().unwrap_or_default())
    }
}

impl Caller {
    fn new(key: Option<Name>, role: Role) -> Self {
        let revoked = CancellationToken::new();
        Self { key, role, revoked }
    }

    /// The error says what is lacking.
    pub fn require(&self, needed: Role) -> Result<(), String> {
        let (key, role) = (self.key.as_deref().unwrap_or_default(), self.role);
        match role >= needed {
            true => Ok(()),
            false => Err(format!(
                "the key `{key}` has the role `{role}`, and this needs `{needed}`"
            )),
        }
    }

    fn described(&self) -> String {
        (self.key.as_ref()).map_or("the token of [api]".into(), |name| {
            format!("the key `{name}`")
        })
    }
}

/// The least role for a request. A SOAP request names its operation in its body, so it is judged
/// again once that has been read.
pub fn role_for(method: &Method, path: &str) -> Role {
    match Vec::from_iter(path.split('/').skip(1))[..] {
        _ if method.is_safe() => Role::Read,
        ["services", _] | ["ale", "immediate"] | ["ale", "specs", _, "poll"] => Role::Read,
        ["tags", _, "read"] => Role::Read,
        ["events"] | ["readers", _] | ["loads"] | ["ale", "triggers", _] => Role::Post,
        _ => Role::Admin,
    }
}

impl Access {
    pub fn load(api: &Api) -> anyhow::Result<Self> {
        let named =
            (api.keys.iter()).map(|it| (&it.token, Caller::new(Some(it.name.clone()), it.role)));
        let mut keys: Vec<Key> = Vec::new();
        for (secret, caller) in api
            .token
            .iter()
            .map(|it| (it, Caller::default()))
            .chain(named)
        {
            let digest = read_token(secret, &caller.described())?;
            if let Some(twin) = keys.iter().find(|it| it.digest.as_ref() == digest.as_ref()) {
                bail!(
                    "{} is the same as {}; give each its own",
                    caller.described(),
                    twin.caller.described()
                );
            }
            keys.push(Key { digest, caller });
        }
        Ok(Self {
            keys,
            anyone: Caller::default(),
            tls: api.tls.as_ref().map(read_identity).transpose()?,
        })
    }

    /// The streams of a token that is still there go on, since every role may read.
    pub fn renew(&mut self, renewed: Self) {
        let old = std::mem::replace(self, renewed);
        match self.keys.is_empty() {
            true => self.anyone = old.anyone,
            false => old.anyone.revoked.cancel(),
        }
        for Key { digest, caller } in old.keys {
            match (self.keys.iter_mut()).find(|it| it.digest.as_ref() == digest.as_ref()) {
                Some(kept) => kept.caller.revoked = caller.revoked,
                None => caller.revoked.cancel(),
            }
        }
    }

    /// A route that needs no role tells nothing about the site, so any page may link to it.
    pub fn check(&self, headers: &HeaderMap, needed: Option<Role>) -> Result<Caller, Failure> {
        let forbidden = |message: &str| Err(Failure::new(StatusCode::FORBIDDEN, message));
        let host = headers.get(HOST).map(|host| host.to_str().unwrap_or(""));
        if self.keys.is_empty() && !host.is_none_or(names_loopback) {
            return forbidden(
                "the Host header is not a loopback address; other names need api.token_file",
            );
        }
        let Some(needed) = needed else {
            return Ok(Caller::new(None, Role::Read));
        };
        if comes_from_another_site(headers, host) {
            return forbidden("requests from other web pages are refused");
        }
        if self.keys.is_empty() {
            return Ok(self.anyone.clone());
        }
        let unauthorized = |message: &str| Failure::new(StatusCode::UNAUTHORIZED, message);
        let offered = offered_token(headers).ok_or_else(|| {
            unauthorized("send the token in a header: Authorization: Bearer TOKEN")
        })?;
        let offered = digest(&SHA256, &offered);
        let key = (self.keys.iter())
            .find(|key| offered.as_ref().ct_eq(key.digest.as_ref()).into())
            .ok_or_else(|| unauthorized("the token is wrong"))?;
        match key.caller.require(needed) {
            Ok(()) => Ok(key.caller.clone()),
            Err(lack) => forbidden(&lack),
        }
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

fn read_token(secret: &Secret, whose: &str) -> anyhow::Result<Digest> {
    let token = secret
        .reveal()
        .with_context(|| format!("cannot use {whose}"))?;
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{whose} must be one word of ASCII, such as `openssl rand -hex 32` prints"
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
            keys: Vec::from_iter(token.map(|token| Key {
                digest: digest(&SHA256, token.as_bytes()),
                caller: Caller::default(),
            })),
            anyone: Caller::default(),
            tls: None,
        };
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        let refusal = access.check(&map, Some(Role::Read)).err();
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
