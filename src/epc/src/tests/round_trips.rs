use proptest::prelude::*;
use proptest::string::string_regex;
use proptest::test_runner::TestRunner;

use super::{seeded, tag};
use crate::field::{COMPANY_DIGITS, Charset, Kind, Value};
use crate::scheme::{Codec, Layout, SCHEMES, Width};
use crate::{Encoding, Epc, GroupPattern, Identifier, Masks, Pattern, Scheme, Tag};

/// Any text that the field at `index` may hold in `scheme`.
fn field_text(scheme: &Scheme, index: usize, company_digits: usize) -> BoxedStrategy<String> {
    let kind = scheme.family.fields[index].kind;
    let (min, max) = kind.lengths(company_digits);
    let codec = match scheme.layout {
        Layout::Classic { codecs, .. } => Some(codecs[index]),
        Layout::Plus { .. } => None,
    };
    let up_to = |max: u64| {
        prop_oneof![Just(0), Just(max), 0..=max]
            .prop_map(|number| number.to_string())
            .boxed()
    };
    let regex = match (kind, codec) {
        (Kind::Company, _) => format!("[0-9]{{{company_digits}}}"),
        (Kind::Integer(max), Some(Codec::Integer(Width::Bits(bits)))) => {
            return up_to(max.min((1 << bits) - 1));
        }
        (Kind::Integer(max), _) => return up_to(max),
        (_, Some(Codec::Integer(width))) => return up_to((1 << width.bits(company_digits)) - 1),
        (_, Some(Codec::ShortInteger(_, digits))) => {
            return up_to(10u64.pow((digits - company_digits) as u32) - 1);
        }
        (Kind::Reference(_) | Kind::Digits(..), _) | (_, Some(Codec::LeadingOne(_))) => {
            format!("[0-9]{{{min},{max}}}")
        }
        (Kind::Text(set, ..) | Kind::FreeReference(set), _) => {
            let classes: &[&str] = match set {
                // One class for each way in which a `+` scheme packs text.
                Charset::Gs1 => &[
                    "0-9",
                    "0-9A-F",
                    "0-9a-f",
                    "0-9A-Za-z_-",
                    "0-9A-Z.:-",
                    "!\"%-?A-Z_a-z",
                ],
                Charset::Component => &["0-9", "#/0-9A-Z-"],
                Charset::Cage => &["0-9A-HJ-NP-Z"],
                Charset::Part | Charset::PartSerial => &["/0-9A-Z-"],
            };
            let runs: Vec<_> = classes
                .iter()
                .map(|class| format!("[{class}]{{{min},{max}}}"))
                .collect();
            runs.join("|")
        }
    };
    string_regex(&regex).unwrap().boxed()
}

/// The fields of any pure identity URI that `scheme` can hold.
fn uri_fields(scheme: &'static Scheme) -> impl Strategy<Value = (usize, String)> {
    COMPANY_DIGITS.prop_flat_map(move |digits| {
        let fields: Vec<_> = (0..scheme.family.fields.len())
            .map(|index| field_text(scheme, index, digits))
            .collect();
        fields.prop_map(move |texts| {
            let escaped = texts.iter().map(|text| {
                let mut escaped = String::new();
                Value::new(text).push_to_urn(&mut escaped);
                escaped
            });
            (digits, escaped.collect::<Vec<_>>().join("."))
        })
    })
}

fn round_trip(
    scheme: &'static Scheme,
    filter: u8,
    digits: usize,
    fields: &str,
    date: &str,
) -> Result<(), TestCaseError> {
    let uri = format!("urn:epc:id:{}:{fields}", scheme.family.name);
    let mut identifier = Identifier::parse(&uri)?;
    if let Layout::Plus { dated: true } = scheme.layout {
        let undated = identifier
            .encode(Encoding::default())?
            .element_string()
            .unwrap();
        identifier = Identifier::parse(&format!("{undated}{date}"))?;
    }
    let encoding = Encoding {
        scheme: Some(scheme),
        filter: Some(filter),
        company_digits: Some(digits),
    };
    let epc = identifier.encode(encoding)?;

    let decoded = Tag::decode(&epc)?;
    prop_assert_eq!((decoded.scheme, decoded.filter), (scheme, filter));
    prop_assert_eq!(epc.key(), identifier.key());
    prop_assert_eq!(
        &epc.uri(),
        &if scheme.is_plus() {
            epc.raw_uri()
        } else {
            uri.clone()
        }
    );
    prop_assert_eq!(&tag(&epc.tag_uri()), &epc);
    prop_assert_eq!(epc.element_string().is_some(), scheme.family.gs1.is_some());
    for text in [epc.element_string(), epc.digital_link()]
        .into_iter()
        .flatten()
    {
        prop_assert_eq!(
            &Identifier::parse(&text)?.encode(encoding)?,
            &epc,
            "{}",
            text
        );
    }
    let pattern: Pattern = uri.replace('*', "%2A").replace(":id:", ":idpat:").parse()?;
    prop_assert!(pattern.matches(&epc), "{pattern}");
    let own = epc.tag_uri().replace('*', "%2A");
    let patterns = [pattern, own.parse()?, "E280".parse()?];
    for chosen in [&patterns[..1], &patterns[1..2], &patterns] {
        for limit in 0..6 {
            let masks = Masks::covering(chosen, limit);
            prop_assert!(masks.passes(&epc), "{chosen:?} {masks:?}");
            prop_assert!(masks.any.len() + masks.all.len() <= limit);
        }
    }
    Ok(())
}

#[test]
fn every_scheme_round_trips_through_every_form() {
    for scheme in &SCHEMES {
        let date = r"\((11|13|15|16|17|7006|7007)\)[0-9]{2}(0[1-9]|1[0-2])([0-2][0-9]|31)";
        let cases = (
            0..=scheme.max_filter() as u8,
            uri_fields(scheme),
            string_regex(date).unwrap(),
        );
        let mut runner = TestRunner::new(seeded(256));
        let outcome = runner.run(&cases, |(filter, (digits, fields), date)| {
            round_trip(scheme, filter, digits, &fields, &date)
        });
        outcome.unwrap_or_else(|failure| panic!("{scheme}: {failure}"));
    }
}

/// A valid tag with some bits flipped and its length changed, which reaches deeper into a decoder
/// than random bits do.
fn damaged_tag() -> impl Strategy<Value = Epc> {
    let valid = (0..SCHEMES.len())
        .prop_flat_map(|index| (Just(&SCHEMES[index]), uri_fields(&SCHEMES[index])));
    let flips = prop::collection::vec(any::<prop::sample::Index>(), 0..3);
    (valid, flips, 0usize..40).prop_map(|((scheme, (_, fields)), flips, cut)| {
        let identifier =
            Identifier::parse(&format!("urn:epc:id:{}:{fields}", scheme.family.name)).unwrap();
        let encoded = identifier.encode(Encoding {
            scheme: Some(scheme),
            ..Encoding::default()
        });
        let mut bytes = encoded.map_or(vec![scheme.header; 20], |epc| epc.bytes().to_vec());
        bytes.extend([0; 4]);
        for flip in flips {
            let bit = flip.index(bytes.len() * 8);
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        Epc::from_bits(&bytes, bytes.len() * 8 - cut)
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn whatever_a_tag_is_called_names_it_again(epc in damaged_tag()) {
        let names = [Some(epc.uri()), Some(epc.tag_uri()), epc.element_string(), epc.digital_link()];
        for name in names.into_iter().flatten() {
            prop_assert_eq!(Identifier::parse(&name)?.key(), epc.key(), "{}", name);
        }
    }

    #[test]
    fn what_is_read_from_any_text_can_be_used(
        text in r"(urn:epc:(id|tag|raw|pat|idpat):(sgtin|giai|cpi|itip|adi|8)(-96|-var|\+)?:|https://a/|\((01|8003|8004|253)\))([./*X%é]|[0-9]{1,14}|\[1-5\]|\(21\)){0,9}",
        epc in damaged_tag(),
    ) {
        if let Ok(identifier) = Identifier::parse(&text) {
            prop_assert_eq!(identifier.encode(Encoding::default())?.key(), identifier.key());
        }
        if let Ok(pattern) = text.parse::<Pattern>() {
            prop_assert_eq!(pattern.to_string().parse::<Pattern>()?.matches(&epc), pattern.matches(&epc));
        }
        if let Ok(pattern) = text.parse::<GroupPattern>() {
            prop_assert!(pattern.overlaps(&pattern));
        }
    }
}
