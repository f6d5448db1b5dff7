//! RFID middleware.

#[allow(dead_code)]
mod epc;
