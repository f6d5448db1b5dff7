//! How often operations on tags go wrong by chance.

use std::str::FromStr;

use tagwarden_model::text::suggestion;

/// Each is a share, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub seed: u64,
    /// Reads of memory that the tag does not answer.
    pub failed_reads: f64,
    /// Writes that stop part of the way, and locks and kills that do nothing.
    pub failed_writes: f64,
    /// Writes, locks and kills that work, and are reported as having had no response.
    pub lost_replies: f64,
    /// Runs of an AccessSpec on a tag that are never reported at all.
    pub lost_results: f64,
}

impl Faults {
    pub const KEYS: [&str; 4] = [
        "failed_reads",
        "failed_writes",
        "lost_replies",
        "lost_results",
    ];

    pub fn set(&mut self, Fault { kind, share }: Fault) {
        let shares = [
            &mut self.failed_reads,
            &mut self.failed_writes,
            &mut self.lost_replies,
            &mut self.lost_results,
        ];
        *shares[kind] = share;
    }
}

/// One of the shares, like `failed-writes=0.1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    /// Its position in [`Faults::KEYS`].
    pub(crate) kind: usize,
    pub(crate) share: f64,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, share) = text.split_once('=').unwrap_or((text, ""));
        let names = Faults::KEYS.map(|key| key.replace('_', "-"));
        let name = name.trim().replace('_', "-");
        let kind = names.iter().position(|it| *it == name).ok_or_else(|| {
            let advice = suggestion(&name, names.iter().map(String::as_str));
            format!("unknown fault `{name}`; {}", advice.unwrap_or_default())
        })?;
        let share = share.trim().parse().ok();
        let share = (share.filter(|it| (0.0..=1.0).contains(it)))
            .ok_or_else(|| format!("expected a share from 0 to 1, like {name}=0.1"))?;
        Ok(Self { kind, share })
    }
}
