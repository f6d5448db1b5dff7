//! An EPCIS document, as 2.0's JSON or as XML.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tagwarden_site::ale::xml::{self, Element};

use super::{NOT_WHOLE, Shipment, goods, shown, tag};

type Line = Result<serde_json::Value, String>;

/// Packing goes no deeper, unless the document has a thing packed in itself.
const DEEPEST: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    action: String,
    biz_step: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    #[serde(alias = "childEPCs")]
    epc_list: Vec<String>,
    #[serde(alias = "childQuantityList")]
    quantity_list: Vec<Quantity>,
    biz_transaction_list: Vec<Transaction>,
    error_declaration: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Quantity {
    epc_class: String,
    quantity: Option<serde_json::Number>,
    uom: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    #[serde(default, rename = "type")]
    kind: String,
    biz_transaction: String,
}

pub fn from_json(text: &str) -> Result<Vec<Shipment>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Document {
        epcis_body: Body,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        event_list: Vec<Event>,
    }

    let document: Document =
        serde_json::from_str(text).map_err(|error| format!("not an EPCIS document: {error}"))?;
    shipments(&document.epcis_body.event_list)
}

pub fn from_xml(bytes: &[u8]) -> Result<Vec<Shipment>, String> {
    let events = xml::parse(bytes, |root| {
        Some(Vec::from_iter(
            root.child("EPCISBody")?.list("EventList").map(xml_event),
        ))
    })?;
    shipments(&events.ok_or("not an EPCIS document: it has no `EPCISBody`")?)
}

fn xml_event(event: Element<'_>) -> Event {
    let text = |element: Element<'_>, name| element.value(name).map(String::from);
    let quantity = |it: Element<'_>| Quantity {
        epc_class: text(it, "epcClass").unwrap_or_default(),
        quantity: text(it, "quantity").and_then(|it| it.parse().ok()),
        uom: text(it, "uom"),
    };
    let transaction = |it: Element<'_>| Transaction {
        kind: it.attribute("type").unwrap_or_default().into(),
        biz_transaction: it.text(),
    };
    Event {
        action: text(event, "action").unwrap_or_default(),
        biz_step: text(event, "bizStep").unwrap_or_default(),
        parent: text(event, "parentID"),
        error_declaration: (event
            .child("baseExtension")
            .unwrap_or(event)
            .child("errorDeclaration"))
        .map(|_| IgnoredAny),
        epc_list: (event.list("epcList").chain(event.list("childEPCs")))
            .map(Element::text)
            .collect(),
        quantity_list: (event
            .list("quantityList")
            .chain(event.list("childQuantityList")))
        .map(quantity)
        .collect(),
        biz_transaction_list: event.list("bizTransactionList").map(transaction).collect(),
    }
}

/// A term of the Core Business Vocabulary, from its URN, its web address or its bare word.
fn term(text: &str) -> &str {
    text.rsplit([':', '-', '/']).next().unwrap_or(text)
}

/// The events of the last step towards the truck say what goes, or all of them if there are none.
/// Aggregations say what is in what.
fn shipments(events: &[Event]) -> Result<Vec<Shipment>, String> {
    let has_step = |step: &&str| events.iter().any(|it| term(&it.biz_step) == *step);
    let step = ["shipping", "departing", "loading"]
        .into_iter()
        .find(has_step);
    let is_going = |event: &Event| {
        step.map_or(event.action != "DELETE", |step| {
            term(&event.biz_step) == step
        })
    };
    let takes_back = |event: &Event| {
        event.error_declaration.is_some()
            || term(&event.biz_step) == "void_shipping"
            || is_going(event) && event.action == "DELETE"
    };
    if let Some(position) = events.iter().position(takes_back) {
        return Err(format!("event {}: {NOT_WHOLE}", position + 1));
    }
    // An event that names no shipment belongs to the only one, if there is only one.
    let names = HashSet::from_iter(events.iter().filter_map(name));
    let only = names.iter().next().filter(|_| names.len() == 1).copied();
    let mut going = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|it| is_going(it)) {
        going.entry(name(event).or(only)).or_default().push(event);
    }
    let (packing, mut seen) = (Packing::of(events), HashMap::default());
    (going.into_iter())
        .map(|(name, going)| shipment(name, &going, &packing, &mut seen))
        .collect()
}

/// `seen` has the shipment of each thing that is in one so far.
fn shipment<'a>(
    name: Option<&'a str>,
    going: &[&'a Event],
    packing: &Packing<'a>,
    seen: &mut HashMap<&'a str, Option<&'a str>>,
) -> Result<Shipment, String> {
    let mut shipment = Shipment {
        name: name.map(String::from),
        ..Shipment::default()
    };
    let loose = shipment.add(None);
    let mut listed = Vec::new();
    for event in going {
        match &event.parent {
            Some(parent) => listed.push(parent.as_str()),
            None => {
                listed.extend(event.epc_list.iter().map(String::as_str));
                shipment.units[loose]
                    .goods
                    .extend(event.quantity_list.iter().map(line));
            }
        }
    }
    let all = HashSet::from_iter(listed.iter().copied());
    let mut waiting = Vec::new();
    for id in listed.into_iter().rev() {
        if !packing.holders(id)?.iter().any(|it| all.contains(it)) {
            waiting.push((id, None));
        }
    }
    while let Some((id, parent)) = waiting.pop() {
        let earlier = seen.insert(id, name);
        if earlier.is_some_and(|other| other != name) {
            return Err(format!("{} is in two shipments", shown(id)));
        } else if earlier.is_none() {
            let unit = shipment.add(parent);
            shipment.units[unit].tags.push(tag(id));
            if let Some((children, quantities)) = packing.contents.get(id) {
                let still_in = children
                    .iter()
                    .rev()
                    .filter(|it| packing.parents.get(*it) == Some(&id));
                waiting.extend(still_in.map(|&child| (child, Some(unit))));
                shipment.units[unit]
                    .goods
                    .extend(quantities.iter().cloned());
            }
        }
    }
    Ok(shipment)
}

/// What is in what once all the events have happened, in the document's order.
#[derive(Default)]
struct Packing<'a> {
    parents: HashMap<&'a str, &'a str>,
    /// It may list children that have been taken out since.
    contents: HashMap<&'a str, (Vec<&'a str>, Vec<Line>)>,
}

impl<'a> Packing<'a> {
    fn of(events: &'a [Event]) -> Self {
        let mut packing = Self::default();
        for event in events {
            let Some(parent) = event.parent.as_deref() else {
                continue;
            };
            let (children, quantities) = packing.contents.entry(parent).or_default();
            let named = event.epc_list.iter().map(String::as_str);
            if event.action != "DELETE" {
                children.extend(named.clone());
                // An observation says again what an addition has said.
                if event.action == "OBSERVE" && !event.quantity_list.is_empty() {
                    quantities.clear();
                }
                quantities.extend(event.quantity_list.iter().map(line));
                packing.parents.extend(named.map(|child| (child, parent)));
            } else if event.epc_list.is_empty() && event.quantity_list.is_empty() {
                quantities.clear();
                children
                    .drain(..)
                    .for_each(|child| _ = packing.parents.remove(child));
            } else {
                let unsure = || {
                    Err(format!(
                        "{}: some of its items were taken out again; send what is left",
                        shown(parent)
                    ))
                };
                quantities.extend(event.quantity_list.first().map(|_| unsure()));
                named.for_each(|child| _ = packing.parents.remove(child));
            }
        }
        packing
    }

    fn holders(&self, id: &str) -> Result<Vec<&'a str>, String> {
        let parent = |id: &str| self.parents.get(id).copied();
        let holders =
            Vec::from_iter(std::iter::successors(parent(id), |it| parent(it)).take(DEEPEST));
        match holders.len() {
            DEEPEST => Err(format!("{} is packed in a circle", shown(id))),
            _ => Ok(holders),
        }
    }
}

/// The despatch advice's number, or else the bill of lading's.
fn name(event: &Event) -> Option<&str> {
    let of_kind = |kind| (event.biz_transaction_list.iter()).find(|it| term(&it.kind) == kind);
    let id = &["desadv", "bol"]
        .into_iter()
        .find_map(of_kind)?
        .biz_transaction;
    id.rsplit([':', '/']).find(|it| !it.is_empty())
}

fn line(quantity: &Quantity) -> Line {
    let class = &quantity.epc_class;
    let count = quantity.quantity.as_ref().map(ToString::to_string);
    let line = match quantity.uom {
        Some(_) => Err("it is measured, not counted".into()),
        None => goods(Some(class), count.as_deref()),
    };
    line.map_err(|cause| format!("{}: {cause}", shown(class)))
}
