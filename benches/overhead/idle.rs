//! What gateways cost while they wait, started as `gateway install` has a host start them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::client::{COST, Client};
use crate::home::Home;
use crate::stage::{Stage, binary, server};

const GATEWAYS: usize = 30;
/// Long enough for the work that follows a call to end.
const SETTLING: Duration = Duration::from_secs(2);
const SPELL: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Entry {
    command: String,
    args: Vec<String>,
    #[serde(default)]
    env: HashMap<String, String>,
}

/// The context switches so far of each thread, by its folder in /proc.
type Switches = HashMap<PathBuf, f64>;

pub fn installed_gateways(stage: &Stage) {
    if !cfg!(target_os = "linux") {
        return println!("\n(only Linux tells PSS and wake-ups, so idle gateways are left out)");
    }
    let home = Home::new(stage);
    let start = |entry: Entry| {
        let mut command = home.command(entry.command);
        command.args(entry.args).envs(entry.env);
        Client::over_stdio(command, "").checked("small", COST)
    };
    let mut clients: Vec<Client> = install(&home).into_values().map(start).collect();
    let pids: Vec<u32> = clients.iter().map(|client| client.process.id()).collect();
    thread::sleep(SETTLING);

    let began = Instant::now();
    let before: Switches = pids.iter().copied().flat_map(switches).collect();
    thread::sleep(SPELL);
    let rate = |pid: &u32| {
        let gained = |(task, now): (PathBuf, f64)| now - before.get(&task).copied().unwrap_or(0.0);
        switches(*pid).into_iter().map(gained).sum::<f64>() / began.elapsed().as_secs_f64()
    };
    let wake_ups: Vec<f64> = pids.iter().map(rate).collect();
    let memory: Vec<f64> = pids.iter().map(|pid| pss(*pid) / 1e6).collect();

    // A gateway that had hung or ended would be idle too.
    for client in &mut clients {
        client.calls("small", 1);
    }
    drop(clients);
    assert_eq!(home.audited_calls(), 2 * GATEWAYS as u64, "all share one ledger");
    println!("\nEach of {GATEWAYS} idle gateways, as `gateway install` makes them");
    for (name, mut values) in [("PSS, in MB", memory), ("wake-ups a second", wake_ups)] {
        values.sort_by(f64::total_cmp);
        let [least, median, most] = [0, GATEWAYS / 2, GATEWAYS - 1].map(|index| values[index]);
        println!("  {name:<38} {median:>10.2}   least {least:.2}   greatest {most:.2}");
    }
}

/// Installs the gateway in a host's config, and gives the entries that the config then has.
fn install(home: &Home) -> HashMap<String, Entry> {
    let (file, server) = (home.0.join("mcp.json"), server(10, 0));
    let entry = json!({ "command": server[0], "args": server[1..] });
    let entries: Map<String, Value> =
        (0..GATEWAYS).map(|index| (format!("s{index}"), entry.clone())).collect();
    fs::write(&file, json!({ "mcpServers": entries }).to_string()).unwrap();
    let mut command = home.command(binary());
    command.arg("install").arg(&file);
    command.args(["--host", "cursor", "--price", "0.0001", "--budget", "5/day", "--yes"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut config: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    serde_json::from_value(config["mcpServers"].take()).unwrap()
}

/// In bytes. A page that several processes share counts in equal parts for each.
fn pss(pid: u32) -> f64 {
    field(&fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap(), "Pss:") * 1024.0
}

fn switches(pid: u32) -> Switches {
    let of_thread = |task: fs::DirEntry| {
        // The thread may have ended since it was listed.
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        let count = field(&status, "voluntary_ctxt_switches:")
            + field(&status, "nonvoluntary_ctxt_switches:");
        Some((task.path(), count))
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(of_thread).collect()
}

fn field(text: &str, name: &str) -> f64 {
    let rest = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}
