//! The command line: one file a subcommand, grouped by subject. Arguments in, text out.

mod adopt;
mod confirm;
mod failure;
mod inspect;
mod logging;
mod output;
mod remote;
mod serving;
mod spend;
mod state;
mod stored;
mod testing;
mod web;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use failure::{Failure, Outcome};

/// Runs the `gateway` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    logging::start(&cli.log);
    let outcome = cli.command.run();
    logging::flush();
    outcome.unwrap_or_else(Failure::report)
}

/// A transparent MCP gateway: it screens servers, caps spend and pages out large results.
#[derive(Debug, Parser)]
#[command(name = "gateway", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: logging::LogArgs,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Serving(serving::Command),
    #[command(flatten)]
    Inspect(inspect::Command),
    #[command(flatten)]
    Spend(spend::Command),
    #[command(flatten)]
    Stored(stored::Command),
    #[command(flatten)]
    Adopt(adopt::Command),
    #[command(flatten)]
    Remote(remote::Command),
    #[command(flatten)]
    Web(web::Command),
    #[command(flatten)]
    Testing(testing::Command),
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Serving(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Spend(command) => command.run(),
            Self::Stored(command) => command.run(),
            Self::Adopt(command) => command.run(),
            Self::Remote(command) => command.run(),
            Self::Web(command) => command.run(),
            Self::Testing(command) => command.run(),
        }
    }
}

/// Runs a command's asynchronous part on one thread, where small messages are fastest.
fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format_args!("cannot start: {error}")))?;
    let outcome = runtime.block_on(work);
    // A blocked read of a terminal or file must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
