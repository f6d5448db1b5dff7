//! The configurations that stored state was made under.

use std::sync::Arc;

use tagwarden_site::{Site, Source};

/// The site of a stored configuration. A later release may refuse what an earlier one took, and
/// then the `present` site stands in. It keeps the stored source, so a reload to it is still due.
pub fn stored_site(source: Source, present: &Arc<Site>) -> Arc<Site> {
    if source == present.source {
        return Arc::clone(present);
    }
    let stand_in = |invalid| {
        tracing::warn!(
            detail = %invalid,
            "a stored configuration is no longer valid, so the present one is used in its place"
        );
        Site::from_source(present.source.clone()).map(|mut site| {
            site.source = source.clone();
            site
        })
    };
    let site = Site::from_source(source.clone()).or_else(stand_in);
    site.map_or_else(|_| Arc::clone(present), Arc::new)
}
