//! Association tables, which hold a value for each tag.

use serde::{Deserialize, Serialize};
use tagwarden_epc::{Encoding, Epc, Identifier, Pattern};
use tagwarden_model::Name;
use tagwarden_site::ale::cc::{field_of_type, parse_value};
use tagwarden_site::ale::fault::check_room;
use tagwarden_site::ale::{Exception, Fault, Field};

use super::{Store, Stored, Stores, bad_pattern};
use crate::Documents;
use crate::issued::identity;

const MOST_ENTRIES: usize = 100_000;
const MOST_PATTERNS: usize = 100;
const LONGEST_TEXT: usize = 512;

#[derive(Clone, Serialize, Deserialize)]
pub struct TableSpec {
    pub datatype: Name,
    pub format: Name,
}

impl TableSpec {
    pub(super) fn field(&self) -> Result<Field, Fault> {
        field_of_type(&self.datatype, &self.format)
            .map_err(|reason| Exception::AssocTableValidation.because(reason))
    }
}

/// The value may be a password.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub key: String,
    pub value: String,
}

impl Stores {
    pub async fn define_table(
        &self,
        name: Name,
        spec: TableSpec,
        entries: Vec<Entry>,
    ) -> Result<(), Fault> {
        self.transact(move |ledger| {
            Store::Table.create(ledger, &name, &spec)?;
            put_entries(ledger, &name, &entries)
        })
        .await
    }

    pub async fn table(&self, name: Name) -> Result<TableSpec, Fault> {
        self.transact(move |it| Store::Table.get(it, &name)).await
    }

    pub async fn put_entries(&self, name: Name, entries: Vec<Entry>) -> Result<(), Fault> {
        self.transact(move |it| put_entries(it, &name, &entries))
            .await
    }

    pub async fn value(&self, name: Name, epc: String) -> Result<Option<String>, Fault> {
        self.transact(move |ledger| {
            let kind = entry_kind(ledger, &name)?;
            let key = identity(&parse_key(&epc, Exception::InvalidEpc)?);
            Ok(ledger.get::<Entry>(&kind, &key)?.map(|it| it.value))
        })
        .await
    }

    pub async fn entries(&self, name: Name, patterns: Vec<String>) -> Result<Vec<Entry>, Fault> {
        self.transact(move |ledger| {
            let found = find_entries(ledger, &name, matcher(&patterns)?)?;
            Ok(found.into_iter().map(|(_, entry)| entry).collect())
        })
        .await
    }

    pub async fn remove_entry(&self, name: Name, epc: String) -> Result<(), Fault> {
        self.transact(move |ledger| {
            let kind = entry_kind(ledger, &name)?;
            ledger.remove(&kind, &identity(&parse_key(&epc, Exception::InvalidEpc)?))?;
            Ok(())
        })
        .await
    }

    pub async fn remove_entries(&self, name: Name, patterns: Vec<String>) -> Result<(), Fault> {
        self.transact(move |it| remove_entries(it, &name, matcher(&patterns)?))
            .await
    }
}

/// The kind that a table's entries have in the ledger. Their names are the tags' identities.
fn entry_kind(ledger: &mut Documents<'_>, table: &str) -> Stored<String> {
    Store::Table.get::<TableSpec>(ledger, table)?;
    Ok(format!("ale-entry {table}"))
}

fn parse_key(text: &str, invalid: Exception) -> Result<Epc, Fault> {
    let epc = Identifier::parse(text).and_then(|it| it.encode(Encoding::default()));
    epc.map_err(|cause| invalid.because(format!("`{text}` is no EPC: {cause}")))
}

fn put_entries(ledger: &mut Documents<'_>, table: &str, entries: &[Entry]) -> Stored<()> {
    let invalid = Exception::InvalidAssocTableEntry;
    let field = Store::Table.get::<TableSpec>(ledger, table)?.field()?;
    let kind = entry_kind(ledger, table)?;
    for entry @ Entry { key, value } in entries {
        if key.len().max(value.len()) > LONGEST_TEXT {
            let reason = format!("a key or a value has at most {LONGEST_TEXT} bytes");
            return Err(invalid.because(reason).into());
        }
        let epc = parse_key(key, invalid)?;
        parse_value(&field, value)
            .map_err(|cause| invalid.because(format!("bad value for `{key}`: {cause}")))?;
        ledger.put(&kind, &identity(&epc), entry)?;
    }
    let others = ledger.names(&kind)?.len().saturating_sub(1);
    Ok(check_room(others, MOST_ENTRIES, "entries in a table")?)
}

fn matcher(texts: &[String]) -> Result<impl Fn(&Epc) -> bool + use<>, Fault> {
    let mut patterns = Vec::<Pattern>::new();
    for text in texts {
        check_room(patterns.len(), MOST_PATTERNS, "patterns in a call")?;
        patterns.push(text.parse().map_err(|it| bad_pattern(text, it))?);
    }
    Ok(move |epc: &Epc| patterns.iter().any(|it| it.matches(epc)))
}

/// Each with its name in the ledger.
fn find_entries(
    ledger: &mut Documents<'_>,
    table: &str,
    is_wanted: impl Fn(&Epc) -> bool,
) -> Stored<Vec<(String, Entry)>> {
    let (kind, mut found) = (entry_kind(ledger, table)?, Vec::new());
    for name in ledger.names(&kind)? {
        if let Some(entry) = ledger.get::<Entry>(&kind, &name)?
            && is_wanted(&parse_key(&entry.key, Exception::Implementation)?)
        {
            found.push((name, entry));
        }
    }
    Ok(found)
}

pub(super) fn remove_entries(
    ledger: &mut Documents<'_>,
    table: &str,
    is_wanted: impl Fn(&Epc) -> bool,
) -> Stored<()> {
    let kind = entry_kind(ledger, table)?;
    for (name, _) in find_entries(ledger, table, is_wanted)? {
        ledger.remove(&kind, &name)?;
    }
    Ok(())
}
