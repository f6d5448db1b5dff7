//! The names of the streams that are not outputs'. They are stored, and users see them.

use tagwarden_model::Name;

const REFUSED: &str = "refused:";
const SUBSCRIBER: &str = "ale:";

/// Where a receiver's dead letters wait to be sent again.
pub fn refused_stream(stream: &str) -> Name {
    format!("{REFUSED}{stream}").into()
}

/// The stream whose dead letters these are.
pub fn refused_by(stream: &str) -> Option<&str> {
    stream.strip_prefix(REFUSED)
}

pub fn subscriber_stream(spec: &str, uri: &str) -> Name {
    format!("{SUBSCRIBER}{} {spec}", uri.replace(' ', "%20")).into()
}

/// The URI of a subscriber's stream.
pub fn subscriber_of(stream: &str) -> Option<&str> {
    Some(stream.strip_prefix(SUBSCRIBER)?.split_once(' ')?.0)
}
