//! Finds the site's reader that a file means.

use std::net::SocketAddr;
use std::path::Path;

use ahash::HashMap;
use anyhow::Context;
use tagwarden_model::Name;
use tagwarden_model::text;
use tagwarden_site::{Endpoint, MemoryToRead, Site};

use super::faults::quoted;

pub struct ReaderNames {
    names: Vec<Name>,
    /// Nothing for a spelling that fits several readers.
    by_spelling: HashMap<String, Option<Name>>,
    /// The readers that dial in, with the port that they dial.
    callers: Vec<(u16, Name)>,
    inputs: Vec<Name>,
    /// In the order of `names`.
    memory: Vec<MemoryToRead>,
}

impl ReaderNames {
    pub fn of(site: &Site) -> Self {
        let mut by_spelling = HashMap::<String, Option<Name>>::default();
        for reader in &site.readers {
            let address = reader.endpoint.to_string();
            for spelling in [&reader.name, address.as_str(), host(&address)] {
                by_spelling
                    .entry(spelling.to_lowercase())
                    .and_modify(|known| drop(known.take_if(|known| *known != reader.name)))
                    .or_insert_with(|| Some(reader.name.clone()));
            }
        }
        let names: Vec<Name> = site
            .readers
            .iter()
            .map(|reader| reader.name.clone())
            .collect();
        by_spelling.extend(
            names
                .iter()
                .map(|name| (name.to_string(), Some(name.clone()))),
        );
        let inputs = site.readers.iter().flat_map(|reader| &reader.inputs);
        let callers = site
            .readers
            .iter()
            .filter_map(|reader| match reader.endpoint {
                Endpoint::Listen(address) => Some((address.port(), reader.name.clone())),
                Endpoint::Dial(_) | Endpoint::Awaited(_) => None,
            });
        Self {
            names,
            by_spelling,
            callers: callers.collect(),
            inputs: inputs.map(|(name, _)| name.clone()).collect(),
            memory: site.readers.iter().map(|reader| reader.read).collect(),
        }
    }

    /// The reader with this name, address or host, in any case.
    #[inline]
    pub fn find(&self, text: &str) -> Result<Name, String> {
        match self
            .by_spelling
            .get(text)
            .or_else(|| self.find_loosely(text))
        {
            Some(Some(name)) => Ok(name.clone()),
            Some(None) => Err(format!("{} fits several readers", quoted(text))),
            None => Err(self.unknown(text)),
        }
    }

    /// Programs also write `NAME @ ADDRESS` and `NAME (ADDRESS)`.
    fn find_loosely(&self, text: &str) -> Option<&Option<Name>> {
        let text = text.to_lowercase();
        let parts = text.rsplit(['@', '(', ')']).map(str::trim);
        (std::iter::once(text.as_str()).chain(parts)).find_map(|it| self.by_spelling.get(it))
    }

    /// The reader at one end of a captured connection. Host names are not looked up.
    pub fn find_sender(&self, source: SocketAddr, destination: SocketAddr) -> Result<Name, String> {
        if let Some(Some(name)) = self.by_spelling.get(source.to_string().as_str()) {
            return Ok(name.clone());
        }
        let mut callers = self
            .callers
            .iter()
            .filter(|(port, _)| *port == destination.port());
        match (callers.next(), callers.next()) {
            (Some((_, name)), None) => Ok(name.clone()),
            _ => self.find(&source.ip().to_string()),
        }
    }

    /// The reader of a file whose content names none: the one that the file is named after, or
    /// the only one.
    pub fn owner(&self, path: Option<&Path>) -> Option<Name> {
        let named = path.and_then(|path| self.find(path.file_stem()?.to_str()?).ok());
        named.or_else(|| self.only())
    }

    /// The reader whose bare frames are in this file.
    pub fn find_owner(&self, path: Option<&Path>) -> anyhow::Result<Name> {
        self.owner(path).with_context(|| {
            let advice = match self.names.first() {
                Some(name) => format!("name the file after its reader, like {name}.llrp"),
                None => "add a [[reader]] to the site".into(),
            };
            format!("LLRP frames do not say which reader sent them; {advice}")
        })
    }

    /// What the site has this reader read of each tag.
    pub fn memory(&self, reader: &Name) -> MemoryToRead {
        let index = self.names.iter().position(|name| name == reader);
        index.map(|index| self.memory[index]).unwrap_or_default()
    }

    /// A reader's general-purpose input.
    pub fn find_input(&self, text: &str) -> Result<Name, String> {
        let known = self.inputs.iter().find(|name| *name == text).cloned();
        known.ok_or_else(|| {
            let advice = text::suggestion(text, self.inputs.iter().map(Name::as_str));
            let advice = advice.as_deref().unwrap_or("add it to a reader's `inputs`");
            format!("the site has no input {}; {advice}", quoted(text))
        })
    }

    /// The site's reader, if it has just one.
    pub fn only(&self) -> Option<Name> {
        self.names
            .first()
            .filter(|_| self.names.len() == 1)
            .cloned()
    }

    fn unknown(&self, text: &str) -> String {
        let advice = text::suggestion(text, self.names.iter().map(Name::as_str));
        format!(
            "the site has no reader with the name or address {}; {}",
            quoted(text),
            advice.as_deref().unwrap_or("add a [[reader]] for it")
        )
    }
}

/// An address without its port.
fn host(address: &str) -> &str {
    if let Some((host, _)) = address
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        return host;
    }
    match address.split_once(':') {
        Some((host, port)) if !port.contains(':') => host,
        _ => address,
    }
}
