//! `gateway wrap`.

use std::path::PathBuf;

use super::run::serve_stdio;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::label::LabelArgs;
use crate::config::{self, RemoteOptions, WrapOptions};
use crate::downstream::preflight;
use crate::os::process::Daemons;
use crate::sandbox;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway wrap -- npx -y @modelcontextprotocol/server-filesystem .
  gateway wrap --name search --price 0.01 --budget 5/day -- search-server
  gateway wrap --name search --url https://search.example/mcp --bearer-env SEARCH_KEY")]
pub struct Args {
    /// The server's name in rules and in the ledger [default: server]
    #[arg(long)]
    name: Option<String>,
    /// The price of every call
    #[arg(long, value_name = "AMOUNT", allow_hyphen_values = true)]
    price: Option<String>,
    /// A hard spending limit, such as 5/day or 100/total; needs --name and a price
    #[arg(long, value_name = "LIMIT/WINDOW")]
    budget: Option<String>,
    /// A policy file with budgets and rules; may be repeated
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Store results larger than this and send a preview, or `false` for never [default: 32KiB]
    #[arg(long, value_name = "SIZE")]
    page_out_above: Option<String>,
    /// Start the server at its first call, and stop it when it has been idle for 10 minutes
    #[arg(long)]
    lazy: bool,
    /// Whether to keep or stop the processes that the server leaves running [default: keep]
    #[arg(long, value_name = "WHAT")]
    daemons: Option<Daemons>,
    /// The host's config that holds this entry. Enforces the pins saved by `gateway pin FILE`
    #[arg(long, value_name = "FILE")]
    host_file: Vec<PathBuf>,
    #[command(flatten)]
    label: LabelArgs,
    /// The server's command and its arguments
    #[arg(required_unless_present_any = ["url", "url_env"], trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    remote: RemoteOptions,
}

impl Args {
    pub fn run(self) -> Outcome {
        let config = config::for_wrap(WrapOptions {
            name: self.name,
            price: self.price,
            budget: self.budget,
            policy: self.policy,
            page_out_above: self.page_out_above,
            host_files: self.host_file,
            lazy: self.lazy,
            daemons: self.daemons,
            remote: self.remote,
            command: self.command,
            state_dir: None,
        })?;
        // A host shows a command that exits as failed, which is the truth about this server.
        for entry in &config.servers {
            if let Some(launch) = entry.launch() {
                preflight(launch, &config.state_dir)
                    .map_err(|error| Failure::failed(entry.secrets.mask(&error.to_string())))?;
            }
            if let Some(own) = &entry.sandbox {
                // A trial costs as much as the real sandbox, so only the first start makes one.
                let is_possible = sandbox::preflight(own).and_then(|()| {
                    if own.homes.exists() { Ok(()) } else { sandbox::availability() }
                });
                is_possible.map_err(|error| {
                    Failure::failed(format_args!(
                        "`{}` is not started: {}",
                        entry.name,
                        entry.secrets.mask(&error.to_string())
                    ))
                })?;
            }
        }
        serve_stdio(config, self.label)
    }
}
