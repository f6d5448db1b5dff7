//! What every part of the program needs of the machine: the time of day, the log, and TLS.

pub mod clock;
pub mod logging;
pub mod pem;
pub mod tls;
