//! The Low Level Reader Protocol.
