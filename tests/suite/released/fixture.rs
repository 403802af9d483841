//! Copies the files in `fixtures/released/`, and compares today's answers with the recorded ones.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Finished, Host, Sandbox, gateway_path, in_quotes};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/released");
/// Stands in a recorded answer for prose, and for values that change from run to run.
const ANY: &str = "<any>";

pub fn read(name: &str) -> String {
    fs::read_to_string(Path::new(FIXTURES).join(name)).unwrap()
}

/// A sandbox with the released gateway's configs and lock file, and no state.
pub fn configs() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in Path::new(FIXTURES).join("folder").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name != "state" {
            copy(&sandbox, &name);
        }
    }
    let config = sandbox.read("gateway.toml");
    sandbox.config(&config.replace("\"gateway\"", &json!(gateway_path()).to_string()));
    sandbox
}

/// Copies a file or a folder into the sandbox, and fills in the paths that its text leaves open.
pub fn copy(sandbox: &Sandbox, name: &str) {
    let source = Path::new(FIXTURES).join("folder").join(name);
    if source.is_dir() {
        for entry in source.read_dir().unwrap() {
            copy(sandbox, &format!("{name}/{}", entry.unwrap().file_name().to_str().unwrap()));
        }
        return;
    }
    let [root, gateway] = [sandbox.root().to_str().unwrap(), gateway_path()].map(in_quotes);
    match String::from_utf8(fs::read(source).unwrap()) {
        Ok(text) => {
            sandbox.write(name, text.replace("{root}", &root).replace("{gateway}", &gateway))
        }
        Err(binary) => sandbox.write(name, binary.into_bytes()),
    };
}

/// One command, and what the released gateway answered.
#[derive(Deserialize)]
struct Recorded {
    args: Vec<String>,
    exit: i32,
    #[serde(flatten)]
    output: Output,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Output {
    Json(Value),
    Sha256(String),
}

/// Runs the commands of a file in `answers/` in order, and asserts that each answers as it did.
pub fn replay(sandbox: &Sandbox, name: &str) {
    let lines = read(&format!("answers/{name}.jsonl"));
    assert!(!lines.is_empty());
    for line in lines.lines() {
        let Recorded { args, exit, output } = serde_json::from_str(line).unwrap();
        let mut command = sandbox.command(&[]);
        command.args(&args).env("TZ", "UTC");
        let finished = Finished::run(command, "");
        assert_eq!(finished.code, Some(exit), "{args:?}: {finished:#?}");
        match output {
            Output::Json(then) => {
                let now = if args[0] == "log" { json_lines(&finished) } else { finished.json() };
                assert!(includes(&now, &then), "{args:?}\nreleased: {then}\nnow:      {now}");
            }
            Output::Sha256(then) => {
                assert_eq!(hex::encode(Sha256::digest(&finished.stdout)), then, "{args:?}");
            }
        }
    }
}

/// Four gateways meet the sandbox's format 1 ledger at once, and each starts and ends a job.
pub fn migrate_together(sandbox: &Sandbox) {
    let config = sandbox.read("gateway.toml");
    let url = config.lines().find(|line| line.starts_with("url = ")).unwrap_or_default();
    let tools = ["start", "poll"]
        .map(|it| format!("[[tools]]\nname = '{it}'\nstructured = '{{arguments}}'\n"));
    let server = sandbox.mock("v", &tools.concat());
    sandbox.write(
        "jobs.toml",
        format!(
            "{}prefix = ''\n[ledger]\n{url}\n[[budgets]]\nname = 'jobs'\nlimit = 8\nwindow = 'total'\n\
             [[rules]]\ntools = 'v/start'\nprice = 2\nactual = {{ path = '$.cost' }}\njob = {{ id = '$.id', \
             poll = 'poll', argument = '$.id', done = {{ path = '$.done', equals = true }} }}\n",
            server.entry()
        ),
    );
    let mut hosts = [(); 4].map(|()| sandbox.host(&["run", "jobs.toml"]));
    hosts.iter_mut().for_each(|host| drop(host.initialize()));
    for (tool, done) in [("start", false), ("poll", true)] {
        let start = |(id, host): (usize, &mut Host)| {
            host.start_call(tool, json!({ "id": id, "done": done, "cost": 0.25 }))
        };
        let calls: Vec<_> = hosts.iter_mut().enumerate().map(start).collect();
        for (host, call) in hosts.iter_mut().zip(calls) {
            assert_eq!(host.reply(call).refusal(), None, "{}", host.stderr());
        }
    }
    let status = sandbox.run(&["status", "jobs.toml", "--json"]).exits(0).json();
    assert_eq!(status["budgets"][0]["spent"], "1.00");
    sandbox.run(&["ledger", "verify", "--config", "jobs.toml"]).exits(0);
}

fn json_lines(finished: &Finished) -> Value {
    finished.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// Whether `now` has every field of `then` with the same value, and every item in the same order.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            let mut rest = now.iter();
            then.iter().all(|then| rest.any(|now| includes(now, then)))
        }
        _ => then == ANY || now == then,
    }
}

#[test]
fn an_addition_passes_and_a_removal_or_a_change_does_not() {
    let then = json!({ "id": ANY, "rows": [{ "spent": "1", "label": null }] });
    let row = json!({ "spent": "1", "label": null, "new": 1 });
    assert!(includes(&json!({ "id": 7, "rows": [{}, row], "new": 1 }), &then));
    for now in [
        json!({ "rows": [row] }),
        json!({ "id": 7, "rows": [] }),
        json!({ "id": 7, "rows": [{ "spent": "1" }] }),
        json!({ "id": 7, "rows": [{ "spent": "2", "label": null }] }),
    ] {
        assert!(!includes(&now, &then), "{now}");
    }
}
