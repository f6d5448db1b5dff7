//! Where records go.

mod printer;

pub use printer::Printer;
