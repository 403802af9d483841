//! `gateway results show`

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use crate::cli::failure::Outcome;
use crate::cli::output;
use crate::cli::state::StateArgs;
use crate::os::terminal::printable;
use crate::results::{Store, Text};

/// Print a stored result's text, exactly
///
/// On a terminal, control characters are escaped. A pipe or a file gets every byte as it is.
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gateway results show ID > export.csv
  gateway results show ID --raw | jq .structuredContent
  gateway results show ID --part image-1 | base64 -d > chart.png")]
pub struct Args {
    /// The id in the preview, or from `gateway results list`
    id: String,
    /// Print the whole result as JSON, byte for byte as the server sent it
    #[arg(long, visible_alias = "json")]
    raw: bool,
    /// Print this part in place of the text, such as structured, resource-1 or image-1
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    part: Option<String>,
    #[command(flatten)]
    state: StateArgs,
}

pub fn run(args: Args) -> Outcome {
    let config = args.state.load()?;
    let stored = Store::new(&config.state_dir, &config.results).open(&args.id)?;
    let on_terminal = io::stdout().is_terminal();
    let print = |text: &str| {
        if on_terminal {
            output::bytes(printable(&text.replace("\r\n", "\n")).as_bytes());
        } else {
            output::bytes(text.as_bytes());
        }
    };
    if args.raw {
        print(&stored.raw_text(0..stored.header.result_bytes)?);
    } else {
        stored.part(args.part.as_deref())?.each_piece(print)?;
    }
    Ok(ExitCode::SUCCESS)
}
