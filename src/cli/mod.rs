//! The command line: arguments in, text out. Each command is in `commands`, and the files here are
//! what several of them share.

mod address;
mod commands;
mod confirm;
mod connect;
#[cfg(test)]
mod documented;
mod editing;
mod failure;
mod filter;
mod format;
mod label;
mod last_alerts;
mod listing;
mod logging;
mod output;
mod patterns;
mod priced;
mod remote_entry;
mod runtime;
mod state;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use failure::{Failure, Outcome};

/// Runs the `gateway` command with this process's arguments.
pub fn main() -> ExitCode {
    crate::os::stack::run_main(run)
}

fn run() -> ExitCode {
    let cli = Cli::parse();
    logging::start(&cli.log);
    let outcome = cli.command.run();
    logging::flush();
    outcome.unwrap_or_else(Failure::report)
}

/// A transparent MCP gateway: it screens servers, caps spending and stores oversized results.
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
    /// Run the gateway on stdio, in front of all the servers in a config
    Run(commands::run::Args),
    /// Run the gateway on stdio, in front of one server, with no config file
    Wrap(commands::wrap::Args),
    /// List the tools that a host would get, with their prices and sizes in tokens
    Tools(commands::tools::Tools),
    /// Call a tool from the terminal, with the same rules and budgets as a host's call
    Call(commands::call::Call),
    /// Lint MCP configs: the gateway's own, or any host's
    Check(commands::check::Args),
    /// Allow a server entry that the safety screen refuses, until that entry changes
    Trust(commands::trust::Args),
    /// Save the servers' tool definitions in a lock file, so that a changed tool is withheld
    Pin(commands::pin::Args),
    Prices(commands::prices::Args),
    Status(commands::status::Args),
    Log(commands::log::Args),
    Report(commands::report::Args),
    Ledger(commands::ledger::Args),
    Approve(commands::approve::Args),
    Alerts(commands::alerts::Args),
    /// List, print or remove the large tool results that the gateway stored
    #[command(subcommand, after_help = commands::results::EXAMPLES)]
    Results(commands::results::Command),
    Install(commands::install::Args),
    Uninstall(commands::uninstall::Args),
    Doctor(commands::doctor::Args),
    Import(commands::import::Args),
    Schema(commands::schema::Args),
    Completions(commands::completions::Args),
    Man(commands::man::Args),
    /// Log in to a remote server with OAuth
    Login(commands::login::Args),
    /// Delete a remote server's login, and revoke its tokens
    Logout(commands::logout::Args),
    /// Run the gateway over HTTP, in front of all the servers in a config
    Serve(commands::serve::Args),
    /// Show budgets, spend, calls and approvals in a browser
    Dashboard(commands::dashboard::Args),
    Demo(commands::demo::Args),
    Mock(commands::mock::Args),
    Test(commands::test::Args),
    #[command(hide = true)]
    Validate(commands::validate::Args),
    /// Start a server in its sandbox
    #[command(hide = true)]
    Confine(commands::confine::Args),
}

impl Command {
    fn run(self) -> Outcome {
        match self {
            Self::Run(args) => args.run(),
            Self::Wrap(args) => args.run(),
            Self::Tools(args) => args.run(),
            Self::Call(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Trust(args) => args.run(),
            Self::Pin(args) => args.run(),
            Self::Prices(args) => args.run(),
            Self::Status(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Ledger(args) => args.run(),
            Self::Approve(args) => args.run(),
            Self::Alerts(args) => args.run(),
            Self::Results(args) => args.run(),
            Self::Install(args) => args.run(),
            Self::Uninstall(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Import(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(Cli::command()),
            Self::Man(args) => args.run(Cli::command()),
            Self::Login(args) => args.run(),
            Self::Logout(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Dashboard(args) => args.run(),
            Self::Confine(args) => args.run(),
            Self::Demo(args) => commands::demo::run(args),
            Self::Mock(args) => commands::mock::run(args),
            Self::Test(args) => commands::test::run(args),
            Self::Validate(args) => commands::validate::run(args),
        }
    }
}
