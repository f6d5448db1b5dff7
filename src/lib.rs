//! RFID middleware.
