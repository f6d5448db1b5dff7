//! Where the data of writes comes from: EPC caches, association tables and random number
//! generators. All are in the ledger alone.

mod cache;
mod generator;
mod series;
mod table;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tagwarden_epc::Epc;
use tagwarden_model::Name;
use tagwarden_site::ale::cc::plan::{Data, Plan};
use tagwarden_site::ale::cc::{DataType, OpFailure, Status, parse_value};
use tagwarden_site::ale::fault::{check_name, check_room};
use tagwarden_site::ale::field::{BadValue, Format, Value};
use tagwarden_site::ale::{Exception, Fault, Field};

use self::cache::{Cache, shown};
use self::generator::random_hex;
use self::table::remove_entries;
pub use self::table::{Entry, TableSpec};
use crate::{Documents, Ledger, LedgerError};

const MOST_OF_A_KIND: usize = 100;

#[derive(Clone, Copy)]
pub enum Store {
    Cache,
    Table,
    Generator,
}

impl Store {
    /// Its kind in the ledger.
    fn kind(self) -> &'static str {
        match self {
            Self::Cache => "ale-cache",
            Self::Table => "ale-table",
            Self::Generator => "ale-generator",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Cache => "EPC cache",
            Self::Table => "association table",
            Self::Generator => "random number generator",
        }
    }

    pub(super) fn data_type(self) -> DataType {
        match self {
            Self::Cache => DataType::Cache,
            Self::Table => DataType::Association,
            Self::Generator => DataType::Random,
        }
    }

    fn invalid(self) -> Exception {
        match self {
            Self::Cache => Exception::EpcCacheSpecValidation,
            Self::Table => Exception::AssocTableValidation,
            Self::Generator => Exception::RngValidation,
        }
    }

    fn get<T: DeserializeOwned>(self, ledger: &mut Documents<'_>, name: &str) -> Stored<T> {
        let missing =
            || Exception::NoSuchName.because(format!("no {} is named `{name}`", self.noun()));
        Ok(ledger.get(self.kind(), name)?.ok_or_else(missing)?)
    }

    fn create(self, ledger: &mut Documents<'_>, name: &str, it: &impl Serialize) -> Stored<()> {
        check_name(name, self.invalid())?;
        let (names, noun) = (ledger.names(self.kind())?, self.noun());
        if names.iter().any(|taken| taken == name) {
            let reason = format!("the {noun} `{name}` is already defined");
            return Err(Exception::DuplicateName.because(reason).into());
        }
        check_room(names.len(), MOST_OF_A_KIND, &format!("{noun}s"))?;
        Ok(ledger.put(self.kind(), name, it)?)
    }
}

/// A [`Fault`] that can also come of the ledger.
pub(super) struct Refusal(Fault);

type Stored<T> = Result<T, Refusal>;

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self(fault)
    }
}

impl From<LedgerError> for Refusal {
    fn from(error: LedgerError) -> Self {
        Self(Exception::Implementation.because(error.to_string()))
    }
}

/// Each call takes effect whole or not at all, and is on disk when it returns.
#[derive(Clone)]
pub struct Stores(pub(super) Ledger);

impl Stores {
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Documents<'_>) -> Stored<T> + Send + 'static,
    ) -> Result<T, Fault> {
        self.0.transact(work).await.map_err(|Refusal(fault)| fault)
    }

    pub async fn names(&self, store: Store) -> Result<Vec<String>, Fault> {
        self.transact(move |it| Ok(it.names(store.kind())?)).await
    }

    /// Gives what was left in a cache.
    pub(super) async fn undefine(&self, store: Store, name: Name) -> Result<Vec<String>, Fault> {
        self.transact(move |ledger| {
            let mut left = Cache::new();
            match store {
                Store::Cache => left = store.get(ledger, &name)?,
                Store::Table => remove_entries(ledger, &name, |_| true)?,
                Store::Generator => drop(store.get::<usize>(ledger, &name)?),
            }
            ledger.remove(store.kind(), &name)?;
            Ok(shown(&left))
        })
        .await
    }

    /// Refuses a plan whose data is to come from something that is not there, or does not suit.
    pub(super) async fn check(&self, plan: &Plan) -> Result<(), Fault> {
        let uses = Vec::from_iter(plan.data().map(|(field, data)| (field, data.clone())));
        let checked = self.transact(move |ledger| {
            (uses.iter()).try_for_each(|(field, data)| check_source(ledger, field, data))
        });
        checked.await.map_err(|fault| match fault.exception {
            Exception::NoSuchName => Exception::CcSpecValidation.because(fault.reason),
            _ => fault,
        })
    }

    /// The value of `field` for the tag that was found with `epc`.
    pub(super) async fn draw(
        &self,
        field: Field,
        data: &Data,
        epc: &Epc,
    ) -> Result<Value, OpFailure> {
        let unchanged = |fault: Fault| Status::Unchanged.because(fault.reason);
        let in_format = |format, text: &str| parse_value(&Field { format, ..field }, text);
        let value = match data {
            Data::Given(value) => value.clone(),
            Data::Cache(name) => {
                let next = self.next_epc(name).await.map_err(unchanged)?;
                let next = next.ok_or(Status::CacheDepleted.because("the cache is empty"))?;
                in_format(Format::EpcHex, &next.raw_uri())
            }
            Data::Association(name) => {
                let table = self.table(name.clone()).await.and_then(|it| it.field());
                let format = table.map_err(unchanged)?.format;
                let text = self.value(name.clone(), epc.raw_uri()).await;
                let missing = Status::ValueMissing.because("the table has no entry for the tag");
                in_format(format, &text.map_err(unchanged)?.ok_or(missing)?)
            }
            Data::Random(name) => {
                let bits = self.generator(name.clone()).await.map_err(unchanged)?;
                in_format(Format::Hex, &random_hex(bits)?)
            }
        };
        value.map_err(|bad| match bad {
            BadValue::Syntax(_) => Status::ValueInvalid.because(bad),
            BadValue::OutOfRange(_) => Status::OutOfRange.because(bad),
        })
    }
}

fn bad_pattern(pattern: &str, cause: impl std::fmt::Display) -> Fault {
    Exception::InvalidPattern.because(format!("bad pattern `{pattern}`: {cause}"))
}

fn check_source(ledger: &mut Documents<'_>, field: &Field, data: &Data) -> Stored<()> {
    match data {
        Data::Given(_) => {}
        Data::Cache(name) => drop(Store::Cache.get::<Cache>(ledger, name)?),
        Data::Random(name) => drop(Store::Generator.get::<usize>(ledger, name)?),
        Data::Association(name) => {
            let held = Store::Table.get::<TableSpec>(ledger, name)?.field()?;
            let (held, wanted) = (held.datatype, field.datatype);
            if held != wanted {
                let reason = format!("table `{name}` holds `{held}`, and the field is `{wanted}`");
                return Err(Exception::CcSpecValidation.because(reason).into());
            }
        }
    }
    Ok(())
}
