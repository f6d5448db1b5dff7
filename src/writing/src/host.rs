//! What writing needs of the daemon.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tagwarden_model::{Access, Accessed, Encoded, Name, OutputChange};
use tagwarden_site::Site;

pub trait Host: Send + Sync + 'static {
    /// The configuration now in force.
    fn site(&self) -> Arc<Site>;

    fn access<'a>(&'a self, reader: &'a Name, access: Access) -> BoxFuture<'a, Accessed>;

    fn set_output(&self, change: OutputChange);

    /// Succeeds once the record is stored. A second call with the same `id` makes no second record.
    fn record(&self, id: Name, encoded: Encoded) -> BoxFuture<'_, Result<(), String>>;
}
