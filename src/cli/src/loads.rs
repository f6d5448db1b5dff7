//! `tagwarden loads`

use std::io::{Write, stdout};
use std::path::PathBuf;

use reqwest::Method;
use serde_json::json;
use tagwarden_api::loads::OpenedLoads;
use tagwarden_model::text::Printable;

use super::Usage;
use super::listing::{Listing, TIMES};
use super::running::path_segment;

/// List the open and the closed loads, or show, open or close one
#[derive(clap::Args)]
#[command(after_help = TIMES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show this load with all its tags
    name: Option<String>,
    /// Only the open or the closed ones
    #[arg(long, value_parser = ["open", "closed"])]
    state: Option<String>,
    /// Only the closed ones that were right, or with `false` wrong
    #[arg(long, num_args = 0..=1, default_missing_value = "true", value_parser = ["true", "false"])]
    ok: Option<String>,
    /// Only those at this portal or gated place
    #[arg(long, value_name = "DOOR")]
    at: Vec<String>,
    /// Only those of this name
    #[arg(long, value_name = "NAME")]
    load: Vec<String>,
    /// Only those that are open, or were closed from this time on
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Only those that were closed before this time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Subcommand)]
enum Action {
    Open(Notice),
    /// Close a load, so that it gets its verdict and frees its door
    Close {
        load: String,
    },
}

/// Open a load from an X12 856, an EDIFACT DESADV, an EPCIS document or a pick list as CSV
#[derive(clap::Args)]
struct Notice {
    file: PathBuf,
    /// The portal or gated place
    #[arg(long, value_name = "DOOR")]
    at: String,
    /// Name the load, and join all of the notice's shipments into it
    #[arg(long, value_name = "NAME")]
    load: Option<String>,
    /// Take only this one of the notice's shipments
    #[arg(long, value_name = "NAME")]
    shipment: Option<String>,
    /// Check the outermost packs, the innermost, or the items in them
    #[arg(long, value_parser = ["outer", "inner", "items"], default_value = "outer")]
    level: String,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    match &args.action {
        None => list(args),
        Some(Action::Open(notice)) => open(args, notice),
        Some(Action::Close { load }) => {
            let event = json!({ "event": "load-close", "load": load }).to_string();
            (args.listing.daemon).send(Method::POST, "/events", &[], event.into())?;
            Ok(match args.listing.json {
                true => writeln!(stdout(), "{}", json!({ "closed": load })),
                false => writeln!(stdout(), "closed {}", Printable(load)),
            }?)
        }
    }
}

fn list(args: &Args) -> anyhow::Result<()> {
    let filters = [
        ("state", args.state.as_slice()),
        ("ok", args.ok.as_slice()),
        ("at", &args.at),
        ("load", &args.load),
        ("from", args.from.as_slice()),
        ("to", args.to.as_slice()),
    ];
    let Some(name) = &args.name else {
        return args.listing.print("/loads", &filters);
    };
    (args.listing).print_one(&format!("/loads/{}", path_segment(name)), &filters)
}

fn open(args: &Args, notice: &Notice) -> anyhow::Result<()> {
    let body = std::fs::read(&notice.file)
        .map_err(|error| Usage(format!("cannot read {}: {error}", notice.file.display())))?;
    let mut query = vec![("at", notice.at.as_str()), ("level", &notice.level)];
    query.extend(notice.load.as_deref().map(|it| ("load", it)));
    query.extend(notice.shipment.as_deref().map(|it| ("shipment", it)));
    let opened: OpenedLoads = serde_json::from_reader(args.listing.daemon.send(
        Method::POST,
        "/loads",
        &query,
        body,
    )?)?;
    if args.listing.json {
        return Ok(writeln!(stdout(), "{}", json!(opened))?);
    }
    for it in &opened.loads {
        writeln!(
            stdout(),
            "opened {} at {}, expecting:",
            Printable(&it.load),
            it.at
        )?;
        for entry in &it.expect {
            match entry.as_str() {
                Some(tag) => writeln!(stdout(), "  {}", Printable(tag)),
                None => writeln!(
                    stdout(),
                    "  {} of GTIN {}",
                    entry["quantity"],
                    entry["gtin"].as_str().unwrap_or_default()
                ),
            }?;
        }
    }
    Ok(())
}
