//! Asks the person at the terminal. Agents have shells, so a pipe is not a person.

use std::io::{self, IsTerminal, Write};

use super::failure::Failure;

/// Fails unless a person can be asked. `action` names the command, as in `gateway approve`.
pub fn require_terminal(action: &str) -> Result<(), Failure> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    Err(Failure::failed(format_args!("{action} asks a person, and there is no terminal to ask on"))
        .hint("run it yourself in a terminal"))
}

/// Asks a yes-or-no question. Anything but yes is no.
pub fn ask(action: &str, question: &str) -> Result<bool, Failure> {
    require_terminal(action)?;
    let mut answer = String::new();
    write!(io::stderr(), "{question} [y/N] ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(|error| Failure::failed(format_args!("cannot read the answer: {error}")))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
