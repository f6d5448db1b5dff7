//! `[[class]]`: kinds of tagged thing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagwarden_epc::{Encoding, Epc, Identifier, Pattern};
use tagwarden_model::{Name, Span};
use toml::Spanned;

use super::{Catalog, GTIN_COLUMNS, Item, Site, Table, named_tables, position_of};

/// A class's position in the site's list of classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClassId(pub usize);

/// A tag belongs to every class whose patterns and `where` it suits.
#[derive(Clone, Debug)]
pub struct Class {
    pub name: Name,
    /// Empty only if the catalogue alone decides.
    patterns: Vec<Pattern>,
    chosen: Option<Chosen>,
    /// The classes that can be packed into this one.
    pub holds: Vec<ClassId>,
    /// How long a load in this container is remembered once none of it is read.
    pub forget_after: Span,
}

pub const DEFAULT_FORGET_AFTER: Span = Span::from_secs(24 * 3600);

/// A class's `where`.
#[derive(Clone, Debug)]
struct Chosen {
    catalog: Arc<Catalog>,
    /// Each column with the values that it may have, all in lower case.
    wanted: Vec<(Name, Vec<String>)>,
}

impl Class {
    #[inline]
    pub fn contains(&self, epc: &Epc) -> bool {
        (self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern.matches(epc)))
            && self.chosen.as_ref().is_none_or(|it| it.contains(epc))
    }

    /// A tag of the class, and another for each `serial`, if one can be made up.
    pub fn example(&self, serial: u32) -> Option<Epc> {
        let products = self.chosen.iter().flat_map(|it| it.catalog.gtins());
        let patterns = self.patterns.iter().filter_map(|it| it.example(serial));
        (patterns.chain(products.flat_map(|gtin| tags_of_product(gtin, serial))))
            .find(|epc| self.contains(epc))
    }
}

/// With each length of company prefix and each filter value, since a pattern may ask for any.
fn tags_of_product(gtin: &str, serial: u32) -> impl Iterator<Item = Epc> {
    let identifier = Identifier::parse(&format!("(01){gtin}(21){serial}")).ok();
    let encodings = (6..=12).flat_map(|digits| {
        (0..8).map(move |filter| Encoding {
            filter: Some(filter),
            company_digits: Some(digits),
            scheme: None,
        })
    });
    encodings.filter_map(move |encoding| identifier.as_ref()?.encode(encoding).ok())
}

impl Chosen {
    fn read(item: Item<'_>, catalog: &Arc<Catalog>) -> Option<Self> {
        let table = item.read::<Table<'_>>()?;
        let (entries, columns) = (table.entries::<Item<'_>>(), catalog.columns());
        if entries.is_empty() {
            return item.refuse("`where` needs a column, like `{ storage = \"chilled\" }`");
        }
        if columns.is_empty() {
            return item.refuse("`where` needs a [catalog] to choose from");
        }
        let read = |(key, values): (Spanned<Name>, Item<'_>)| {
            let column = Name::from(key.get_ref().to_lowercase());
            if GTIN_COLUMNS.contains(&column.as_str()) && !columns.contains(&column) {
                return values.refuse("choose a product with a pattern in `epc`");
            }
            if !columns.contains(&column) {
                let known = columns.iter().map(Name::as_str);
                table
                    .problems()
                    .unknown(key.span(), "catalogue column", &column, known);
                return None;
            }
            let known = catalog.values(&column);
            let read = |item: Item<'_>| {
                let value = item.read::<&str>()?.trim().to_lowercase();
                if !known.contains(&value) {
                    let message = format!("nothing in the catalogue has the {column} `{value}`");
                    let help = (table.problems().adviser)
                        .suggestion(&value, known.iter().map(String::as_str));
                    table.problems().add(false, item.at(), message, help);
                }
                Some(value)
            };
            let items = values.one_or_more();
            if items.is_empty() {
                return values.refuse("no tag has one of no values");
            }
            let values = items.into_iter().filter_map(read).collect();
            Some((column, values))
        };
        Some(Self {
            wanted: entries.into_iter().filter_map(read).collect(),
            catalog: Arc::clone(catalog),
        })
    }

    fn contains(&self, epc: &Epc) -> bool {
        let attributes = self.catalog.attributes(epc);
        self.wanted.iter().all(|(column, values)| {
            let own = attributes.iter().find(|it| it.0 == *column);
            own.is_some_and(|(_, value)| values.contains(&value.to_lowercase()))
        })
    }
}

impl Site {
    pub fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.0]
    }

    /// The first that the tag is in.
    pub fn class_of(&self, epc: &Epc) -> Option<&Class> {
        self.classes.iter().find(|class| class.contains(epc))
    }
}

pub(super) fn read_all(root: &Table<'_>, catalog: &Arc<Catalog>) -> Vec<Class> {
    let tables = named_tables(root, "class");
    let names = tables.iter().map(|(name, _)| name);
    let read = |(name, table): &(Name, Table<'_>)| {
        let chosen = table.get("where").and_then(|it| Chosen::read(it, catalog));
        let patterns: Option<Vec<Item<'_>>> = match table.has("where") {
            true => table.get("epc"),
            false => table.require("epc"),
        };
        if patterns.as_ref().is_some_and(Vec::is_empty) {
            table
                .problems()
                .error(table.position("epc"), "a class needs at least one pattern");
        }
        let holds = table.list::<Spanned<Name>>("holds");
        Class {
            name: name.clone(),
            patterns: patterns
                .into_iter()
                .flatten()
                .filter_map(Item::parse)
                .collect(),
            chosen,
            holds: holds
                .iter()
                .filter_map(|held| position_of(held, "class", names.clone(), table.problems()))
                .map(ClassId)
                .collect(),
            forget_after: table.get("forget_after").unwrap_or(DEFAULT_FORGET_AFTER),
        }
    };
    tables.iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use crate::{Site, Source};

    fn site(class: &str) -> Result<Site, String> {
        let text =
            format!("catalog = {{ products = 'p', assets = 'a' }}\n[[class]]\nname = 'c'\n{class}");
        let mut source = Source::new("site.toml", text);
        let products = "gtin,name,Storage\n00614141000012,Milk,Chilled\n00614141000029,Rye,dry";
        let assets = "tag,name,storage\n(01)00614141000029(21)2,Sample,chilled";
        source.included = vec![("p".into(), products.into()), ("a".into(), assets.into())];
        Site::from_source(source).map_err(|it| it.to_string())
    }

    #[test]
    fn the_catalogue_and_the_patterns_must_both_agree() {
        let members = |class: &str| {
            let site = site(class).unwrap();
            ["000001.1", "000002.1", "000002.2", "000003.1"].map(|it| {
                let tag = tagwarden_epc::Identifier::parse(&format!(
                    "urn:epc:tag:sgtin-96:1.0614141.{it}"
                ));
                site.classes[0].contains(&tag.unwrap().epc().unwrap())
            })
        };
        assert_eq!(
            members("where.storage = 'CHILLED'"),
            [true, false, true, false]
        );
        assert_eq!(
            members("where.storage = ['dry', 'chilled']"),
            [true, true, true, false]
        );
        assert_eq!(
            members("where = { storage = 'chilled', name = 'milk' }"),
            [true, false, false, false]
        );
        assert_eq!(
            members("where.storage = 'chilled'\nepc = ['urn:epc:idpat:sgtin:0614141.000002.*']"),
            [false, false, true, false]
        );
    }

    #[test]
    fn a_column_or_value_that_the_catalogue_lacks_is_named() {
        assert!(
            site("where.storge = 'dry'")
                .unwrap_err()
                .contains("did you mean `storage`?")
        );
        assert!(
            site("where.storage = 'chiled'").unwrap().warnings[0]
                .contains("did you mean `chilled`?")
        );
    }

    #[test]
    fn examples_are_members_and_differ() {
        let patterns = [
            "31",
            "E28",
            "urn:epc:pat:sscc-96:*.*.*",
            "urn:epc:pat:sscc-96:2.4012345678.*",
            "urn:epc:idpat:sgtin:*.*.*",
            "urn:epc:pat:sgtin-96:[2-3].061414.*.[500-900]",
            "urn:epc:pat:sgtin-198:*.*.*.*",
            "urn:epc:pat:grai-96:*.*.*.*",
            "urn:epc:pat:giai-96:*.*.*",
            "urn:epc:pat:gid-96:*.*.*",
            "urn:epc:pat:sgln-96:*.*.*.*",
        ];
        let classes = patterns.map(|it| format!("epc = ['{it}']"));
        for class in classes
            .iter()
            .map(String::as_str)
            .chain(["where.storage = 'dry'"])
        {
            let site = site(class).unwrap();
            let [one, other] = [1, 30].map(|serial| site.classes[0].example(serial).expect(class));
            assert!(one != other && site.classes[0].contains(&other), "{class}");
        }
    }
}
