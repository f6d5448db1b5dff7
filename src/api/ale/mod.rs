//! The ALE reading and logical reader APIs, as SOAP and as JSON. Both go through [`Service`].

mod json;
mod soap;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::Context;
use crate::ale::{Directory, Exception, Fault, Target};
use crate::config::Site;
use crate::daemon::{Handle, Unavailable};
use crate::model::{Call, LogicalReader, Name, Report, Spec};

const STANDARD_VERSION: &str = "1.1";

pub fn routes() -> Router<Context> {
    soap::routes().merge(json::routes())
}

struct Service(Handle);

impl FromRequestParts<Context> for Service {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(_: &mut Parts, context: &Context) -> Result<Self, Self::Rejection> {
        Ok(Self(context.daemon.clone()))
    }
}

impl From<Unavailable> for Fault {
    fn from(cause: Unavailable) -> Self {
        Exception::Implementation.because(cause.to_string())
    }
}

impl Service {
    /// Gives a report for a poll or an immediate.
    async fn call(&self, call: Call) -> Result<Option<Arc<Report>>, Fault> {
        match &call {
            Call::Subscribe { uri, .. } => drop(Target::parse(uri, &self.0.site().ale)?),
            // A subscriber can leave even if it would no longer be allowed.
            Call::Unsubscribe { uri, .. } => drop(Target::check_syntax(uri)?),
            _ => {}
        }
        self.0.call_ale(call).await?
    }

    async fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Directory, &Site) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        self.0
            .inspect(|engine| look(engine.ale_directory(), engine.site()))
            .await?
    }

    async fn spec_names(&self) -> Result<Vec<String>, Fault> {
        self.look(|directory, site| {
            Ok(directory
                .specs(site)
                .map(|(name, _)| name.to_string())
                .collect())
        })
        .await
    }

    async fn spec(&self, name: Name) -> Result<Arc<Spec>, Fault> {
        self.look(move |directory, site| directory.spec(&name, site).cloned())
            .await
    }

    async fn subscribers(&self, name: Name) -> Result<Vec<String>, Fault> {
        self.look(move |directory, site| directory.subscribers(&name, site))
            .await
    }

    async fn reader_names(&self) -> Result<Vec<String>, Fault> {
        self.look(|directory, site| {
            Ok(directory
                .readers(site)
                .names()
                .into_iter()
                .map(String::from)
                .collect())
        })
        .await
    }

    /// Nothing for a logical reader that is not a composite.
    async fn reader(&self, name: Name) -> Result<Option<LogicalReader>, Fault> {
        self.look(move |directory, site| Ok(directory.reader(&name, site)?.cloned()))
            .await
    }
}

/// Writing out a large report would hold up the other tasks of its thread.
async fn render(write: impl FnOnce() -> String + Send + 'static) -> Result<String, Fault> {
    let written = tokio::task::spawn_blocking(write).await;
    written.map_err(|error| Exception::Implementation.because(error.to_string()))
}
