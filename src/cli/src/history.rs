//! `tagwarden history`

use super::listing::{Listing, TIMES};

/// List the stored records, oldest first
#[derive(clap::Args)]
#[command(after_help = TIMES)]
pub struct Args {
    /// Only what concerns this tag, in any form that `where` takes, or this product
    #[arg(long)]
    epc: Vec<String>,
    /// event, detection, report, verdict, late or health
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Only these events, like passed
    #[arg(long, value_delimiter = ',')]
    event: Vec<String>,
    /// Only this rule's detections
    #[arg(long)]
    rule: Vec<String>,
    /// Only alarms of these severities: info, warning, error or critical
    #[arg(long, value_delimiter = ',')]
    severity: Vec<String>,
    /// Only what happened in this place, or one within it
    #[arg(long)]
    place: Vec<String>,
    /// Only what happened at this portal
    #[arg(long)]
    portal: Vec<String>,
    /// Only what concerns this load
    #[arg(long)]
    load: Vec<String>,
    /// Only from this time on
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Only before this time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Which come first
    #[arg(long, value_parser = ["oldest", "newest"])]
    order: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.listing.print(
        "/history",
        &[
            ("epc", &args.epc),
            ("type", &args.types),
            ("event", &args.event),
            ("rule", &args.rule),
            ("severity", &args.severity),
            ("place", &args.place),
            ("portal", &args.portal),
            ("load", &args.load),
            ("from", args.from.as_slice()),
            ("to", args.to.as_slice()),
            ("order", args.order.as_slice()),
        ],
    )
}
