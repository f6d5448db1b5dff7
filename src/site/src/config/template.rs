//! Text with gaps for a match's variables, like `{portal}-red`.

use std::fmt;
use std::str::FromStr;

use tagwarden_model::Name;

#[derive(Clone, Debug, PartialEq)]
pub struct Template(pub(super) Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(Name),
    Variable(Name),
}

#[derive(Debug, thiserror::Error)]
#[error("expected an output's name with any variables in braces, like \"{{portal}}-red\"")]
pub struct BadTemplate;

impl Template {
    pub fn variables(&self) -> impl Iterator<Item = &Name> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable(variable) => Some(variable),
            Piece::Text(_) => None,
        })
    }

    /// With one variable filled in.
    pub fn with(&self, variable: &Name, value: &Name) -> Self {
        let fill = |piece: &Piece| match piece {
            Piece::Variable(own) if own == variable => Piece::Text(value.clone()),
            other => other.clone(),
        };
        Self(self.0.iter().map(fill).collect())
    }

    /// The name that a match's bindings give.
    pub fn fill(&self, bindings: &[(Name, Name)]) -> Name {
        let filled = (bindings.iter()).fold(self.clone(), |template, (variable, value)| {
            template.with(variable, value)
        });
        filled.to_string().into()
    }

    /// Whether any values of the variables give `name`.
    pub fn could_give(&self, name: &str) -> bool {
        let mut rests = vec![name];
        for piece in &self.0 {
            rests = match piece {
                Piece::Text(text) => {
                    let after_text = rests.iter().map(|rest| rest.strip_prefix(text.as_str()));
                    after_text.flatten().collect()
                }
                // The longest rest comes first, and the others are its tails.
                Piece::Variable(_) => rests.first().map_or_else(Vec::new, |rest| {
                    (1..=rest.len()).filter_map(|at| rest.get(at..)).collect()
                }),
            };
        }
        rests.contains(&"")
    }
}

impl FromStr for Template {
    type Err = BadTemplate;

    fn from_str(text: &str) -> Result<Self, BadTemplate> {
        let plain = |text: &str| {
            (!text.contains('}'))
                .then(|| Name::new(text))
                .ok_or(BadTemplate)
        };
        let mut parts = text.split('{');
        let mut pieces = vec![Piece::Text(plain(parts.next().unwrap_or_default())?)];
        for part in parts {
            let (variable, text) = part.split_once('}').ok_or(BadTemplate)?;
            pieces.extend([
                Piece::Variable(variable.trim().into()),
                Piece::Text(plain(text)?),
            ]);
        }
        Ok(Self(pieces))
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Variable(variable) => write!(f, "{{{variable}}}"),
        })
    }
}
