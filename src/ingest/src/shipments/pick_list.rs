//! A pick list as CSV: a row for each tag, or for each GTIN with its quantity.

use ahash::HashMap;

use super::{Shipment, goods, shown, sscc, tag};
use crate::files::{SEPARATORS, split_cells};

/// In lower case, without spaces or punctuation. The first that is there is taken.
const LOAD: [&str; 5] = ["load", "shipment", "delivery", "loadid", "shipmentid"];
const SSCC: [&str; 4] = ["sscc", "sscc18", "palletsscc", "nve"];
const PALLET: [&str; 1] = ["pallet"];
const TAG: [&str; 2] = ["epc", "tag"];
const GTIN: [&str; 5] = ["gtin", "gtin14", "ean", "ean13", "upc"];
const QUANTITY: [&str; 3] = ["quantity", "qty", "count"];

const MOST_TITLE_LINES: usize = 20;

struct Columns {
    separator: u8,
    width: usize,
    load: Option<usize>,
    pallet: Option<usize>,
    sscc: Option<usize>,
    tag: Option<usize>,
    gtin: Option<usize>,
    quantity: Option<usize>,
}

impl Columns {
    fn of(line: &str) -> Option<Self> {
        let split = |separator| Some((separator, split_cells(line, separator).ok()?.0));
        let splits = SEPARATORS.into_iter().rev().filter_map(split);
        let (separator, cells) = splits.max_by_key(|(_, cells)| cells.len())?;
        let names = Vec::from_iter(cells.iter().map(|it| {
            it.to_lowercase()
                .replace(|it: char| !it.is_alphanumeric(), "")
        }));
        let find = |known: &[&str]| {
            (known.iter()).find_map(|known| names.iter().position(|it| it == known))
        };
        let columns = Self {
            separator,
            width: names.len(),
            load: find(&LOAD),
            pallet: find(&PALLET),
            sscc: find(&SSCC),
            tag: find(&TAG),
            gtin: find(&GTIN),
            quantity: find(&QUANTITY),
        };
        (columns
            .pallet
            .or(columns.sscc)
            .or(columns.tag)
            .or(columns.gtin))
        .map(|_| columns)
    }

    fn known(&self) -> usize {
        let all = [
            self.load,
            self.pallet,
            self.sscc,
            self.tag,
            self.gtin,
            self.quantity,
        ];
        all.iter().flatten().count()
    }
}

pub fn read(text: &str) -> Result<Vec<Shipment>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.split_inclusive('\n');
    // A title may have one of the words too.
    let (mut line, columns) = ((1..=MOST_TITLE_LINES).zip(lines.clone()))
        .filter_map(|(number, line)| Some((number, Columns::of(line)?)))
        .min_by_key(|(_, columns)| std::cmp::Reverse(columns.known()))
        .ok_or("this is not X12, EDIFACT or EPCIS; as a pick list, it needs a column `sscc` or `epc`, or `gtin` and `quantity`")?;
    let mut rest = &text[lines.take(line).map(str::len).sum::<usize>()..];

    let (mut shipments, mut positions) = (Vec::<Shipment>::new(), HashMap::default());
    let (mut current, mut follows_packed_goods) = (0, false);
    while !rest.is_empty() {
        let at = line + 1;
        let error = |cause: String| format!("line {at}: {cause}");
        let (cells, length) =
            split_cells(rest, columns.separator).map_err(|it| error(it.to_string()))?;
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
        if cells.iter().all(|it| it.is_empty()) {
            continue;
        }
        if cells.iter().skip(columns.width).any(|it| !it.is_empty()) {
            return Err(error("the row has more cells than the heading".into()));
        }
        // These are how a spreadsheet is made to keep digits as text.
        let cell = |column: Option<usize>| {
            Some(cells.get(column?)?.trim_matches(['=', '"', '\''])).filter(|it| !it.is_empty())
        };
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

/// Digits alone, fewer than an EPC has, are an SSCC or what a spreadsheet has left of one.
fn any_tag(text: &str) -> Result<String, String> {
    const SHORTEST_EPC: usize = 24;

    match text.len() < SHORTEST_EPC && text.bytes().all(|it| it.is_ascii_digit()) {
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
