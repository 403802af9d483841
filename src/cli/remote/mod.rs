//! The command for remote servers.

mod callback;
mod login;

use super::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Log in to a remote server with OAuth
    Login(login::Login),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Login(login) => login.run(),
        }
    }
}
