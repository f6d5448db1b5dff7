//! `[api]`: the HTTP listener, and who may use it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use tagwarden_model::{Name, worded};

use super::{Item, Secret, Table, named_tables};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Api {
    pub listen: Option<SocketAddr>,
    /// It allows everything.
    pub token: Option<Secret>,
    pub keys: Vec<ApiKey>,
    pub tls: Option<ServerIdentity>,
    pub time: EventTime,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApiKey {
    pub name: Name,
    pub role: Role,
    pub token: Secret,
}

worded! {
    /// What a key allows. Each allows what the earlier ones do.
    pub enum Role {
        Read = "read",
        Post = "post",
        Admin = "admin",
    }
}
crate::words!(Role);

#[derive(Clone, Debug, PartialEq)]
pub struct ServerIdentity {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

worded! {
    /// Whose clock dates an outside event.
    #[derive(Default)]
    pub enum EventTime {
        #[default]
        Sent = "sent",
        Arrival = "arrival",
    }
}
crate::words!(EventTime);

pub(super) fn read(root: &Table<'_>) -> Api {
    let Some(table) = root.get::<Table<'_>>("api") else {
        return Api::default();
    };
    let listen = table.get("listen").and_then(read_address);
    let token = Secret::from_keys(&table, "token_file", "token_credential");
    let keys = named_tables(&table, "key");
    let is_open = token.is_none() && keys.is_empty();
    if listen.is_some_and(|address| !address.ip().to_canonical().is_loopback()) && is_open {
        table.problems().error_with_help(
            table.position("listen"),
            "an address that other machines can reach needs a `token_file`",
            "add token_file = \"api.token\", or listen on 127.0.0.1",
        );
    }
    Api {
        listen,
        token,
        keys: keys.into_iter().filter_map(read_key).collect(),
        tls: read_identity(&table),
        time: table.get("time").unwrap_or_default(),
    }
}

fn read_key((name, table): (Name, Table<'_>)) -> Option<ApiKey> {
    let token = Secret::from_keys(&table, "token_file", "token_credential");
    if token.is_none() {
        let message = "a key needs a `token_file` or a `token_credential`";
        table.problems().error(table.at.clone(), message);
    }
    Some(ApiKey {
        name,
        role: table.require("role")?,
        token: token?,
    })
}

fn read_address(item: Item<'_>) -> Option<SocketAddr> {
    let text = item.read::<&str>()?.trim();
    let on_localhost = || {
        let port = text.strip_prefix("localhost:")?.parse().ok()?;
        Some((Ipv4Addr::LOCALHOST, port).into())
    };
    text.parse().ok().or_else(on_localhost).or_else(|| {
        item.refuse("expected an IP address and a port, like \"127.0.0.1:8084\" or \"[::1]:8084\"")
    })
}

fn read_identity(table: &Table<'_>) -> Option<ServerIdentity> {
    let (cert_file, key_file) = (table.get("cert_file"), table.get("key_file"));
    for (given, other) in [("cert_file", "key_file"), ("key_file", "cert_file")] {
        if table.has(given) && !table.has(other) {
            let message = format!("TLS needs `{other}` as well as `{given}`");
            table.problems().error(table.position(given), message);
        }
    }
    Some(ServerIdentity {
        cert_file: cert_file?,
        key_file: key_file?,
    })
}

#[cfg(test)]
mod tests {
    use crate::config::Site;

    #[test]
    fn only_loopback_may_go_without_a_token() {
        for address in ["127.0.0.1:8084", "[::1]:0", "localhost:80"] {
            let site = Site::of(&format!("api.listen = '{address}'"));
            assert!(site.api.listen.unwrap().ip().is_loopback());
        }
        for address in ["0.0.0.0:8084", "[::]:8084", "192.0.2.1:80"] {
            let listen = format!("api.listen = '{address}'\n");
            assert!(Site::errors_of(&listen).contains("needs a `token_file`"));
            Site::of(&(listen + "api.token_file = 'token'"));
        }
    }

    #[test]
    fn mistakes_are_named() {
        assert!(Site::errors_of("api.listen = '8084'").contains("an IP address and a port"));
        assert!(Site::errors_of("api.cert_file = 'a.pem'").contains("TLS needs `key_file`"));
        for (keys, message) in [
            ("role = 'read'", "needs a `token_file`"),
            ("token_file = 't'", "`role`"),
            ("token_file = 't'\nrole = 'reed'", "did you mean `read`?"),
        ] {
            let errors = Site::errors_of(&format!("[[api.key]]\nname = 'a'\n{keys}"));
            assert!(errors.contains(message), "{errors}");
        }
    }
}
