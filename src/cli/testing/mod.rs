//! Commands for trying the gateway and testing a config.

mod demo;
#[cfg(test)]
mod documented;
mod mock;
mod test;

use super::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Demo(demo::Args),
    Mock(mock::Args),
    Test(test::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Mock(args) => mock::run(args),
            Self::Test(args) => test::run(args),
        }
    }
}
