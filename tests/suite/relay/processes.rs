//! Starting, restarting and stopping servers.

use serde_json::json;

use super::{ECHO, one_server, server_tools, slow_to_save, spend_status};
use crate::support::{GATEWAY, Host, Sandbox, eventually, gateway_path, is_running};

/// A launcher whose child ignores EOF and SIGTERM, as a server behind `npx` may. Gives all the ids.
fn stubborn_tree(sandbox: &Sandbox, launcher: &str, options: &[&str]) -> (Host, Vec<u32>) {
    let mock = sandbox.mock("s", &format!("on_eof = [{{ wait = \"forever\" }}]\n{ECHO}"));
    let script = format!(
        "trap '' TERM INT HUP\n{launcher} sleep 300 &\necho $! $$ >pids\n\"$@\"\nsleep 300\n"
    );
    // `cmd` cannot tell a process's id, so on Windows the tree is the launcher and the mock.
    let script = sandbox.script("launch", &script, "echo.>pids\n%*");
    let mut command = sandbox.command(&["wrap"]);
    command.args(options).arg("--").args(script).args(mock.command());
    let mut host = Host::spawn(command);
    host.initialize().result();
    let pids: Vec<u32> = sandbox
        .read("pids")
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .chain(mock.pids())
        .collect();
    assert_eq!(pids.len(), if cfg!(windows) { 1 } else { 3 });
    assert!(pids.iter().all(|pid| is_running(*pid)));
    (host, pids)
}

fn assert_gone(pids: &[u32]) {
    eventually("the process tree to end", || {
        pids.iter().all(|pid| !is_running(*pid)).then_some(())
    });
}

#[test]
fn no_process_outlives_the_end_of_input() {
    let sandbox = Sandbox::new();
    let (mut host, pids) = stubborn_tree(&sandbox, "", &[]);
    host.close().exits(0);
    assert_gone(&pids);
}

#[test]
fn no_process_outlives_a_signal() {
    let signals: &[&str] = if cfg!(windows) { &["TERM"] } else { &["TERM", "INT", "HUP"] };
    for signal in signals {
        let sandbox = Sandbox::new();
        let (mut host, pids) = stubborn_tree(&sandbox, "", &[]);
        host.signal(signal);
        host.wait().exits(0);
        assert_gone(&pids);
    }
}

#[cfg_attr(target_os = "macos", ignore = "macOS does not end a killed process's children")]
#[test]
fn no_process_outlives_a_kill_of_the_gateway() {
    let sandbox = Sandbox::new();
    let (mut host, pids) = stubborn_tree(&sandbox, "", &[]);
    host.kill();
    assert_gone(&pids);
}

#[cfg_attr(not(target_os = "linux"), ignore = "only Linux finds a process that has detached")]
#[test]
fn a_descendant_that_left_the_process_group_is_stopped_too() {
    let sandbox = Sandbox::new();
    let (mut host, pids) = stubborn_tree(&sandbox, "setsid", &["--daemons", "stop"]);
    host.close().exits(0);
    assert_gone(&pids);
}

/// Linux kills a server when the thread that started it ends, as an idle spare thread does.
#[cfg(target_os = "linux")]
#[test]
fn an_idle_server_outlives_the_runtimes_spare_threads() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &format!("{ECHO}text = \"{{pid}}\""), "");
    host.initialize();
    let pid = host.call("mcp__s__echo", json!({})).text().to_owned();
    let of_main_thread = format!("/proc/{0}/task/{0}/children", host.pid());
    let children = std::fs::read_to_string(of_main_thread).unwrap();
    assert!(children.split_whitespace().any(|child| child == pid), "{pid} is not in {children:?}");
    assert_eq!(host.call("mcp__s__echo", json!({})).text(), pid);
}

#[test]
fn a_crash_fails_the_open_calls_without_repeating_them_and_the_server_comes_back() {
    let fixture = format!(
        "{ECHO}[[tools]]\nname = \"hang\"\nsteps = [{{ wait = \"forever\" }}]\n[[tools]]\nname = \"crash\"\nsteps = [{{ exit = 3 }}]"
    );
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, &fixture, "");
    host.initialize();
    let hanging = host.start_call("mcp__s__hang", json!({}));
    let crashed = host.call("mcp__s__crash", json!({}));
    assert_eq!([crashed.refusal(), host.reply(hanging).refusal()], [Some("OUTCOME_UNKNOWN"); 2]);
    assert_eq!(host.call("mcp__s__echo", json!({})).text(), "{}");
    assert_eq!((mock.calls().len(), mock.pids().len()), (3, 2));
}

#[test]
fn a_server_in_a_crash_loop_is_refused_between_attempts() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, &format!("{ECHO}steps = [{{ exit = 1 }}]"), "");
    host.initialize();
    let mut crashes = 0;
    while host.call("mcp__s__echo", json!({})).refusal() == Some("OUTCOME_UNKNOWN") {
        crashes += 1;
        assert!(crashes < 12, "it never backs off");
    }
    assert_eq!(mock.calls().len(), crashes);
}

#[test]
fn a_missing_broken_or_silent_server_costs_only_its_own_tools() {
    let sandbox = Sandbox::new();
    let good = sandbox.mock("good", ECHO);
    let broken = sandbox
        .mock("broken", "on_start = [{ stderr = \"bad token hunter2-hunter2\\n\" }, { exit = 1 }]");
    let late = sandbox.mock("late", &format!("on_start = [{{ wait_for_file = \"go\" }}]\n{ECHO}"));
    let missing = "[mcp_servers.missing]\ncommand = \"no-such-program\"\nenv = { PATH = \"/no/such/folder\" }\n";
    let secret = "env = { API_TOKEN = \"hunter2-hunter2\" }\n";
    let mut host = sandbox.serve(
        &[
            &late.entry(),
            "startup_timeout = \"5m\"\n",
            missing,
            &broken.entry(),
            secret,
            &good.entry(),
        ]
        .concat(),
    );
    assert_eq!(server_tools(&mut host), ["mcp__good__echo"]);
    assert_eq!(host.call("mcp__missing__any", json!({})).refusal(), Some("SERVER_UNAVAILABLE"));
    let status = spend_status(&mut host);
    let states: Vec<_> = status["servers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|server| server["status"].as_str().unwrap())
        .collect();
    assert_eq!(states, ["starting", "down", "down", "up"]);
    assert!(!status.to_string().contains("/no/such"));
    let log = host.stderr();
    assert!(log.contains("`no-such-program` was not found in PATH (/no/such/folder)"), "{log}");
    assert!(log.contains("stderr ends: bad token") && !log.contains("hunter2"), "{log}");

    sandbox.write("go", "");
    host.wait_for("notifications/tools/list_changed");
    assert_eq!(server_tools(&mut host), ["mcp__late__echo", "mcp__good__echo"]);
}

#[test]
fn wrap_fails_as_its_command_would() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox.run(&["wrap", "--", "no-such-program"]).exits(1).stderr.contains("no-such-program")
    );
    let broken = sandbox.mock("s", "on_start = [{ stderr = \"no database\\n\" }, { exit = 1 }]");
    let reply = sandbox.host(&[&["wrap", "--"][..], &broken.command()].concat()).initialize();
    assert!(reply["error"]["message"].as_str().unwrap().contains("no database"));
}

#[test]
fn a_server_gets_a_base_environment_under_run_and_all_of_it_under_wrap() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", &format!("{ECHO}structured = '{{env}}'"));
    sandbox.config(&(mock.entry() + "prefix = \"\"\nenv = { DECLARED = \"yes\" }"));
    let environment = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.env("DUMMY_SECRET", "x");
        let mut host = Host::spawn(command);
        host.initialize();
        host.call("echo", json!({})).result()["structuredContent"].clone()
    };
    let under_run = environment(&["run", "gateway.toml"]);
    assert!(
        // Windows spells it either way.
        (under_run["PATH"].is_string() || cfg!(windows) && under_run["Path"].is_string())
            && under_run["DECLARED"] == "yes"
            && under_run.get("DUMMY_SECRET").is_none()
    );
    assert_eq!(environment(&[&["wrap", "--"][..], &mock.command()].concat())["DUMMY_SECRET"], "x");
}

#[test]
fn the_entrys_own_path_finds_its_program() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", ECHO);
    let folder = json!(std::path::Path::new(gateway_path()).parent());
    let mut host = sandbox.serve(&format!(
        "[mcp_servers.s]\ncommand = \"gateway\"\nargs = {}\nenv = {{ PATH = {folder} }}",
        json!(mock.command()[1..])
    ));
    assert_eq!(server_tools(&mut host), ["mcp__s__echo"]);
}

#[test]
fn a_busy_server_is_left_alone_while_lists_and_pings_are_answered() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(
        &sandbox,
        &format!("one_at_a_time = true\n{ECHO}steps = [{{ wait_for_file = \"go\" }}]"),
        "",
    );
    host.initialize();
    host.tools();
    let long = host.start_call("mcp__s__echo", json!({}));
    mock.wait_for("tools/call", 1);
    host.request("ping", json!({})).result();
    assert_eq!(server_tools(&mut host), ["mcp__s__echo"]);
    sandbox.write("go", "");
    assert_eq!((host.reply(long).text(), mock.pids().len()), ("{}", 1));
}

#[test]
fn calls_made_while_a_server_starts_reach_it_in_their_order() {
    let sandbox = Sandbox::new();
    let fixture = format!("on_start = [{{ wait_for_file = \"go\" }}]\n{ECHO}");
    let (mock, mut host) = one_server(&sandbox, &fixture, "");
    host.start("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {} }));
    let sent: Vec<_> = (0..20).map(|n| json!({ "n": n })).collect();
    for arguments in &sent {
        host.start_call("mcp__s__echo", arguments.clone());
    }
    host.request("ping", json!({}));
    sandbox.write("go", "");
    let calls = mock.wait_for("tools/call", sent.len());
    assert_eq!(
        calls.iter().map(|call| call["params"]["arguments"].clone()).collect::<Vec<_>>(),
        sent
    );
}

#[test]
fn wrapped_entries_that_differ_only_in_their_environment_share_no_saved_catalog() {
    let sandbox = Sandbox::new();
    for stage in ["production", "staging"] {
        let mock = sandbox.mock("s", &format!("instructions = \"{stage}\"\n{ECHO}"));
        let mut command = sandbox.command(&[&["wrap", "--"][..], &mock.command()].concat());
        command.env("STAGE", stage);
        let mut host = Host::spawn(command);
        assert_eq!(host.initialize().result()["instructions"], stage);
        host.tools();
        host.close();
    }
}

#[test]
fn a_server_has_time_to_save_after_its_input_ends() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", ECHO);
    let mut command = sandbox.command(&["wrap", "--"]);
    command.args(slow_to_save(&sandbox)).args(mock.command());
    let mut host = Host::spawn(command);
    host.initialize().result();
    host.close().exits(0);
    assert_eq!(sandbox.read("data").replace("\r\n", "\n"), "saved\n");
}

#[cfg_attr(windows, ignore = "Windows has no limit on open files")]
#[test]
fn a_hundred_servers_start_under_a_low_limit_on_open_files_and_get_that_limit() {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", ECHO);
    sandbox.write("launch.sh", "ulimit -Sn >>limits\nexec \"$@\"\n");
    let command = json!([&["sh", "launch.sh"][..], &mock.command()].concat());
    let entry = |n| format!("[mcp_servers.s{n}]\ncommand = {command}\n");
    sandbox.config(&(0..100).map(entry).collect::<String>());
    let mut limited = sandbox.program("sh");
    limited.args(["-c", r#"ulimit -Sn 256 && exec "$0" run gateway.toml"#, GATEWAY]);
    let mut host = Host::spawn(limited);
    host.initialize();
    for n in 0..100 {
        assert_eq!(host.call(&format!("mcp__s{n}__echo"), json!({})).text(), "{}", "server {n}");
    }
    assert_eq!(sandbox.read("limits"), "256\n".repeat(100));
}

/// Once a user's pipes pass an allowance of 64 MiB, Linux gives all their programs tiny ones.
#[cfg(target_os = "linux")]
#[test]
fn a_servers_output_pipe_is_no_larger_than_any_other() {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;

    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, ECHO, "");
    host.initialize();
    host.tools();
    host.signal("STOP");
    let stat = format!("/proc/{}/stat", host.pid());
    let is_stopped = || std::fs::read_to_string(&stat).unwrap().contains(") T ");
    eventually("the gateway to stop reading", || is_stopped().then_some(()));
    let capacity = |stream: u8| {
        let mut options = std::fs::File::options();
        let pipe = options.write(true).custom_flags(libc::O_NONBLOCK);
        let mut pipe = pipe.open(format!("/proc/{}/fd/{stream}", mock.pids()[0])).unwrap();
        pipe.write(&vec![b'\n'; 2 << 20]).unwrap()
    };
    let (stdout, stderr) = (capacity(1), capacity(2));
    assert!(stdout <= stderr, "{stdout} bytes fit, and {stderr} in an ordinary pipe");
}
