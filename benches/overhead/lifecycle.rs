//! Starting and stopping.

use std::process::Command;
use std::time::Instant;

use crate::client::Client;
use crate::measure::compare_parts;
use crate::stage::{Stage, command, floor, server};

type Start<'a> = Box<dyn Fn() -> Client + 'a>;

pub fn start(stage: &Stage) {
    let server = &server(10, 0);
    let saved = stage.gateway(server, "");
    let mut subjects: Vec<(&str, Start)> = vec![
        ("floor", Box::new(|| Client::over_stdio(command(&floor(server)), ""))),
        ("direct", Box::new(|| Client::over_stdio(command(server), ""))),
        ("gateway, first run", Box::new(|| stage.gateway(server, "").run())),
        ("gateway, saved catalog", Box::new(|| saved.run())),
    ];
    if let Some(python) = stage.fastmcp(server) {
        subjects.push(("FastMCP", Box::new(move || Client::over_stdio(copy_of(&python), ""))));
    }
    if stage.mcp_proxy(server).is_some() {
        subjects.push(("mcp-proxy (HTTP)", Box::new(|| stage.start_mcp_proxy(server))));
    }
    let mut subjects: Vec<_> =
        subjects.into_iter().map(|(name, start)| (name.to_owned(), start)).collect();
    compare_parts("From launch to the first list of tools, one server", &mut subjects, |start| {
        let began = Instant::now();
        let _client = start();
        began.elapsed()
    });
}

/// The hard case: the server's launcher ignores the end of its input and every signal.
pub fn stop(stage: &Stage) {
    if cfg!(windows) {
        return println!("\n(Windows has no signals to ignore, so stopping is left out)");
    }
    let launcher = ["sh", "-c", "trap '' TERM INT; \"$@\"; sleep 60", "launcher"].map(String::from);
    let setup = stage.gateway(&[&launcher[..], &server(10, 0)].concat(), "");
    println!("\nUntil the gateway has ended a stubborn process tree and exited");
    for signal in ["EOF", "TERM", "INT"] {
        let mut client = setup.run();
        client.calls("small", 1);
        let began = Instant::now();
        if signal == "EOF" {
            client.close_stdin();
        } else {
            Command::new("sh")
                .args(["-c", "kill -s $0 $1", signal, &client.process.id().to_string()])
                .status()
                .unwrap();
        }
        client.process.wait().unwrap();
        println!("  {signal:<38} {:>10.1?}", began.elapsed());
    }
}

fn copy_of(original: &Command) -> Command {
    let mut copy = Command::new(original.get_program());
    copy.args(original.get_args())
        .envs(original.get_envs().filter_map(|(name, value)| Some((name, value?))));
    copy
}
