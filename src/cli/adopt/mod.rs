//! Adopting the gateway: in a host's config, in a shell and in an editor.

mod completions;
mod editing;
mod import;
mod install;
mod man;
mod schema;
mod uninstall;

use super::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Install(install::Args),
    Uninstall(uninstall::Args),
    Import(import::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Install(args) => args.run(),
            Self::Uninstall(args) => args.run(),
            Self::Import(args) => args.run(),
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}
