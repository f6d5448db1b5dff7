//! A product, as opposed to one item of it.

use super::elements;
use super::error::Error;
use super::gs1::parse_gtin;
use super::{Identifier, Urn, scan, web_address};

/// The 14-digit GTIN of a product that is given as a GTIN, an EPCIS class, a Digital Link or an
/// element string. A lot is passed over, since tags do not carry one.
pub fn parse_product(text: &str) -> Result<String, Error> {
    const LONGEST_GTIN: usize = 14;
    const NO_PRODUCT: Error =
        Error::Expected("one product, such as a GTIN or urn:epc:idpat:sgtin:0614141.812345.*");

    let (text, _) = scan::without_symbology(text.trim());
    if let Some(urn) = Urn::cut(text) {
        let (name, body) = urn.name_and_body();
        let fields: Vec<_> = body.splitn(3, '.').collect();
        return match (urn.kind.as_str(), name, &fields[..]) {
            ("idpat", "sgtin", [company, item, _]) | ("class", "lgtin", [company, item, _])
                if *item != "*" =>
            {
                let one = Identifier::parse(&format!("urn:epc:id:sgtin:{company}.{item}.0"))?;
                one.gtin().ok_or(NO_PRODUCT)
            }
            _ => Err(NO_PRODUCT),
        };
    }
    let scanned = scan::with_true_separators(text);
    let elements = match web_address(text) {
        Some(link) => elements::of_link(link)?,
        None if text.starts_with('(') => elements::in_brackets(text),
        None if text.len() > LONGEST_GTIN && text.starts_with("01") => scan::elements(&scanned)?,
        None => return parse_gtin(text),
    };
    let gtin = elements.iter().find(|(ai, _)| *ai == "01");
    parse_gtin(&gtin.ok_or(NO_PRODUCT)?.1)
}
