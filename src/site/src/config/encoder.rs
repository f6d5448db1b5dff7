//! `[[encoder]]`: a station that gives labels their EPCs.

use std::ops::RangeInclusive;

use tagwarden_model::{Antenna, Name, Password};
use toml::Spanned;

use super::{Item, ReaderProtocol, Secret, Site, Table, named_tables, position_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Encoder {
    pub name: Name,
    pub antennas: Vec<Antenna>,
    /// Without this, it takes only jobs that list their EPCs.
    pub numbering: Option<Numbering>,
    /// The access password, if it locks what it has written.
    pub lock: Option<Secret>,
    /// Each as a reader and its port.
    pub ok_output: Option<(Name, u16)>,
    pub fail_output: Option<(Name, u16)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Numbering {
    pub company_prefix: Name,
    pub serials: RangeInclusive<u64>,
}

/// An SGTIN-96 has 38 bits for it.
const LARGEST_SERIAL: u64 = (1 << 38) - 1;

impl Site {
    /// Whether tags may be written, locked and killed through this reader.
    pub fn may_write(&self, reader: &str) -> bool {
        self.reader_id(&Name::new(reader)).is_some_and(|id| {
            let mut antennas = self.encoders.iter().flat_map(|it| &it.antennas);
            self.reader(id).writable || antennas.any(|antenna| antenna.reader == id)
        })
    }
}

impl Encoder {
    /// The access password, if it locks. Errors never quote it.
    pub fn password(&self) -> anyhow::Result<Option<Password>> {
        let reveal = |secret: &Secret| match secret.reveal()?.parse() {
            Ok(Password(0)) => anyhow::bail!("an access password of zero protects nothing"),
            parsed => parsed.map_err(anyhow::Error::msg),
        };
        let revealed = self.lock.as_ref().map(reveal).transpose();
        revealed.map_err(|error| {
            error.context(format!(
                "the access password of encoder `{}` cannot be used",
                self.name
            ))
        })
    }
}

pub(super) fn read_all(root: &Table<'_>, site: &Site) -> Vec<Encoder> {
    let mut encoders = Vec::new();
    for (name, table) in named_tables(root, "encoder") {
        let antennas = read_antennas(&table, site, &encoders);
        encoders.push(Encoder {
            name,
            numbering: read_numbering(&table),
            lock: read_lock(&table),
            ok_output: read_output(&table, "ok_output", &antennas, site),
            fail_output: read_output(&table, "fail_output", &antennas, site),
            antennas,
        });
    }
    encoders
}

fn read_antennas(table: &Table<'_>, site: &Site, earlier: &[Encoder]) -> Vec<Antenna> {
    let items: Option<Vec<Item<'_>>> = table.require("antennas");
    if items.as_ref().is_some_and(Vec::is_empty) {
        let message = "an encoder needs an antenna";
        table.problems().error(table.position("antennas"), message);
    }
    let read = |item: Item<'_>| {
        let antenna = site.read_antenna(item)?;
        let reader = site.reader(antenna.reader);
        if reader.protocol != ReaderProtocol::Llrp {
            let name = &reader.name;
            return item.refuse(format!(
                "tags are written through LLRP, which reader `{name}` does not speak"
            ));
        }
        match earlier.iter().find(|it| it.antennas.contains(&antenna)) {
            Some(other) => item.refuse(format!("the encoder `{}` has this antenna", other.name)),
            None => Some(antenna),
        }
    };
    items.into_iter().flatten().filter_map(read).collect()
}

fn read_numbering(table: &Table<'_>) -> Option<Numbering> {
    let company_prefix = table.get("company_prefix").and_then(read_company_prefix);
    let serials = table.get("serials").and_then(read_serials);
    if table.has("company_prefix") != table.has("serials") {
        table.problems().error_with_help(
            table.at.clone(),
            "`company_prefix` and `serials` go together",
            "give both, like `company_prefix = \"0614141\"` and `serials = [1000, 999999]`",
        );
    }
    Some(Numbering {
        company_prefix: company_prefix?,
        serials: serials?,
    })
}

fn read_company_prefix(item: Item<'_>) -> Option<Name> {
    let text = item.read::<&str>()?.trim();
    match (6..=12).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => Some(text.into()),
        false => item.refuse("a GS1 company prefix is 6 to 12 digits, with its leading zeros"),
    }
}

fn read_serials(item: Item<'_>) -> Option<RangeInclusive<u64>> {
    let [first, last] = item.read::<Vec<Item<'_>>>()?[..] else {
        return item.refuse("expected the first and the last serial, like [1000, 999999]");
    };
    match (first.read()?, last.read()?) {
        (first, last) if first > last => item.refuse("the first serial is above the last"),
        (_, last) if last > LARGEST_SERIAL => {
            item.refuse(format!("a 96-bit tag holds serials up to {LARGEST_SERIAL}"))
        }
        (first, last) => Some(first..=last),
    }
}

fn read_lock(table: &Table<'_>) -> Option<Secret> {
    let password = Secret::from_keys(table, "access_password_file", "access_password_credential");
    let locks = table.get("lock").unwrap_or(false);
    match (locks, &password) {
        (true, None) => table.problems().error_with_help(
            table.position("lock"),
            "a lock needs a password",
            "put 8 hex digits in a file, and name it as `access_password_file`",
        ),
        (false, Some(_)) => table.problems().warning(
            table.at.clone(),
            "this encoder's access password is not used",
            "add `lock = true`",
        ),
        _ => {}
    }
    password.filter(|_| locks)
}

/// Several readers may have an output of one name. That of the encoder's own comes first.
fn read_output<'a>(
    table: &Table<'a>,
    key: &'a str,
    antennas: &[Antenna],
    site: &Site,
) -> Option<(Name, u16)> {
    let name: Spanned<Name> = table.get(key)?;
    let own = antennas.iter().map(|it| site.reader(it.reader));
    let mut outputs = (own.chain(&site.readers))
        .flat_map(|reader| reader.outputs.iter().map(move |output| (reader, output)));
    let names = outputs.clone().map(|(_, (name, _))| name);
    let (reader, (_, port)) =
        outputs.nth(position_of(&name, "output", names, table.problems())?)?;
    Some((reader.name.clone(), *port))
}

#[cfg(test)]
mod tests {
    use super::*;

    const READERS: &str = "
        [[reader]]
        name = 'door'
        address = 'door.example'
        outputs = { green = 1 }
        [[reader]]
        name = 'desk'
        address = 'desk.example'
        outputs = { green = 2 }
        [[encoder]]
        name = 'one'
    ";

    #[test]
    fn only_an_encoders_reader_may_write_and_its_own_lamp_is_taken() {
        let site = Site::of(&format!(
            "{READERS}antennas = ['desk:1']\nok_output = 'green'"
        ));
        assert_eq!(
            ["desk", "door", "other"].map(|it| site.may_write(it)),
            [true, false, false]
        );
        assert_eq!(site.encoders[0].ok_output, Some(("desk".into(), 2)));
    }

    #[test]
    fn each_mistake_is_named() {
        let prefix = "company_prefix = '0614141'";
        for (keys, expected) in [
            (prefix.into(), "go together"),
            (format!("{prefix}\nserials = [9, 1]"), "above the last"),
            (format!("{prefix}\nserials = [1]"), "the first and the last"),
            (format!("{prefix}\nserials = [1, 274877906944]"), "up to"),
            ("company_prefix = '614'\nserials = [1, 2]".into(), "6 to 12"),
            ("lock = true".into(), "needs a password"),
            ("fail_output = 'gren'".into(), "did you mean `green`"),
            (
                "[[encoder]]\nname = 'two'\nantennas = ['desk:1']".into(),
                "`one` has this antenna",
            ),
        ] {
            let errors = Site::errors_of(&format!("{READERS}antennas = ['desk:1']\n{keys}"));
            assert!(errors.contains(expected), "{errors}");
        }
    }
}
