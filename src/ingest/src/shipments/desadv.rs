//! EDIFACT's despatch advice, as EANCOM has it too.

use super::segments::{self, Delimiters, Hierarchy, Segment, details};
use super::{RangeBudget, Shipment, goods, shown};

const SSCC_QUALIFIERS: [&str; 2] = ["BJ", "AW"];
/// The book trade gives an ISBN, which is a GTIN, as `IB` or with no type.
const GTIN_TYPES: [&str; 5] = ["SRV", "EN", "UP", "IB", ""];
const DESPATCHED: &str = "12";
const CANCELLATION: &str = "1";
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
    let (mut unit, mut has_lines) = (shipment.add(None), false);
    for (at, segment) in message.iter().enumerate() {
        match segment.tag() {
            "BGM" if segment.get(3) == CANCELLATION => {
                return Err(segment.error("it cancels its shipment; close that load instead"));
            }
            "BGM" => shipment.name = Some(segment.get(2).into()),
            "CPS" => (unit, has_lines) = (levels.add(segment, &mut shipment)?, false),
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
                let level = if has_lines {
                    shipment.units[unit].parent
                } else {
                    Some(unit)
                };
                (unit, has_lines) = (shipment.add(level), true);
                let line = line(segment, rest).map_err(|cause| segment.error(cause));
                shipment.units[unit].goods.push(line);
            }
            _ => {}
        }
    }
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
