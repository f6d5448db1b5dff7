//! What every part of the program needs of the machine: the time of day, retry delays, the log,
//! the account of trouble, and TLS.

pub mod backoff;
pub mod clock;
pub mod logging;
pub mod pem;
pub mod tls;
pub mod trouble;
