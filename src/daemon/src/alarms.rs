//! Writes alarms in the log.

use tagwarden_model::text::Printable;
use tagwarden_model::{Body, Record, Severity, Status};
use tracing::{error, info, warn};

/// Logs each confirmed detection that has a severity. A provisional one may yet be retracted.
pub fn log(records: &[Record]) {
    for record in records {
        let Body::Detection(found) = &record.body else {
            continue;
        };
        let Some(severity) = found.severity.filter(|_| found.status == Status::Confirmed) else {
            continue;
        };
        let (rule, uncertain) = (&found.rule, found.uncertain.then_some(true));
        let message = Printable(found.message.as_ref().unwrap_or(rule));
        match severity {
            Severity::Info => info!(%rule, %severity, uncertain, "{message}"),
            Severity::Warning => warn!(%rule, %severity, uncertain, "{message}"),
            Severity::Error | Severity::Critical => {
                error!(%rule, %severity, uncertain, "{message}")
            }
        }
    }
}
