//! The names of the streams that are not outputs'. They are stored, and users see them.

use tagwarden_model::Name;
use tagwarden_site::without_secrets;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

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

/// A password or query may be a secret, so a URI that has one is told from others by a hash.
pub fn subscriber_stream(spec: &str, uri: &str) -> Name {
    let uri = match Url::parse(uri) {
        Ok(url)
            if url.query().is_some() || url.password().is_some() || !url.username().is_empty() =>
        {
            format!(
                "{}#{:08x}",
                without_secrets(&url),
                xxh3_64(uri.as_bytes()) as u32
            )
        }
        _ => uri.into(),
    };
    format!("{SUBSCRIBER}{} {spec}", uri.replace(' ', "%20")).into()
}

/// The URI of a subscriber's stream, as far as its name shows it.
pub fn subscriber_of(stream: &str) -> Option<&str> {
    Some(stream.strip_prefix(SUBSCRIBER)?.split_once(' ')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscribers_name_has_no_secret_and_is_its_own() {
        let names = [
            "http://wms/x?key=SECRET",
            "http://me:SECRET@wms/x",
            "http://wms/x",
        ]
        .map(|uri| subscriber_stream("stock", uri));
        assert!(
            names
                .iter()
                .all(|it| it.starts_with("ale:http://wms/x") && !it.contains("SECRET"))
        );
        assert!(names[0] != names[1] && names[2] == "ale:http://wms/x stock");
    }
}
