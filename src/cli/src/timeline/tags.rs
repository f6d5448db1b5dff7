//! The names that a timeline has for tags.

use tagwarden_epc::{Encoding, Epc, Identifier};
use tagwarden_site::Site;

#[derive(Clone, Default)]
pub struct Tags(Vec<Named>);

#[derive(Clone)]
struct Named {
    name: String,
    epc: Epc,
    /// The label of a tag that was made up, which the timeline's author cannot know.
    made_up_label: Option<String>,
}

impl Tags {
    pub fn declare(&mut self, name: &str, identifier: &str) -> Result<(), String> {
        if self.named(name).is_some() {
            return Err(format!("there is already a tag `{name}`"));
        }
        self.0.push(Named {
            name: name.into(),
            epc: encoded(identifier)?,
            made_up_label: None,
        });
        Ok(())
    }

    fn named(&self, name: &str) -> Option<&Epc> {
        self.0.iter().find(|it| it.name == name).map(|it| &it.epc)
    }

    /// The tag that a name stands for. One is made up for a class's name with a number, like `case-2`.
    pub fn find(&mut self, name: &str, site: &Site) -> Result<Option<Epc>, String> {
        if let Some(epc) = self.named(name) {
            return Ok(Some(epc.clone()));
        }
        let Some((kind, _)) = name
            .rsplit_once('-')
            .filter(|it| it.1.parse::<u32>().is_ok())
        else {
            return Ok(None);
        };
        let serial = self.0.len() as u32 + 1;
        let epc = match site.classes.iter().find(|it| it.name == kind) {
            Some(class) => class.example(serial),
            None if kind == "tag" => format!("E200{serial:020}").parse().ok(),
            None => return Ok(None),
        };
        let epc = (epc.filter(|epc| self.0.iter().all(|it| it.epc != *epc))).ok_or_else(|| {
            format!("no tag can be made up for `{name}`; give it one, with `tag {name} = EPC`")
        })?;
        self.0.push(Named {
            name: name.into(),
            made_up_label: Some(site.catalog.unique_label(&epc)),
            epc: epc.clone(),
        });
        Ok(Some(epc))
    }

    /// The same where only a tag can stand, and may also be written out.
    pub fn require(&mut self, text: &str, site: &Site) -> Result<Epc, String> {
        /// A shorter word that happens to be hex is more likely a mistake.
        const SHORTEST_EPC: usize = 16;

        match self.find(text, site)? {
            Some(epc) => Ok(epc),
            None if text.len() >= SHORTEST_EPC => encoded(text),
            None => {
                let class = site.classes.first().map_or("tag", |it| &it.name);
                Err(format!(
                    "`{text}` is no tag: write a class and a number, like `{class}-1`, or an EPC"
                ))
            }
        }
    }

    /// A detection's value, by its name if it is one of these tags.
    pub fn show<'a>(&'a self, value: &'a str) -> &'a str {
        let key = Identifier::parse(value).ok().map(|it| it.key());
        let named = self.0.iter().find(|it| Some(it.epc.key()) == key);
        named.map_or(value, |it| &it.name)
    }

    /// A detection's message, with the made-up tags by their names.
    pub fn show_in(&self, message: &str) -> String {
        // Later tags have higher serials, and `#12` must be replaced before `#1`.
        let made_up =
            (self.0.iter().rev()).filter_map(|it| Some((it.made_up_label.as_ref()?, &it.name)));
        made_up.fold(message.into(), |text: String, (label, name)| {
            text.replace(label, name)
        })
    }
}

/// A bare key does not say how long its company prefix is, and any length gives the same key.
fn encoded(text: &str) -> Result<Epc, String> {
    let identifier = Identifier::parse(text).map_err(|error| error.to_string())?;
    let guessed = Encoding {
        company_digits: identifier.uri().is_none().then_some(7),
        ..Encoding::default()
    };
    identifier
        .encode(guessed)
        .map_err(|error| error.to_string())
}
