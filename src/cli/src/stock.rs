//! `tagwarden stock`

use super::listing::{Listing, TIMES};

/// List the tags that are in a place, now or at a past time
#[derive(clap::Args)]
#[command(after_help = TIMES)]
pub struct Args {
    /// Only this place, with those within it
    #[arg(long)]
    place: Vec<String>,
    /// Only tags of this class
    #[arg(long)]
    class: Vec<String>,
    /// Only this product
    #[arg(long)]
    gtin: Vec<String>,
    /// Only what has been in its place for this long, like 4h
    #[arg(long, value_name = "DURATION")]
    older_than: Option<String>,
    /// Give a count for each of these
    #[arg(long, value_parser = ["gtin", "place", "class"])]
    group_by: Option<String>,
    /// The stock as it was then
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.listing.print(
        "/stock",
        &[
            ("place", &args.place),
            ("class", &args.class),
            ("gtin", &args.gtin),
            ("older_than", args.older_than.as_slice()),
            ("group_by", args.group_by.as_slice()),
            ("at", args.at.as_slice()),
        ],
    )
}
