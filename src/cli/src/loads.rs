//! `tagwarden loads`

use std::io::{Write, stdout};
use std::path::PathBuf;

use reqwest::Method;
use serde_json::json;
use tagwarden_api::loads::OpenedLoads;
use tagwarden_model::text::Printable;

use super::Usage;
use super::running::DaemonArg;

/// Open a load from a shipping notice, or close one
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArg,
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
        Action::Open(notice) => open(args, notice),
        Action::Close { load } => {
            let event = json!({ "event": "load-close", "load": load }).to_string();
            (args.daemon).send(Method::POST, "/events", &[], event.into())?;
            Ok(match args.json {
                true => writeln!(stdout(), "{}", json!({ "closed": load })),
                false => writeln!(stdout(), "closed {}", Printable(load)),
            }?)
        }
    }
}

fn open(args: &Args, notice: &Notice) -> anyhow::Result<()> {
    let body = std::fs::read(&notice.file)
        .map_err(|error| Usage(format!("cannot read {}: {error}", notice.file.display())))?;
    let mut query = vec![("at", notice.at.as_str()), ("level", &notice.level)];
    query.extend(notice.load.as_deref().map(|it| ("load", it)));
    query.extend(notice.shipment.as_deref().map(|it| ("shipment", it)));
    let opened: OpenedLoads =
        serde_json::from_reader(args.daemon.send(Method::POST, "/loads", &query, body)?)?;
    if args.json {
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
