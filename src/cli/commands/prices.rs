//! `gateway prices`

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use crate::cli::failure::{Failure, Outcome};
use crate::cli::output;
use crate::config::packs::{self, Pack};
use crate::config::{Finding, LoadError, files};
use crate::os::terminal::printable;
use crate::policy::Amount;

/// List the built-in price packs (each holds one vendor's prices), or print one
///
/// `gateway install` applies a pack to each server that it recognises. To apply a pack yourself,
/// add a [[packs]] table to a config or a policy file. A pack is printed as TOML, which you can
/// copy to start a pack of your own.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway prices
  gateway prices firecrawl
  gateway prices my-vendor.toml")]
pub struct Args {
    /// The name of a built-in pack, or a pack file of your own to check and print
    #[arg(value_name = "NAME")]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        match (self.name.as_deref().map(find).transpose()?, self.json) {
            (Some(pack), true) => output::json(&*pack),
            (Some(pack), false) => {
                pack.source.text.lines().for_each(|line| output::line(printable(line)));
            }
            (None, true) => {
                let packs: Vec<&Pack> = packs::built_in().iter().map(|pack| &**pack).collect();
                output::json(&json!({ "packs": packs }));
            }
            (None, false) => list(),
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn find(name: &str) -> Result<Arc<Pack>, Failure> {
    if !name.contains(['.', '/', '\\']) {
        let unknown = |why| LoadError::from(Finding::error("bad-value", format!("`{name}` {why}")));
        return Ok(Arc::clone(packs::named(name).map_err(unknown)?));
    }
    let path = Path::new(name);
    let source = files::read_regular(path).map_err(|why| files::unreadable(path, &why))?;
    let mut findings = Vec::new();
    let pack = Pack::read(&source, &mut findings);
    pack.iter().for_each(|pack| drop(pack.rules("server", Amount::ONE, &mut findings)));
    let errors = findings.iter().filter(|finding| finding.is_error());
    let errors: Vec<String> = errors.map(Finding::to_string).collect();
    pack.filter(|_| errors.is_empty())
        .map(Arc::new)
        .ok_or_else(|| Failure::failed(errors.join("; ")))
}

fn list() {
    let row = |pack: &Arc<Pack>| {
        let server = pack.packages.first().or(pack.hosts.first()).cloned().unwrap_or_default();
        let rate = pack.describe_rate(None, &pack.currency);
        vec![pack.name.clone(), server, rate, pack.read.to_string()]
    };
    output::table(&["PACK", "SERVER", "DEFAULT RATE", "READ"], packs::built_in().iter().map(row));
    output::line("\nFor a pack's prices, sources and limits: gateway prices NAME");
}
