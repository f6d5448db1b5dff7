//! Finds the site's reader that a file means.

use ahash::HashMap;

use super::faults::quoted;
use crate::config::Site;
use crate::model::Name;
use crate::text;

pub struct ReaderNames {
    names: Vec<Name>,
    /// Nothing for a spelling that fits several readers.
    by_spelling: HashMap<Name, Option<Name>>,
}

impl ReaderNames {
    pub fn of(site: &Site) -> Self {
        let mut by_spelling = HashMap::<Name, Option<Name>>::default();
        for reader in &site.readers {
            let address = reader.endpoint.to_string();
            for spelling in [&reader.name, address.as_str(), host(&address)] {
                by_spelling
                    .entry(spelling.to_lowercase().into())
                    .and_modify(|known| drop(known.take_if(|known| *known != reader.name)))
                    .or_insert_with(|| Some(reader.name.clone()));
            }
        }
        let names: Vec<Name> = site
            .readers
            .iter()
            .map(|reader| reader.name.clone())
            .collect();
        by_spelling.extend(names.iter().map(|name| (name.clone(), Some(name.clone()))));
        Self { names, by_spelling }
    }

    /// The reader with this name, address or host, in any case.
    #[inline]
    pub fn find(&self, text: &str) -> Result<Name, String> {
        let known = self.by_spelling.get(text);
        match known.or_else(|| self.by_spelling.get(text.to_lowercase().as_str())) {
            Some(Some(name)) => Ok(name.clone()),
            Some(None) => Err(format!("{} fits several readers", quoted(text))),
            None => Err(self.unknown(text)),
        }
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
