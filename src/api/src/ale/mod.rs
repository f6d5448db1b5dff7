//! ALE's APIs, as SOAP and as JSON. All go through [`Service`].

mod cc;
pub mod json;
pub mod soap;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tagwarden_daemon::{Handle, Unavailable};
use tagwarden_engine::ale::Directory;
use tagwarden_model::{Call, LogicalReader, Name, Report, Spec, TmSpec};
use tagwarden_site::ale::{Exception, Fault, Target};
use tagwarden_site::{Role, Site};
use tracing::info;

use super::Context;
use super::access::Caller;

const STANDARD_VERSION: &str = "1.1";

struct Service(Handle, Caller);

impl FromRequestParts<Context> for Service {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        context: &Context,
    ) -> Result<Self, Self::Rejection> {
        let caller = Caller::from_request_parts(parts, context).await?;
        Ok(Self(context.daemon.clone(), caller))
    }
}

fn unavailable(cause: Unavailable) -> Fault {
    Exception::Implementation.because(cause.to_string())
}

/// The role that a call needs, and what it does to the thing of which name.
fn effect(call: &Call) -> (Role, Option<(&'static str, Name)>) {
    let (role, what, name) = match call {
        Call::Poll { .. } | Call::Immediate { .. } | Call::Abandon => return (Role::Read, None),
        Call::Trigger { name } => (Role::Post, "fired a trigger", name),
        Call::Define { name, .. } => (Role::Admin, "defined a spec", name),
        Call::Undefine { name } => (Role::Admin, "undefined a spec", name),
        Call::Subscribe { name, .. } => (Role::Admin, "subscribed to a spec", name),
        Call::Unsubscribe { name, .. } => (Role::Admin, "unsubscribed from a spec", name),
        Call::Reader { name, .. } => (Role::Admin, "changed a logical reader", name),
        Call::DefineTm { name, .. } => (Role::Admin, "defined a TMSpec", name),
        Call::UndefineTm { name } => (Role::Admin, "undefined a TMSpec", name),
    };
    (role, Some((what, name.clone())))
}

impl Service {
    /// Gives a report for a poll or an immediate.
    async fn call(&self, call: Call) -> Result<Option<Arc<Report>>, Fault> {
        let (role, change) = effect(&call);
        (self.1.require(role)).map_err(|lack| Exception::Security.because(lack))?;
        match &call {
            Call::Subscribe { uri, .. } => drop(Target::parse(uri, &self.0.site().ale)?),
            // A subscriber can leave even if it would no longer be allowed.
            Call::Unsubscribe { uri, .. } => drop(Target::check_syntax(uri)?),
            _ => {}
        }
        self.consult_command_cycles(&call).await?;
        let report = self.0.call_ale(call).await.map_err(unavailable)??;
        if let (Some(key), Some((what, name))) = (&self.1.key, change) {
            info!(%key, %name, "an ALE client has {what}");
        }
        Ok(report)
    }

    async fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Directory, &Site) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        self.0
            .inspect(|engine| look(engine.ale_directory(), engine.site()))
            .await
            .map_err(unavailable)?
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

    async fn tm_spec_names(&self) -> Result<Vec<String>, Fault> {
        self.look(|directory, _| Ok(directory.tm_specs().keys().map(Name::to_string).collect()))
            .await
    }

    async fn tm_spec(&self, name: Name) -> Result<Arc<TmSpec>, Fault> {
        self.look(move |directory, _| directory.tm_spec(&name).cloned())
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
