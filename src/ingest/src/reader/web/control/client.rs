//! Requests to a reader's web server, with failures in words for the operator.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tagwarden_site::{Dial, HexId, Login};
use tagwarden_system::tls::http_client;
use tokio::time::timeout;

use crate::reader::llrp::tls;
use crate::reader::lock;
use crate::vendor::excerpt;

const PATIENCE: Duration = Duration::from_secs(10);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// No answer but the stream comes near this.
const LONGEST_ANSWER: usize = 1 << 20;

/// The link may only have stalled, so this is no reason to give up a stream.
#[derive(Debug, thiserror::Error)]
#[error("{0} does not answer; check the address, and the reader's power and network")]
pub struct NoAnswer(String);

pub struct Client {
    http: reqwest::Client,
    to: Dial,
    login: Login,
    /// Where a password is exchanged for a token. Without it, each request has the password.
    token_path: Option<&'static str>,
    token: Mutex<Option<String>>,
    /// Of the certificate that the reader last presented.
    fingerprint: Mutex<Option<HexId>>,
}

impl Client {
    pub fn new(to: &Dial, login: &Login, token_path: Option<&'static str>) -> anyhow::Result<Self> {
        let builder = http_client().connect_timeout(CONNECT_PATIENCE);
        let builder = match &to.tls {
            Some(tls) => {
                let config = rustls::ClientConfig::clone(tls::connector(tls)?.config());
                builder.tls_backend_preconfigured(config).tls_info(true)
            }
            None => builder.tls_certs_only([]),
        };
        Ok(Self {
            http: builder.build()?,
            to: to.clone(),
            login: login.clone(),
            token_path,
            token: Mutex::default(),
            fingerprint: Mutex::default(),
        })
    }

    pub fn fingerprint(&self) -> Option<HexId> {
        lock(&self.fingerprint).clone()
    }

    /// The answer's JSON, or `null` if it has none.
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Value> {
        self.content(self.open(method, path, body).await?).await
    }

    /// `None` if the reader refuses, as some firmware does for what the daemon can do without.
    pub async fn try_to(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Option<Value>> {
        let response = self.send_signed(method, path, body).await?;
        let is_done = response.status().is_success();
        Ok(Some(self.content(response).await?).filter(|_| is_done))
    }

    /// Returns at the head of a successful answer.
    pub async fn open(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Response> {
        let response = self.send_signed(method.clone(), path, body).await?;
        self.accept(response, &format!("{method} {path}")).await
    }

    async fn accept(&self, response: Response, request: &str) -> anyhow::Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let answer = self.content(response).await?;
        let advice = match answer["message"].as_str() {
            _ if status == StatusCode::NOT_FOUND => {
                "check `protocol`, and that the reader's interface is not set to LLRP".into()
            }
            _ if status.is_redirection() => "it may take only HTTPS, which needs `tls`".into(),
            message => excerpt(message.unwrap_or("it gives no reason"), 200),
        };
        bail!("the reader answers {request} with {status}: {advice}")
    }

    /// A token runs out, and a reboot ends it too.
    async fn send_signed(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<Response> {
        let Some(token_path) = self.token_path else {
            return self.send(method, path, body, None).await;
        };
        let token = lock(&self.token).clone();
        if let Some(token) = token {
            let response = self.send(method.clone(), path, body.clone(), Some(token));
            let response = response.await?;
            if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
                return Ok(response);
            }
        }
        let response = self.send(Method::GET, token_path, None, None).await?;
        let answer = self
            .content(self.accept(response, token_path).await?)
            .await?;
        // Some firmware puts "JWT Token: " before it.
        let token = (answer["message"].as_str().or(answer["token"].as_str()))
            .and_then(|it| it.split_whitespace().next_back())
            .with_context(|| format!("the answer to {token_path} holds no token"))?;
        *lock(&self.token) = Some(token.into());
        self.send(method, path, body, Some(token.into())).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
        token: Option<String>,
    ) -> anyhow::Result<Response> {
        let (Login { username, password }, to) = (&self.login, &self.to);
        let scheme = if to.tls.is_some() { "https" } else { "http" };
        let mut request = self.http.request(method, format!("{scheme}://{to}{path}"));
        request = match (&token, password) {
            (Some(token), _) => request.bearer_auth(token),
            (None, Some(password)) => request.basic_auth(username, Some(password.reveal()?)),
            (None, None) => request,
        };
        if let Some(body) = body {
            request = (request.header("content-type", "application/json")).body(body.to_string());
        }
        let response = self.patiently(request.send()).await?;
        let info = response.extensions().get::<reqwest::tls::TlsInfo>();
        let certificate = info.and_then(reqwest::tls::TlsInfo::peer_certificate);
        *lock(&self.fingerprint) = certificate.map(|it| tls::fingerprint(&it.into()));
        match (response.status(), token, password) {
            (StatusCode::UNAUTHORIZED, None, None) => {
                bail!("the reader wants a password; give `password_file`")
            }
            (StatusCode::UNAUTHORIZED, None, _) => {
                bail!("the reader refuses the password of `{username}`")
            }
            _ => Ok(response),
        }
    }

    async fn content(&self, mut response: Response) -> anyhow::Result<Value> {
        let mut bytes = Vec::new();
        let receive = async {
            while bytes.len() < LONGEST_ANSWER
                && let Some(chunk) = response.chunk().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        self.patiently(receive).await?;
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    async fn patiently<T>(
        &self,
        work: impl Future<Output = reqwest::Result<T>>,
    ) -> anyhow::Result<T> {
        let to = &self.to;
        let error = match timeout(PATIENCE, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if !error.is_timeout() => anyhow::Error::from(error),
            _ => return Err(NoAnswer(to.to_string()).into()),
        };
        let cause = error.root_cause();
        Err(match to.tls {
            Some(_) => anyhow!("no answer from https://{to}: {cause}"),
            None => anyhow!(
                "no answer from http://{to}: {cause}; a reader that takes only HTTPS needs `tls`"
            ),
        })
    }
}
