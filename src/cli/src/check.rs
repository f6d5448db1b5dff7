//! `tagwarden check`

use std::io::Write;
use std::sync::Arc;

use tagwarden_engine::detect::Graph;
use tagwarden_site::Site;

use super::ConfigArg;

/// Validate a configuration without connecting to anything
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print the rules' merged parse graph
    #[arg(long)]
    graph: bool,
    /// How to print the graph
    #[arg(long, value_enum, default_value_t, requires = "graph")]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// For Graphviz
    Dot,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let site = Arc::new(args.config.load()?);
    if let Err(error) =
        tagwarden_api::Server::verify(&site).and_then(|()| tagwarden_daemon::verify(&site))
    {
        super::say(format_args!(
            "warning: the daemon would not start as this user on this machine: {error:#}\n"
        ));
    }
    let graph = || Graph::new(&site, &site.rules).describe();
    let text = match (args.graph, args.format) {
        (false, _) => summary(&site),
        (true, Format::Text) => graph().to_string(),
        (true, Format::Dot) => graph().to_dot(),
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn summary(site: &Site) -> String {
    let counts = [
        (site.readers.len(), "reader"),
        (site.places.len(), "place"),
        (site.portals.len(), "portal"),
        (site.rules.len(), "rule"),
    ];
    let counts =
        counts.map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
    format!(
        "{} is valid: {}\n",
        site.source.path.display(),
        counts.join(", ")
    )
}
