//! Reading, writing, locking or killing one tag that a person has named.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::{Deserialize, Deserializer, Serialize, de};
use tagwarden_epc::{Epc, Identifier, Tid};
use tagwarden_model::text::{Printable, suggestion};
use tagwarden_model::{
    AccessFailure, Bank, Lock, Lockable, Name, Operation, Password, Worded, Words, worded,
};
use tagwarden_site::Site;
use utoipa::ToSchema;

use super::issued::write_chosen;
use super::station::parse_epc;
use super::{Cause, Found, Miss, Port, Refusal, Writing};

/// Enough to show a second tag of the same name.
const SURVEYS: usize = 3;
/// The most that readers take in one operation.
const MOST_WORDS: usize = 32;
const MOST_READS: usize = 8;

worded! {
    pub enum Action {
        Read = "read",
        Write = "write",
        Lock = "lock",
        Kill = "kill",
    }
}

/// It has no `Debug`, since it holds passwords.
#[derive(Default, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = TagRequest)]
pub struct Request {
    /// By default, those that may write, or the site's only reader.
    pub reader: Option<String>,
    pub antenna: Option<u16>,
    /// Chooses among tags that share the EPC.
    pub tid: Option<String>,
    /// The access password in hex, or for `kill` the kill password.
    #[serde(deserialize_with = "secret")]
    pub password: Option<String>,
    /// For `read`: each as `BANK`, `BANK:FIRST` or `BANK:FIRST:WORDS`. By default `tid` and `user`.
    pub memory: Vec<String>,
    /// For `write`: the new EPC.
    pub epc: Option<String>,
    /// For `write`: hex for the user bank, from `word`.
    pub user: Option<String>,
    pub word: Option<u16>,
    /// For `write`: a new password.
    #[serde(deserialize_with = "secret")]
    pub access_password: Option<String>,
    #[serde(deserialize_with = "secret")]
    pub kill_password: Option<String>,
    /// For `lock`: what to lock.
    pub parts: Vec<Lockable>,
    /// For `lock`. By default `lock`.
    #[schema(nullable = false)]
    pub lock: Option<Lock>,
    /// Needed for `kill`, `permalock` and `permaunlock`, which cannot be undone.
    pub confirm: bool,
}

/// The usual error would quote the value.
fn secret<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(value).map_err(|_| de::Error::custom("a password must be hex in quotes"))
}

/// The tag, as it is afterwards.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = TagReply)]
pub struct Reply {
    pub epc: String,
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<String>,
    /// Its maker and model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chip: Option<String>,
    pub reader: String,
    pub antenna: u16,
    /// What was read, in hex.
    pub memory: BTreeMap<String, String>,
}

enum Work {
    /// If none was named, a bank that the tag lacks is no failure.
    Read {
        reads: Vec<(String, Operation)>,
        are_named: bool,
    },
    WriteEpc(Epc, Password),
    /// Its last operation reads the words back.
    WriteUser(Vec<Operation>, Words),
    Change(Operation),
}

impl Request {
    /// Whether it changes a tag, or reads its passwords.
    pub fn is_privileged(&self, action: Action) -> bool {
        let is_secret =
            |text: &String| parse_range(text).is_ok_and(|(bank, ..)| bank == Bank::Reserved);
        action != Action::Read || self.memory.iter().any(is_secret)
    }

    fn work(&self, action: Action) -> Result<Work, String> {
        let keys = [
            ("memory", !self.memory.is_empty(), Action::Read),
            ("epc", self.epc.is_some(), Action::Write),
            ("user", self.user.is_some(), Action::Write),
            ("word", self.word.is_some(), Action::Write),
            (
                "access_password",
                self.access_password.is_some(),
                Action::Write,
            ),
            ("kill_password", self.kill_password.is_some(), Action::Write),
            ("parts", !self.parts.is_empty(), Action::Lock),
            ("lock", self.lock.is_some(), Action::Lock),
        ];
        if let Some((key, _, own)) = keys
            .iter()
            .find(|(_, is_given, own)| *is_given && *own != action)
        {
            return Err(format!("`{key}` is for `{own}`, and not for `{action}`"));
        }
        let password = self
            .password
            .as_deref()
            .map_or(Ok(Password::default()), str::parse)?;
        let lock = self.lock.unwrap_or(Lock::Lock);
        let is_for_good =
            action == Action::Kill || matches!(lock, Lock::Permalock | Lock::Permaunlock);
        if is_for_good && !self.confirm {
            return Err("this cannot be undone, so it needs `\"confirm\": true`".into());
        }
        match action {
            Action::Read => self.reads(password),
            Action::Write => self.write(password),
            Action::Lock if self.parts.is_empty() => Err("`parts` must name what to lock".into()),
            Action::Lock if lock == Lock::Lock && password == Password::default() => Err(
                "a lock protects nothing without an access password; write one first, and give it"
                    .into(),
            ),
            Action::Lock => {
                let parts = Lockable::ALL.iter().filter(|it| self.parts.contains(it));
                let locks = parts.map(|&part| (part, lock)).collect();
                Ok(Work::Change(Operation::Lock { locks, password }))
            }
            Action::Kill if password == Password::default() => {
                Err("a tag is killed only with its kill password, which cannot be zero".into())
            }
            Action::Kill => Ok(Work::Change(Operation::Kill { password })),
        }
    }

    fn reads(&self, password: Password) -> Result<Work, String> {
        if self.memory.len() > MOST_READS {
            return Err(format!("at most {MOST_READS} parts can be read at once"));
        }
        let (usual, are_named) = (["tid".into(), "user".into()], !self.memory.is_empty());
        let read = |text: &String| {
            let (bank, first, count) = parse_range(text)?;
            Ok((
                text.clone(),
                Operation::Read {
                    bank,
                    first,
                    count,
                    password,
                },
            ))
        };
        let texts = if are_named { &self.memory[..] } else { &usual };
        let reads = texts.iter().map(read).collect::<Result<_, String>>()?;
        Ok(Work::Read { reads, are_named })
    }

    fn write(&self, password: Password) -> Result<Work, String> {
        let write = |bank, first, words| Operation::Write {
            bank,
            first,
            words,
            password,
        };
        let set = |first, text: &str| {
            let words = text.parse::<Password>()?.words();
            Ok(Work::Change(write(Bank::Reserved, first, words)))
        };
        match (
            &self.epc,
            &self.user,
            self.word,
            &self.access_password,
            &self.kill_password,
        ) {
            (Some(epc), None, None, None, None) => {
                let epc =
                    parse_epc(epc, None, None).map_err(|why| format!("the new EPC: {why}"))?;
                Ok(Work::WriteEpc(epc, password))
            }
            (None, Some(hex), first, None, None) => {
                let words: Words = hex
                    .parse()
                    .map_err(|why| format!("the user memory: {why}"))?;
                if words.0.len() > MOST_WORDS {
                    return Err(format!(
                        "readers write up to {MOST_WORDS} words at once; write it in parts"
                    ));
                }
                let (bank, first, count) =
                    (Bank::User, first.unwrap_or_default(), words.0.len() as u16);
                let read = Operation::Read {
                    bank,
                    first,
                    count,
                    password,
                };
                Ok(Work::WriteUser(
                    vec![write(bank, first, words.clone()), read],
                    words,
                ))
            }
            (None, None, None, Some(text), None) => set(Password::ACCESS_WORD, text),
            (None, None, None, None, Some(text)) => set(Password::KILL_WORD, text),
            _ => Err(
                "a write takes one of `epc`, `user`, `access_password` and `kill_password`".into(),
            ),
        }
    }

    fn readers(&self, is_privileged: bool, site: &Site) -> Result<Vec<Name>, Refusal> {
        let names = site.readers.iter().map(|it| it.name.clone());
        let writable = Vec::from_iter(names.clone().filter(|it| site.may_write(it)));
        let readers = match &self.reader {
            Some(name) if site.reader_id(&Name::new(name)).is_none() => {
                let advice = suggestion(name, site.readers.iter().map(|it| it.name.as_str()));
                let (name, advice) = (Printable(name), advice.unwrap_or_default());
                return Err(Refusal::Invalid(format!(
                    "there is no reader `{name}`; {advice}"
                )));
            }
            Some(name) => vec![name.into()],
            None if site.readers.len() == 1 => names.collect(),
            None if writable.is_empty() && is_privileged => {
                let why = "no reader may write; give one `writable = true`";
                return Err(Refusal::Forbidden(why.into()));
            }
            None if writable.is_empty() => {
                return Err(Refusal::Invalid(
                    "name the reader that the tag is at".into(),
                ));
            }
            None => writable,
        };
        match readers
            .iter()
            .find(|it| is_privileged && !site.may_write(it))
        {
            Some(reader) => Err(Refusal::Forbidden(
                Cause::NotWritable(reader.clone()).to_string(),
            )),
            None => Ok(readers),
        }
    }
}

/// A count of 0 stands for the rest of the bank.
fn parse_range(text: &str) -> Result<(Bank, u16, u16), String> {
    let lower = text.to_lowercase();
    let mut parts = lower.split(':').map(str::trim);
    let bank = parts.next().and_then(Bank::from_word);
    let numbers: Result<Vec<u16>, _> = parts.map(str::parse).collect();
    match (bank, numbers.as_deref()) {
        (Some(bank), Ok([])) => Ok((bank, 0, 0)),
        (Some(bank), Ok(&[first])) => Ok((bank, first, 0)),
        (Some(bank), Ok(&[first, count])) => Ok((bank, first, count)),
        _ => Err(format!(
            "`{}`: expected `tid`, `user`, `epc` or `reserved`, with any first word and count, like `user:0:4`",
            Printable(text)
        )),
    }
}

impl From<Miss> for Refusal {
    fn from(miss: Miss) -> Self {
        Self::Conflict(miss.to_string())
    }
}

impl Writing {
    /// `tag` is an EPC in any of its forms. It must name exactly one of the tags in view.
    pub async fn act(
        &self,
        site: &Site,
        tag: &str,
        action: Action,
        request: &Request,
    ) -> Result<Reply, Refusal> {
        let work = request.work(action).map_err(Refusal::Invalid)?;
        let readers = request.readers(request.is_privileged(action), site)?;
        let (mut found, others) = self.find(tag, readers, request).await?;
        let mut memory = BTreeMap::new();
        match work {
            Work::Read { reads, are_named } => {
                for (name, read) in reads {
                    match self.tags.perform(&found, &[read]).await.into_result() {
                        Ok(words) => memory.extend(words.first().map(|it| (name, it.to_string()))),
                        Err(Miss {
                            cause: Cause::Failed(AccessFailure::Overrun | AccessFailure::Tag),
                            ..
                        }) if !are_named => {}
                        Err(miss) => return Err(Refusal::Conflict(format!("{name}: {miss}"))),
                    }
                }
            }
            Work::WriteEpc(epc, password) => {
                if others.iter().any(|it| it.epc.key() == epc.key()) {
                    return Err(Refusal::Conflict(
                        "another tag in view already has the new EPC".into(),
                    ));
                }
                found = write_chosen(&self.tags, &self.ledger, &found, &epc, password).await??;
            }
            Work::WriteUser(operations, words) => {
                let results = self.tags.perform(&found, &operations).await.into_result()?;
                if results.last() != Some(&words) {
                    return Err(Refusal::Conflict(
                        "the tag was written, but reads back otherwise".into(),
                    ));
                }
            }
            Work::Change(operation) => drop(
                self.tags
                    .perform(&found, &[operation])
                    .await
                    .into_result()?,
            ),
        }
        let tid = found.tid.as_ref().map(Words::to_bytes);
        Ok(Reply {
            epc: found.epc.to_string(),
            uri: found.epc.uri(),
            tid: found.tid.as_ref().map(Words::to_string),
            chip: tid.map(|tid| Tid::new(&tid).to_string()),
            reader: found.port.reader.into(),
            antenna: found.port.antenna,
            memory,
        })
    }

    /// The tag, and the others in view.
    async fn find(
        &self,
        tag: &str,
        readers: Vec<Name>,
        request: &Request,
    ) -> Result<(Found, Vec<Found>), Refusal> {
        let invalid = |what: &str, why: String| Refusal::Invalid(format!("{what}: {why}"));
        let named = Identifier::parse(tag).map_err(|why| invalid("the tag", why.to_string()))?;
        let tid = (request.tid.as_deref().map(str::parse::<Words>).transpose())
            .map_err(|why| invalid("the TID", why))?;
        let antenna = request.antenna.unwrap_or_default();
        let surveys = readers.into_iter().map(async |reader| {
            self.tags
                .survey(&vec![Port { reader, antenna }; SURVEYS])
                .await
        });
        let (mut tags, mut trouble) = (Vec::<Found>::new(), None);
        for survey in join_all(surveys).await {
            for tag in survey
                .map_err(|miss| trouble = Some(miss))
                .unwrap_or_default()
            {
                let is_same = |it: &Found| {
                    it.epc == tag.epc && it.unique_tid().is_some() && it.tid == tag.tid
                };
                if !tags.iter().any(is_same) {
                    tags.push(tag);
                }
            }
        }
        let is_named = |it: &Found| {
            let has_tid =
                |wanted: &Words| (it.tid.as_ref()).is_some_and(|own| wanted.0.starts_with(&own.0));
            named
                .epc()
                .map_or_else(|| named.key() == it.epc.key(), |epc| epc == it.epc)
                && tid.as_ref().is_none_or(has_tid)
        };
        let (matching, others): (Vec<Found>, _) = tags.into_iter().partition(is_named);
        match <[Found; 1]>::try_from(matching) {
            Ok([found]) => Ok((found, others)),
            Err(none) if none.is_empty() => Err(trouble.map_or_else(
                || Refusal::NotFound(format!("the tag is not among the {} in view", others.len())),
                Refusal::from,
            )),
            Err(several) => {
                let tids = several.iter().filter_map(|it| it.tid.as_ref()).take(10);
                let tids = Vec::from_iter(tids.map(Words::to_string)).join(", ");
                Err(Refusal::Conflict(format!(
                    "{} tags in view have this EPC; take the others away, or choose one by its TID: {tids}",
                    several.len()
                )))
            }
        }
    }
}
