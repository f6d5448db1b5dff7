//! X12's ship notice, transaction set 856.

use super::segments::{self, Delimiters, Hierarchy, Segment, details};
use super::{NOT_WHOLE, RangeBudget, Shipment, goods, shown};

const SSCC_QUALIFIERS: [&str; 2] = ["GM", "AA"];
/// The number of a case comes before that of what is in it.
const GTIN_QUALIFIERS: [&str; 4] = ["UK", "EN", "UP", "EO"];
/// Cancellation, addition, deletion and change.
const PARTIAL_PURPOSES: [&str; 4] = ["01", "02", "03", "04"];
/// Tare, pack and item.
const PHYSICAL_LEVELS: [&str; 3] = ["T", "P", "I"];

pub fn read(text: &str) -> Result<Vec<Shipment>, String> {
    let segments = segments::split(text, &delimiters(text)?)?;
    let mut budget = RangeBudget::new();
    let messages = segments::messages(&segments, ["ST", "SE"])?;
    messages
        .into_iter()
        .map(|it| shipment(it, &mut budget))
        .collect()
}

/// `ISA` is not always padded, so its 16 elements are counted. The last is one character.
fn delimiters(text: &str) -> Result<Delimiters, String> {
    let (element, segment) = match text.strip_prefix("ISA") {
        Some(rest) => {
            let element = rest.chars().next().unwrap_or('*');
            let last = rest.splitn(17, element).nth(16).unwrap_or_default();
            let mut after = last.trim_start_matches(['\r', '\n']).chars();
            let after = after.next().map_or("", |_| after.as_str());
            // A line end is the terminator only if no other follows it.
            let other = after
                .trim_start()
                .chars()
                .next()
                .filter(|it| !it.is_alphanumeric());
            let end = other.or(after.chars().next());
            let end = end.filter(|it| !it.is_alphanumeric() && *it != element);
            (
                element,
                end.ok_or("`ISA` does not have its 16 elements and a segment terminator")?,
            )
        }
        None => ('*', if text.contains('~') { '~' } else { '\n' }),
    };
    Ok(Delimiters {
        segment,
        element,
        component: None,
        release: None,
    })
}

fn shipment(message: &[Segment], budget: &mut RangeBudget) -> Result<Shipment, String> {
    if message[0].get(1) != "856" {
        let kind = shown(message[0].get(1));
        return Err(message[0].error(format!("transaction set {kind} is not a ship notice, 856")));
    }
    let (mut shipment, mut levels) = (Shipment::default(), Hierarchy::default());
    let (mut unit, mut packs) = (shipment.add(None), Vec::new());
    for (at, segment) in message.iter().enumerate() {
        match segment.tag() {
            "BSN" if PARTIAL_PURPOSES.contains(&segment.get(1)) => {
                return Err(segment.error(NOT_WHOLE));
            }
            "BSN" => shipment.name = Some(segment.get(2).into()),
            "HL" => {
                unit = levels.add(segment, &mut shipment)?;
                packs.extend(
                    PHYSICAL_LEVELS
                        .contains(&segment.get(3))
                        .then(|| (unit, segment.place())),
                );
            }
            "MAN" => {
                let is_sscc = |&at: &usize| SSCC_QUALIFIERS.contains(&segment.get(at));
                for at in [1, 4].into_iter().filter(is_sscc) {
                    let ssccs =
                        budget.ssccs(segment.get(at + 1), segment.get(at + 2), &segment.place());
                    shipment.units[unit].tags.extend(ssccs);
                }
            }
            "LIN" => {
                let mut rest = details(message, at, ["LIN", "HL"]);
                let quantity = rest.find(|it| it.tag() == "SN1").map(|it| it.get(2));
                let line = goods(gtin(segment), quantity).map_err(|cause| segment.error(cause));
                shipment.units[unit].goods.push(line);
            }
            _ => {}
        }
    }
    shipment.refuse_empty(packs);
    Ok(shipment)
}

fn gtin(line: &Segment) -> Option<&str> {
    let with = |qualifier| {
        (2..line.element_count())
            .step_by(2)
            .find(|&at| line.get(at) == qualifier)
    };
    Some(line.get(GTIN_QUALIFIERS.into_iter().find_map(with)? + 1))
}
