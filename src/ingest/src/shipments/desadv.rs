//! EDIFACT's despatch advice, as EANCOM has it too.

use super::segments::{self, Delimiters, Hierarchy, Segment, details};
use super::{NOT_WHOLE, RangeBudget, Shipment, goods, shown};

const SSCC_QUALIFIERS: [&str; 2] = ["BJ", "AW"];
/// The book trade gives an ISBN, which is a GTIN, as `IB` or with no type.
const GTIN_TYPES: [&str; 5] = ["SRV", "EN", "UP", "IB", ""];
const DESPATCHED: &str = "12";
/// Cancellation, addition, deletion and change.
const PARTIAL_FUNCTIONS: [&str; 4] = ["1", "2", "3", "4"];
const SUB_LINE: &str = "1";
/// A `PIA` with this function identifies the product, and does not only describe it.
const IDENTIFICATION: &str = "5";

pub fn read(text: &str) -> Result<Vec<Shipment>, String> {
    let (advice, text) = match text.strip_prefix("UNA") {
        Some(rest) => rest
            .split_at_checked(6)
            .ok_or("`UNA` lacks its six characters")?,
        None => (":+.? '", text),
    };
    let [component, element, _, release, _, segment] = Vec::from_iter(advice.chars())[..] else {
        return Err("`UNA` lacks its six characters".into());
    };
    let delimiters = Delimiters {
        segment,
        element,
        component: Some(component),
        release: Some(release).filter(|&it| it != ' '),
    };
    let (segments, mut budget) = (segments::split(text, &delimiters)?, RangeBudget::new());
    let messages = segments::messages(&segments, ["UNH", "UNT"])?;
    messages
        .into_iter()
        .map(|it| shipment(it, &mut budget))
        .collect()
}

fn shipment(message: &[Segment], budget: &mut RangeBudget) -> Result<Shipment, String> {
    if message[0].get(2) != "DESADV" {
        let kind = shown(message[0].get(2));
        return Err(message[0].error(format!(
            "the message {kind} is not a despatch advice, DESADV"
        )));
    }
    let (mut shipment, mut levels) = (Shipment::default(), Hierarchy::default());
    // The present level of packing, its latest main line, and whichever unit is the latest.
    let mut level = shipment.add(None);
    let (mut main_line, mut unit, mut packs) = (level, level, Vec::new());
    for (at, segment) in message.iter().enumerate() {
        match segment.tag() {
            "BGM" if PARTIAL_FUNCTIONS.contains(&segment.get(3)) => {
                return Err(segment.error(NOT_WHOLE));
            }
            "BGM" => shipment.name = Some(segment.get(2).into()),
            "CPS" => {
                level = levels.add(segment, &mut shipment)?;
                (main_line, unit) = (level, level);
                packs.extend(
                    shipment.units[level]
                        .parent
                        .map(|_| (level, segment.place())),
                );
            }
            "GIN" if SSCC_QUALIFIERS.contains(&segment.get(1)) => {
                for range in (2..segment.element_count()).filter(|&it| !segment.get(it).is_empty())
                {
                    let ssccs = budget.ssccs(
                        segment.get(range),
                        segment.component(range, 1),
                        &segment.place(),
                    );
                    shipment.units[unit].tags.extend(ssccs);
                }
            }
            "LIN" => {
                // A line's own `GIN` names the packs that it alone is in.
                let rest = details(message, at, ["LIN", "CPS"]);
                if segment.get(4) == SUB_LINE {
                    unit = shipment.add(Some(main_line));
                } else {
                    unit = shipment.add(Some(level));
                    main_line = unit;
                }
                let line = line(segment, rest).map_err(|cause| segment.error(cause));
                shipment.units[unit].goods.push(line);
            }
            _ => {}
        }
    }
    shipment.refuse_empty(packs);
    Ok(shipment)
}

fn line<'a>(
    line: &'a Segment,
    mut rest: impl Iterator<Item = &'a Segment> + Clone,
) -> Result<serde_json::Value, String> {
    let identifications =
        (rest.clone()).filter(|it| it.tag() == "PIA" && it.get(1) == IDENTIFICATION);
    let mut numbers = [(line, 3)]
        .into_iter()
        .chain(identifications.map(|it| (it, 2)));
    let gtin = numbers
        .find(|&(it, at)| !it.get(at).is_empty() && GTIN_TYPES.contains(&it.component(at, 1)));
    let quantity = rest.find(|it| it.tag() == "QTY" && it.get(1) == DESPATCHED);
    // Either mark is a decimal one here; thousands are never separated.
    let quantity = quantity.map(|it| it.component(1, 1).replace(',', "."));
    goods(gtin.map(|(it, at)| it.get(at)), quantity.as_deref())
}
