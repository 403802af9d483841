//! Recognises an entry that starts the gateway itself.

use crate::config::WrapOptions;

#[derive(Debug, PartialEq, Eq)]
pub enum GatewayCall {
    Run,
    Wrap {
        options: WrapOptions,
        label: Option<String>,
    },
    /// A `wrap` whose options cannot be read, and why.
    BadWrap(String),
}

/// `None` for any other program, and for the gateway's other commands, such as `mock`.
pub fn gateway_call(words: &[&str]) -> Option<GatewayCall> {
    let (program, mut rest) = words.split_first()?;
    if !is_gateway(program) {
        return None;
    }
    let mut subcommand = None;
    let (mut options, mut label) = (WrapOptions::default(), None);
    let mut unknown = None;
    while let Some((&word, after)) = rest.split_first() {
        if !word.starts_with('-') && subcommand.is_some() {
            break;
        }
        rest = after;
        if word == "--" {
            break;
        }
        if !word.starts_with('-') {
            subcommand = Some(word);
            continue;
        }
        // Every option of `wrap` and `run` takes a value.
        let (flag, value) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value)),
            None => (word, rest.split_off_first().copied()),
        };
        let value = value.map(str::to_owned);
        match flag {
            "--name" => options.name = value,
            "--price" => options.price = value,
            "--budget" => options.budget = value,
            "--policy" => options.policy.extend(value.map(Into::into)),
            "--page-out-above" => options.page_out_above = value,
            "--label" => label = value,
            "--log-format" | "--log-level" => {}
            _ => unknown = unknown.or(Some(flag)),
        }
    }
    options.command = rest.iter().map(|word| (*word).to_owned()).collect();
    Some(match (subcommand?, unknown) {
        ("run", _) => GatewayCall::Run,
        ("wrap", Some(flag)) => {
            GatewayCall::BadWrap(format!("`gateway wrap` has no option {flag}"))
        }
        ("wrap", None) if rest.is_empty() => {
            GatewayCall::BadWrap("`gateway wrap` has no command to wrap".into())
        }
        ("wrap", None) => GatewayCall::Wrap { options, label },
        _ => return None,
    })
}

fn is_gateway(program: &str) -> bool {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_lowercase();
    let renamed = || std::env::current_exe().is_ok_and(|this| this.as_os_str() == program);
    name == "gateway" || name == "gateway.exe" || renamed()
}
