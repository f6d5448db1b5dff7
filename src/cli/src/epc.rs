//! `tagwarden epc`

use std::io::{self, Write};

use tagwarden_epc::{Encoding, Epc, Error, Identifier, Scheme, Tag};
use tagwarden_model::json::object;
use tagwarden_model::text::Printable;

/// Translate between hex, EPC URIs, GS1 element strings and Digital Links
///
/// Prints one JSON line for each value. A value that leaves the tag's bits open is encoded with
/// filter 0 in the shortest scheme that fits. The options change that, and re-encode any other value.
#[derive(clap::Args)]
pub struct Args {
    /// Hex, a urn:epc: URI, an element string such as "(01)80614141123458(21)6789", a barcode
    /// scanner's output, a Digital Link or an 18-digit SSCC
    #[arg(required = true, value_name = "VALUE")]
    values: Vec<String>,

    /// Encode in this scheme, such as sgtin-96, sgtin-198 or sgtin+
    #[arg(long, value_name = "NAME")]
    scheme: Option<&'static Scheme>,

    /// Encode with this filter value
    #[arg(long, value_name = "N")]
    filter: Option<u8>,

    /// How many digits of the GS1 key are the company prefix. Without it, only a "+" scheme can
    /// hold an element string, a Digital Link or a bare SSCC
    #[arg(long, value_name = "DIGITS", value_parser = clap::value_parser!(u8).range(6..=12))]
    company_prefix_length: Option<u8>,
}

/// A bad value is reported and the rest are still translated.
pub fn run(args: &Args) -> anyhow::Result<()> {
    let encoding = Encoding {
        scheme: args.scheme,
        filter: args.filter,
        company_digits: args.company_prefix_length.map(usize::from),
    };
    let mut errors = Vec::new();
    for value in &args.values {
        match translate(value, encoding) {
            Ok(epc) => io::stdout().write_all(&json_line(&epc))?,
            Err(error) => errors.push(format!("`{}`: {error}", Printable(value))),
        }
    }
    anyhow::ensure!(errors.is_empty(), errors.join("\nerror: "));
    Ok(())
}

/// Also says on stderr why the result may not be the one that the user expects.
fn translate(value: &str, encoding: Encoding) -> Result<Epc, Error> {
    let identifier = Identifier::parse(value)?;
    let epc = identifier.encode(encoding)?;
    let value = Printable(value);
    if let (Some(_), Some(other)) = (identifier.epc(), identifier.other_reading())
        && let Some(scanned) = other
            .encode(Encoding::default())
            .ok()
            .and_then(|it| it.element_string())
    {
        super::say(format_args!(
            "note: `{value}` is read as hex; if it is a barcode, write {scanned}"
        ));
    }
    match (Scheme::announced_by(&epc), Tag::decode(&epc)) {
        (Some(scheme), Err(error)) => {
            super::say(format_args!(
                "note: `{value}` starts like {scheme}, but {error}"
            ));
        }
        (Some(scheme), Ok(_))
            if scheme.is_plus() && identifier.epc().is_none() && encoding.scheme.is_none() =>
        {
            super::say(format_args!(
                "note: `{value}` is encoded as {scheme}; for a classic scheme, give --company-prefix-length"
            ));
        }
        _ => {}
    }
    Ok(epc)
}

fn json_line(epc: &Epc) -> Vec<u8> {
    let tag = Tag::decode(epc).ok();
    let tag = tag.as_ref();
    let mut line = Vec::new();
    object(&mut line, |json| {
        json.field("epc", epc)
            .optional("scheme", tag.map(|tag| tag.scheme().to_string()))
            .optional("filter", tag.and_then(Tag::filter).map(u32::from))
            .field("uri", &epc.uri())
            .optional("tag_uri", tag.and_then(Tag::tag_uri))
            .optional("element_string", epc.element_string())
            .optional("digital_link", epc.digital_link());
    });
    line.push(b'\n');
    line
}
