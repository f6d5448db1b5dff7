//! `[catalog]`: what people know products and single things by.

use std::collections::BTreeSet;
use std::hash::Hash;

use ahash::HashMap;
use tagwarden_encoding::sheet::Sheet;
use tagwarden_epc::{Encoding, Epc, Identifier, TagKey, parse_gtin};
use tagwarden_model::Name;

use super::{Item, Size, Table};

/// The files are stored with the state, in every checkpoint.
const LARGEST_FILE: Size = Size(32_000_000);
const MOST_ERRORS: usize = 10;

/// In lower case, without spaces or punctuation. The first that is there is taken.
pub const GTIN_COLUMNS: [&str; 5] = ["gtin", "gtin14", "ean", "ean13", "upc"];
const TAG_COLUMNS: [&str; 3] = ["tag", "epc", "sscc"];

/// The cells of a row that are not empty, under their headings in lower case.
type Attributes = Vec<(Name, Name)>;

#[derive(Debug)]
struct Entry {
    line: usize,
    /// The GTIN or the tag, as it was written.
    written: Name,
    attributes: Attributes,
}

impl Entry {
    fn name(&self) -> Option<&str> {
        let name = self.attributes.iter().find(|(column, _)| column == "name");
        name.map(|(_, name)| name.as_str())
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// By GTIN of 14 digits.
    products: HashMap<String, Entry>,
    assets: HashMap<TagKey, Entry>,
}

impl Catalog {
    /// The thing's own name, or its product's, or else what is printed on it.
    pub fn label(&self, epc: &Epc) -> String {
        let own = self.asset_name(&epc.key());
        (own.or_else(|| self.product_name(&epc.gtin()?)))
            .map_or_else(|| epc.printed(), String::from)
    }

    /// The label, with the serial where the label is only the product's name.
    pub fn unique_label(&self, epc: &Epc) -> String {
        let is_of_product = self.asset_name(&epc.key()).is_none()
            && epc
                .gtin()
                .is_some_and(|it| self.product_name(&it).is_some());
        match epc.serial().filter(|_| is_of_product) {
            Some(serial) => format!("{} #{serial}", self.label(epc)),
            None => self.label(epc),
        }
    }

    /// The same for a tag that another system has named, unless its own words are as good.
    pub fn unique_label_of(&self, tag: &Identifier) -> Option<String> {
        let encoded = || {
            tag.digital_link()?;
            Some(self.unique_label(&tag.encode(Encoding::default()).ok()?))
        };
        self.asset_name(&tag.key())
            .map(String::from)
            .or_else(encoded)
    }

    pub fn product_name(&self, gtin: &str) -> Option<&str> {
        self.products.get(gtin)?.name()
    }

    fn asset_name(&self, key: &TagKey) -> Option<&str> {
        self.assets.get(key)?.name()
    }

    /// Those of its product, and its own, which prevail.
    pub fn attributes(&self, epc: &Epc) -> Vec<&(Name, Name)> {
        let own = self
            .assets
            .get(&epc.key())
            .map_or(&[][..], |it| &it.attributes);
        let product = epc.gtin().and_then(|gtin| self.products.get(&gtin));
        let is_inherited = |it: &&(Name, Name)| own.iter().all(|(column, _)| *column != it.0);
        product
            .into_iter()
            .flat_map(|it| &it.attributes)
            .filter(is_inherited)
            .chain(own)
            .collect()
    }

    /// Each attribute that anything has, in alphabetical order.
    pub fn columns(&self) -> Vec<Name> {
        let columns = BTreeSet::from_iter(self.cells().map(|(column, _)| column));
        columns.into_iter().cloned().collect()
    }

    /// Those of one column, in lower case.
    pub(super) fn values(&self, column: &str) -> BTreeSet<String> {
        let cells = self.cells().filter(|it| it.0 == column);
        cells.map(|(_, value)| value.to_lowercase()).collect()
    }

    fn cells(&self) -> impl Iterator<Item = &(Name, Name)> {
        let rows = self.products.values().chain(self.assets.values());
        rows.flat_map(|it| &it.attributes)
    }

    pub(super) fn gtins(&self) -> BTreeSet<&str> {
        self.products.keys().map(String::as_str).collect()
    }

    /// The GTINs and names of the products that have a name, in no useful order.
    pub fn products(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.products.iter()).filter_map(|(gtin, row)| Some((gtin.as_str(), row.name()?)))
    }

    /// The same for single things, each by its tag as that was written.
    pub fn assets(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.assets.values()).filter_map(|row| Some((row.written.as_str(), row.name()?)))
    }
}

pub(super) fn read(root: &Table<'_>) -> Catalog {
    let Some(table) = root.get::<Table<'_>>("catalog") else {
        return Catalog::default();
    };
    let products = (table.get("products")).and_then(|item| read_file(item, &GTIN_COLUMNS, gtin));
    let assets = (table.get("assets")).and_then(|item| read_file(item, &TAG_COLUMNS, tag));
    Catalog {
        products: products.unwrap_or_default(),
        assets: assets.unwrap_or_default(),
    }
}

/// A spreadsheet drops the zeros before a number, and a GTIN is the same GTIN without them.
fn gtin(text: &str) -> Result<String, String> {
    let digits = text.replace([' ', '-'], "");
    let is_short = (7..14).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
    let whole = if is_short {
        format!("{digits:0>14}")
    } else {
        digits
    };
    parse_gtin(&whole).map_err(|error| error.to_string())
}

fn tag(text: &str) -> Result<TagKey, String> {
    let is_cut_sscc = (15..=16).contains(&text.len())
        && text.bytes().all(|it| it.is_ascii_digit())
        && Identifier::parse(&format!("{text:0>18}")).is_ok();
    if is_cut_sscc {
        return Err("it may be an SSCC that has lost its zeros; write all 18 digits, or put `0x` before hex".into());
    }
    (Identifier::parse(text).map(|it| it.key())).map_err(|error| error.to_string())
}

fn read_file<K: Eq + Hash>(
    item: Item<'_>,
    key_names: &[&str],
    key_of: fn(&str) -> Result<K, String>,
) -> Option<HashMap<K, Entry>> {
    let (path, bytes) = item.include()?;
    let (path, key_name) = (path.display(), key_names[0]);
    if bytes.len() as u64 > LARGEST_FILE.0 {
        return item.refuse(format!("{path} is larger than {LARGEST_FILE}"));
    }
    let sheet = Sheet::read(&tagwarden_encoding::decode(&bytes), &[key_names, &["name"]]);
    let Some((key_column, sheet)) = sheet.and_then(|it| Some((it.column(key_names)?, it))) else {
        return item.refuse(format!("{path} needs to be CSV with a column `{key_name}`"));
    };
    let columns = Vec::from_iter(sheet.heading.iter().map(|it| Name::from(it.to_lowercase())));
    let mut named = columns.iter().enumerate().filter(|(_, it)| !it.is_empty());
    if let Some((_, twice)) = named.find(|(at, it)| columns[..*at].contains(it)) {
        return item.refuse(format!("{path} has two columns `{twice}`"));
    }
    if !columns.iter().any(|it| it == "name") {
        let help = "give it a column `name`, for screens and tables to show";
        (item.document.problems).warning(item.at(), format!("{path} names nothing"), help);
    }

    let mut rows: HashMap<K, Entry> = HashMap::default();
    let errors = sheet.rows().filter_map(|row| {
        let mut add = || {
            let row = row.as_ref().map_err(String::clone)?;
            let line = row.line;
            let text =
                (row.cell(key_column)).ok_or(format!("line {line}: `{key_name}` is empty"))?;
            let text_start = &text[..text.floor_char_boundary(80)];
            let key =
                key_of(text).map_err(|cause| format!("line {line}, `{text_start}`: {cause}"))?;
            let others = columns
                .iter()
                .enumerate()
                .filter(|(at, it)| *at != key_column && !it.is_empty());
            let cells =
                others.filter_map(|(at, column)| Some((column.clone(), row.cell(at)?.into())));
            let attributes = Attributes::from_iter(cells);
            let entry = || Entry {
                line,
                written: text.into(),
                attributes: attributes.clone(),
            };
            match rows.entry(key).or_insert_with(entry) {
                earlier if earlier.attributes == attributes => Ok(()),
                earlier => Err(format!(
                    "line {line}: `{text_start}` is described otherwise on line {}",
                    earlier.line
                )),
            }
        };
        add().err()
    });
    for error in errors.take(MOST_ERRORS) {
        item.refuse::<()>(format!("{path}, {error}"));
    }
    Some(rows)
}

#[cfg(test)]
mod tests {
    use crate::{Site, Source};

    use super::*;

    const CASE: &str = "3074257BF7194E4000001A85";
    const PALLET: &str = "3154257BF4499602D2000000";

    fn site(products: &[u8], assets: &str) -> Result<Site, String> {
        let mut source = Source::new("site.toml", "catalog = { products = 'p', assets = 'a' }");
        source.included = vec![("p".into(), products.into()), ("a".into(), assets.into())];
        Site::from_source(source).map_err(|it| it.to_string())
    }

    #[test]
    fn a_label_is_the_own_name_or_the_products_or_what_is_printed() {
        let [case, pallet]: [Epc; 2] = [CASE, PALLET].map(|it| it.parse().unwrap());
        let labels = |products: &str, assets: &str| {
            let catalog = site(products.as_bytes(), assets).unwrap().catalog;
            [
                catalog.label(&case),
                catalog.unique_label(&case),
                catalog.label(&pallet),
            ]
        };
        let printed = "(01)80614141123458(21)6789";
        assert_eq!(
            labels("gtin", "tag"),
            [printed, printed, "106141412345678908"]
        );
        let products = "gtin,name\n80614141123458,Oats";
        assert_eq!(
            labels(products, "tag,name\n(00)106141412345678908,Cage 7"),
            ["Oats", "Oats #6789", "Cage 7"]
        );
        assert_eq!(
            labels(products, &format!("tag,name\n{CASE},Sample"))[..2],
            ["Sample", "Sample"]
        );
    }

    #[test]
    fn a_things_own_attributes_prevail() {
        let products = b"gtin,name,storage\n80614141123458,Oats,dry";
        let site = site(products, &format!("tag,name,storage\n{CASE},,chilled")).unwrap();
        let attributes = site.catalog.attributes(&CASE.parse().unwrap());
        assert_eq!(
            attributes,
            [
                &("name".into(), "Oats".into()),
                &("storage".into(), "chilled".into())
            ]
        );
    }

    #[test]
    fn a_file_is_read_as_spreadsheets_save_it() {
        for saved in [
            &b"\xEF\xBB\xBFGTIN,Name\r\n00036000291452,\"M\xC3\xBCsli\"\r\n,\r\n"[..],
            b"sep=;\nName;EAN;\nM\xFCsli;36000291452;\n",
            b"Products\r\rgtin\tname\r=\"036000291452\"\t M\xFCsli \r'036000291452\tM\xFCsli",
        ] {
            let site = site(saved, "tag,name").unwrap();
            assert_eq!(
                Vec::from_iter(site.catalog.products()),
                [("00036000291452", "Müsli")]
            );
        }
    }

    #[test]
    fn a_bad_row_is_named_with_its_cause() {
        for (products, assets, cause) in [
            ("sku,name\n1,a", "tag", "a column `gtin`"),
            ("gtin,name,Name", "tag", "two columns `name`"),
            (
                "gtin,name\n\n80614141123459,a",
                "tag",
                "line 3, `80614141123459`",
            ),
            ("gtin,name\n8.06141E+13,a", "tag", "spreadsheet"),
            ("gtin,name\n,a", "tag", "line 2: `gtin` is empty"),
            ("gtin,name\n80614141123458,a,b", "tag", "more cells"),
            ("gtin,name\n80614141123458,\"a\n", "tag", "never closed"),
            (
                "gtin,name\n36000291452,a\n036000291452,b",
                "tag",
                "otherwise on line 2",
            ),
            ("gtin", "tag,name\n6141410000000012,a", "lost its zeros"),
            ("gtin", "tag,name\ncage,a", "a, line 2, `cage`"),
        ] {
            let errors = site(products.as_bytes(), assets).unwrap_err();
            assert!(errors.contains(cause), "{products} {assets}: {errors}");
        }
    }
}
