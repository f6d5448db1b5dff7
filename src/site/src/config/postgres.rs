//! A `postgres:` output's server and table.

use tagwarden_model::Name;
use url::Url;

use super::{BrokerTls, Item, Secret, Table, without_secrets};

#[derive(Clone, Debug, PartialEq)]
pub struct Postgres {
    pub label: Name,
    /// As the client takes it. It may hold a password.
    pub url: String,
    pub password: Option<Secret>,
    pub tls: Option<BrokerTls>,
    /// With its schema if one is given, quoted for SQL.
    pub table: String,
}

impl Postgres {
    const DEFAULT_TABLE: &str = "\"tagwarden_records\"";

    pub(super) fn read(mut url: Url, table: &Table<'_>) -> Self {
        let refuse = |message: &str| table.problems().error(table.at.clone(), message);
        let mut wants_tls = table.get("tls").unwrap_or(false);
        let mut socket_folder = None;
        for (key, value) in url.query_pairs() {
            match (&*key, &*value) {
                ("sslmode", "require" | "verify-ca" | "verify-full") => wants_tls = true,
                ("sslmode", "disable") => {}
                ("sslmode", _) => {
                    refuse("`sslmode` must say whether TLS is used: `require` or `disable`")
                }
                ("host", folder) => socket_folder = Some(folder.to_owned()),
                _ => refuse("a PostgreSQL URL takes no parameters but `sslmode` and `host`"),
            }
        }
        url.set_query(None);
        if let Some(folder) = socket_folder {
            url.query_pairs_mut().append_pair("host", &folder);
        } else if url.host_str().is_none_or(str::is_empty) {
            refuse("a PostgreSQL output needs a host: postgres://wms@db.example/rfid");
        }
        Self {
            label: without_secrets(&url),
            url: url.into(),
            password: Secret::from_keys(table, "password_file", "password_credential"),
            tls: BrokerTls::read(table, wants_tls),
            table: (table.get("table").and_then(read_table)).unwrap_or(Self::DEFAULT_TABLE.into()),
        }
    }
}

fn read_table(item: Item<'_>) -> Option<String> {
    /// PostgreSQL cuts a longer name short.
    const LONGEST: usize = 63;

    let parts = Vec::from_iter(item.read::<&str>()?.split('.'));
    let is_plain = |part: &&str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        (1..=LONGEST).contains(&part.len()) && part.bytes().all(is_allowed)
    };
    if parts.len() > 2 || !parts.iter().all(is_plain) {
        return item.refuse(
            "expected a name of letters, digits and `_`, like \"records\" or \"rfid.records\"",
        );
    }
    // In lower case, as SQL reads a name that has no quotes.
    Some(format!("\"{}\"", parts.join("\".\"").to_ascii_lowercase()))
}
