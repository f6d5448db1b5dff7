//! An identity as the fields of its pure identity URI.

use smallvec::SmallVec;

use super::error::Error;
use super::family::Family;
use super::field::Value;

/// Room for the three fields that nearly every family has.
pub type Values = SmallVec<[Value; 3]>;

/// Room for the URI of any 96-bit tag.
const URI_CAPACITY: usize = 56;

/// An identity cut into its family's fields, one value for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pure {
    pub family: &'static Family,
    pub values: Values,
}

impl Pure {
    /// Reads the fields of a URI, which [`Family::cut`] gave.
    pub fn parse(family: &'static Family, pieces: &[&str]) -> Result<Self, Error> {
        let values = family
            .fields
            .iter()
            .zip(pieces)
            .map(|(field, text)| Value::from_urn(text).map_err(|fault| fault.of(field.name)));
        let pure = Self {
            family,
            values: values.collect::<Result<_, _>>()?,
        };
        pure.check()?;
        Ok(pure)
    }

    /// Checks each value against its field. The company prefix comes first, so the fields whose
    /// length depends on it see only a valid one.
    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        let mut pairs = self.family.fields.iter().zip(&self.values);
        pairs.try_for_each(|(field, value)| field.check(value, self.company_digits()))
    }

    /// The length of the company prefix, in a family that has one.
    pub fn company_digits(&self) -> usize {
        self.values[0].len()
    }

    pub fn uri(&self) -> String {
        let mut uri = String::with_capacity(URI_CAPACITY);
        uri.extend(["urn:epc:id:", self.family.name, ":"]);
        self.push_fields(&mut uri);
        uri
    }

    /// Appends the fields with dots between them.
    pub fn push_fields(&self, uri: &mut String) {
        for (index, value) in self.values.iter().enumerate() {
            if index > 0 {
                uri.push('.');
            }
            value.push_to_urn(uri);
        }
    }
}
