//! Random number generators.

use ring::rand::{SecureRandom, SystemRandom};
use tagwarden_epc::Epc;
use tagwarden_model::Name;
use tagwarden_site::ale::cc::{OpFailure, Status};
use tagwarden_site::ale::{Exception, Fault};

use super::{Store, Stores};

const MOST_RANDOM_BITS: usize = 1024;

impl Stores {
    /// `length` is the text of a number of bits.
    pub async fn define_generator(&self, name: Name, length: Name) -> Result<(), Fault> {
        let Ok(bits @ 1..=MOST_RANDOM_BITS) = length.parse() else {
            return Err(Exception::RngValidation.because(format!(
                "the length is `{length}`, not from 1 to {MOST_RANDOM_BITS} bits"
            )));
        };
        self.transact(move |it| Store::Generator.create(it, &name, &bits))
            .await
    }

    /// Its length in bits.
    pub async fn generator(&self, name: Name) -> Result<usize, Fault> {
        self.transact(move |it| Store::Generator.get(it, &name))
            .await
    }
}

/// A number of up to `bits` bits, from the system's secure generator.
pub(super) fn random_hex(bits: usize) -> Result<String, OpFailure> {
    let mut bytes = vec![0; bits.div_ceil(8)];
    (SystemRandom::new().fill(&mut bytes))
        .map_err(|_| Status::Unchanged.because("the system gave no random numbers"))?;
    if let Some(first) = bytes.first_mut() {
        *first >>= bits.next_multiple_of(8) - bits;
    }
    Ok(Epc::from_bytes(&bytes).to_string())
}
