//! How long the dashboard's page waits for its first figures.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::measure::compare;
use crate::stage::{NORMAL, Stage, priced, server};

const ROWS: usize = 1_000_000;
const AT_ONCE: usize = 250;

struct Dashboard {
    process: Child,
    address: String,
    rows: usize,
}

/// Real calls fill the ledger, so every row is within the page's first range of 7 days.
pub fn first_figures(stage: &Stage) {
    let subject = |(name, rows): (&str, usize)| {
        let setup = stage.gateway(&server(23, 0), &priced(NORMAL));
        let mut filler = setup.run();
        for round in 0..rows / AT_ONCE {
            let call = json!({
                "name": format!("mcp__s__tool_{}", 4 + round % 19),
                "arguments": { "query": "tide tables" },
                "_meta": { "gateway/label": format!("M-{}", round % 119) },
            });
            filler.requests("tools/call", &call.to_string(), AT_ONCE);
        }
        drop(filler);
        assert_eq!(setup.audited_calls(), rows as u64);
        let mut command = setup.command("dashboard");
        // It looks for hosts' files, and those of whoever runs this are no part of the measurement.
        for home in ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"] {
            command.env(home, env!("CARGO_TARGET_TMPDIR"));
        }
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next();
        (name.to_owned(), Dashboard { process, address: address.unwrap().unwrap(), rows })
    };
    let mut subjects = [("1,000 rows", 1000), ("1 million rows", ROWS)].map(subject);
    let client = Client::builder().no_proxy().build().unwrap();
    compare("The dashboard's first figures", &mut subjects, |it| it.load(&client));
}

impl Dashboard {
    /// The requests that the page makes when it opens, in its order. Nothing is cached between loads.
    fn load(&self, client: &Client) {
        let get = |path: &str| -> Value {
            let response = client.get(format!("{}api/{path}", self.address)).send().unwrap();
            serde_json::from_slice(&response.error_for_status().unwrap().bytes().unwrap()).unwrap()
        };
        get("now?approvals=3");
        std::thread::scope(|scope| {
            scope.spawn(|| get("log?since=7d&zone=UTC&limit=50"));
            scope.spawn(|| get("servers"));
            assert_eq!(get("figures?since=7d&zone=UTC&by=tool")["totals"][0]["calls"], self.rows);
        });
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
