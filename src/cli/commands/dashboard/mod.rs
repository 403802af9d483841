//! `gateway dashboard`.

mod setup;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::address;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::runtime::block_on;
use crate::cli::state::StateArgs;
use crate::cli::{confirm, output};
use crate::config::Config;
use crate::http::dashboard::{Dashboard, Options, Reader};
use crate::os::signals::StopSignals;
use setup::Setup;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway dashboard                  every budget that a call has drawn on
  gateway dashboard gateway.toml     the budgets and the ledger of one config
  gateway dashboard --listen 8751    a fixed port, for an SSH tunnel

The address that it prints holds a secret. Only a dashboard that was started on a terminal can
approve and deny calls.")]
pub struct Args {
    /// The config or policy file whose budgets to show
    #[arg(value_name = "CONFIG", conflicts_with = "config")]
    file: Option<PathBuf>,
    #[command(flatten)]
    state: StateArgs,
    /// The loopback address to listen on. Port 0 picks a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address::parse)]
    listen: SocketAddr,
}

impl Args {
    pub fn run(self) -> Outcome {
        if !self.listen.ip().is_loopback() {
            return Err(Failure::unusable("the dashboard listens only on loopback")
                .hint("to reach it from another machine, forward its port with `ssh -L`"));
        }
        let all_budgets = self.file.is_none();
        let config = StateArgs { config: self.file.or(self.state.config) }.load()?;
        // An agent can start a dashboard of its own and read the address from a pipe.
        let can_decide =
            confirm::require_terminal("gateway dashboard").is_ok() && io::stdout().is_terminal();
        block_on(async {
            let mut signals = StopSignals::new().map_err(Failure::failed)?;
            let (listener, address) = address::listen(self.listen)?;
            let setup = Setup::new(config.clone());
            let approve_command = setup.approve_command();
            let survey = Arc::new(move || setup.survey());
            let options = Options { all_budgets, can_decide, approve_command, survey };
            let page = Dashboard::new(Reader::new(&config, options));
            output::line(format_args!("http://{address}{}", page.path()));
            output::note(if can_decide {
                "Whoever has this address can approve calls: keep it from agents. Ctrl-C stops it."
            } else {
                "Read-only: start it on a terminal to approve and deny calls there."
            });
            tokio::select! {
                () = page.serve(listener) => {}
                _ = signals.next() => {}
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

/// The page of `gateway serve --dashboard`. It shows one config, and decides nothing.
pub fn for_monitors(config: &Config) -> Reader {
    let setup = Setup::new(config.clone()).without_hosts();
    let approve_command = setup.approve_command();
    let survey = Arc::new(move || setup.survey());
    Reader::new(config, Options { all_budgets: false, can_decide: false, approve_command, survey })
}
