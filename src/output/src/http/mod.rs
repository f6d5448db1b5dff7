//! `http:` and `https:` outputs: a POST for each batch, acknowledged only by a 2xx answer.

pub mod answer;
mod capture_job;

use anyhow::Context;
use futures_util::future::BoxFuture;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Certificate, Client, Identity, Method, RequestBuilder};
use tagwarden_model::Record;
use tagwarden_site::{Format, HttpDestination};
use tagwarden_system::{pem, tls};
use url::Url;

use super::{Encoder, Failure, Sink};

pub struct HttpSink {
    destination: HttpDestination,
    client: Client,
    encoder: Encoder,
}

impl HttpSink {
    pub fn new(destination: &HttpDestination, encoder: Encoder) -> anyhow::Result<Self> {
        let sink = Self {
            destination: destination.clone(),
            client: client(destination)?,
            encoder,
        };
        // A secret that cannot be read is found now, rather than by the first record.
        drop(sink.request(Method::POST, destination.url.clone())?);
        Ok(sink)
    }

    fn request(&self, method: Method, url: Url) -> anyhow::Result<RequestBuilder> {
        let to = &self.destination;
        let mut request = self.client.request(method.clone(), url);
        if method == Method::POST {
            request = request.header(CONTENT_TYPE, self.encoder.content_type());
        }
        request = request.headers(to.headers.clone());
        if let Some(username) = &to.username {
            let password = to.password.as_ref().map(|secret| secret.reveal());
            request = request.basic_auth(username, password.transpose()?);
        }
        Ok(match (&to.token, &to.token_header) {
            (None, _) => request,
            (Some(token), None) => request.bearer_auth(token.reveal()?),
            (Some(token), Some(header)) => {
                let mut value = HeaderValue::try_from(token.reveal()?)?;
                value.set_sensitive(true);
                request.header(header, value)
            }
        })
    }

    async fn post(&self, body: Vec<u8>) -> Result<(), Failure> {
        if body.is_empty() {
            return Ok(());
        }
        let to = &self.destination;
        let request = self
            .request(Method::POST, to.url.clone())
            .map_err(Failure::retry)?;
        let response = answer::post(request, body, to.timeout.into()).await?;
        let is_a_job = to.follow_jobs && self.encoder.format() == Format::Epcis;
        let job = capture_job::location(&response, &to.url).filter(|_| is_a_job);
        answer::short_body(response).await;
        match job {
            Some(job) => {
                capture_job::follow(|| self.request(Method::GET, job.clone()), to.timeout.into())
                    .await
            }
            None => Ok(()),
        }
    }
}

impl Sink for HttpSink {
    fn send<'a>(&'a mut self, records: &'a [Record]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.post(self.encoder.encode(records)))
    }
}

fn client(destination: &HttpDestination) -> anyhow::Result<Client> {
    let mut builder = tls::http_client().timeout(destination.timeout.into());
    if let Some(path) = &destination.ca_file {
        let authorities = pem::certificates(path)?;
        let authorities = authorities.iter().map(|der| Certificate::from_der(der));
        builder = builder.tls_certs_only(authorities.collect::<Result<Vec<_>, _>>()?);
    } else if destination.url.scheme() == "http" {
        // Plain HTTP must work on a system that has no certificates installed.
        builder = builder.tls_certs_only([]);
    }
    if let Some((certificate, key)) = &destination.identity {
        let both = [pem::read(certificate)?, pem::read(key)?].join(&b'\n');
        let identity = Identity::from_pem(&both)
            .context("`cert_file` and `key_file` should hold a PEM certificate and its key")?;
        builder = builder.identity(identity);
    }
    Ok(builder.build()?)
}
