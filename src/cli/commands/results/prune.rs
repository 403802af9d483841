//! `gateway results prune`

use std::process::ExitCode;

use indicatif::HumanBytes;
use jiff::Timestamp;

use crate::cli::failure::Outcome;
use crate::cli::output;
use crate::cli::state::StateArgs;
use crate::os::terminal::counted;
use crate::results::Store;

/// Remove the stored results that have expired
///
/// With --config, that file's keep_for and max_store limits also apply to every stored result.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gateway results prune
  gateway results prune --config gateway.toml
  gateway results prune --all")]
pub struct Args {
    /// Remove every stored result
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArgs,
}

pub fn run(args: Args) -> Outcome {
    let config = args.state.load()?;
    let settings = &config.results;
    let (stored_by, cap) = match config.path {
        _ if args.all => (None, 0),
        Some(_) => (Timestamp::now().checked_sub(settings.keep_for).ok(), settings.max_store),
        // The defaults must not remove what another config chose to keep.
        None => (None, u64::MAX),
    };
    let pruned = Store::new(&config.state_dir, settings).prune(stored_by, cap)?;
    if args.json {
        output::json(&pruned);
    } else {
        let removed = counted(pruned.removed, "stored result");
        let freed = HumanBytes(pruned.freed_bytes);
        output::line(format_args!("Removed {removed}, freeing {freed}."));
    }
    Ok(if pruned.failed > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
