//! A pick list as CSV: a row for each tag, or for each GTIN with its quantity.

use ahash::HashMap;
use tagwarden_encoding::sheet::Sheet;
use tagwarden_epc::Identifier;
use tagwarden_site::GTIN_COLUMNS as GTIN;

use super::{Shipment, goods, shown, sscc, tag};

/// In lower case, without spaces or punctuation. The first that is there is taken.
const LOAD: [&str; 5] = ["load", "shipment", "delivery", "loadid", "shipmentid"];
const SSCC: [&str; 4] = ["sscc", "sscc18", "palletsscc", "nve"];
const PALLET: [&str; 1] = ["pallet"];
const TAG: [&str; 2] = ["epc", "tag"];
const QUANTITY: [&str; 3] = ["quantity", "qty", "count"];

struct Columns {
    load: Option<usize>,
    pallet: Option<usize>,
    sscc: Option<usize>,
    tag: Option<usize>,
    gtin: Option<usize>,
    quantity: Option<usize>,
}

impl Columns {
    fn of(sheet: &Sheet) -> Option<Self> {
        let [pallet, sscc, tag, gtin] =
            [&PALLET[..], &SSCC, &TAG, &GTIN].map(|it| sheet.column(it));
        pallet.or(sscc).or(tag).or(gtin).map(|_| Self {
            load: sheet.column(&LOAD),
            pallet,
            sscc,
            tag,
            gtin,
            quantity: sheet.column(&QUANTITY),
        })
    }
}

pub fn read(text: &str) -> Result<Vec<Shipment>, String> {
    let (columns, sheet) = Sheet::read(text, &[&LOAD, &PALLET, &SSCC, &TAG, &GTIN, &QUANTITY])
        .and_then(|sheet| Some((Columns::of(&sheet)?, sheet)))
        .ok_or("this is not X12, EDIFACT or EPCIS; as a pick list, it needs a column `sscc` or `epc`, or `gtin` and `quantity`")?;

    let (mut shipments, mut positions) = (Vec::<Shipment>::new(), HashMap::default());
    let (mut current, mut follows_packed_goods) = (0, false);
    for row in sheet.rows() {
        let row = row?;
        let error = |cause: String| format!("line {}: {cause}", row.line);
        let cell = |column: Option<usize>| row.cell(column?);
        // A load's name holds for the rows below it too.
        let name = cell(columns.load).map(String::from);
        let before = current;
        if name.is_some() || shipments.is_empty() {
            current = *positions.entry(name.clone()).or_insert_with(|| {
                shipments.push(Shipment {
                    name,
                    ..Shipment::default()
                });
                shipments.len() - 1
            });
        }
        let shipment = &mut shipments[current];
        let within = [cell(columns.sscc).map(sscc), cell(columns.tag).map(any_tag)];
        // Beside a better column, `pallet` may be only a running number.
        let is_alone = within.iter().all(Option::is_none);
        let pallet = (cell(columns.pallet).map(any_pallet)).filter(|it| it.is_ok() || is_alone);
        let (mut unit, mut is_packed) = (shipment.add(None), false);
        for id in [pallet].into_iter().chain(within).flatten() {
            (unit, is_packed) = (shipment.add(Some(unit)), true);
            shipment.units[unit].tags.push(id.map_err(error));
        }
        let has_goods = cell(columns.gtin).is_some();
        if follows_packed_goods && current == before && !is_packed {
            return Err(error("the row has no pack, so it may or may not be in the one above; repeat that, or put loose items first".into()));
        }
        follows_packed_goods = is_packed && has_goods;
        let unit = &mut shipment.units[unit];
        if has_goods || !is_packed {
            let line = match cell(columns.quantity) {
                Some(text) if may_be_thousands(text) => Err(format!(
                    "the quantity {} may or may not be thousands; write digits only",
                    shown(text)
                )),
                text => goods(
                    cell(columns.gtin),
                    text.map(|it| it.replace(',', ".")).as_deref(),
                ),
            };
            unit.goods.push(line.map_err(error));
        }
    }
    Ok(shipments)
}

/// Digits alone, fewer than an EPC has, are a scan, an SSCC or what a spreadsheet has left of one.
fn any_tag(text: &str) -> Result<String, String> {
    const SHORTEST_EPC: usize = 24;

    match text.len() < SHORTEST_EPC && text.bytes().all(|it| it.is_ascii_digit()) {
        true if Identifier::parse(text).is_ok_and(|it| it.other_reading().is_some()) => tag(text),
        true => sscc(text),
        false => tag(text),
    }
}

/// A short word such as `A1` would pass for hex.
fn any_pallet(text: &str) -> Result<String, String> {
    if text.len() < 18 {
        sscc(text)
    } else {
        any_tag(text)
    }
}

fn may_be_thousands(quantity: &str) -> bool {
    (quantity.rsplit_once(['.', ','])).is_some_and(|(_, end)| end.len() == 3)
}
