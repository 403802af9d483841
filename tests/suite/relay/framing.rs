//! Lines that are noisy, huge, malformed or ambiguous, from either side.

use std::fs::File;

use serde_json::json;

use super::{ECHO, error_code, one_server};
use crate::support::{LEGACY, Sandbox, eventually};

#[test]
fn noise_on_a_servers_stdout_is_logged_and_never_reaches_the_host() {
    let noise = r#"{ stdout = "npm notice new version\n\n[info] ready\n{\"level\":\"info\"}\n" }"#;
    let sandbox = Sandbox::new();
    let (_, mut host) =
        one_server(&sandbox, &format!("on_start = [{noise}]\n{ECHO}steps = [{noise}]"), "");
    host.initialize();
    assert_eq!(host.call("mcp__s__echo", json!({ "a": 1 })).text(), r#"{"a":1}"#);
    let ended = host.close();
    assert_eq!(ended.stdout, "");
    assert!(
        ended
            .stderr
            .lines()
            .any(|line| line.contains("[info] ready") && line.contains(r#"server="s""#))
    );
}

#[test]
fn a_flood_on_stderr_does_not_block_the_call() {
    let floods = r#"steps = [{ stderr = { each = "x", times = 262144 } }, { stderr = { each = "line\n", times = 200000 } }]"#;
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &format!("{ECHO}{floods}"), "");
    host.initialize();
    assert_eq!(host.call("mcp__s__echo", json!({})).text(), "{}");
    assert!(host.close().stderr.len() < 2 << 20);
}

#[test]
fn a_line_of_five_megabytes_is_paged_and_an_endless_one_fails_its_calls() {
    let fixture = r#"
        [[tools]]
        name = "large"
        text = { each = "x", times = 5242880 }
        [[tools]]
        name = "endless"
        steps = [{ stdout = { each = "x", times = 1000000000000 } }]
    "#;
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, fixture, "[limits]\nserver_message = \"6MiB\"");
    host.initialize();
    assert_eq!(
        host.call("mcp__s__large", json!({})).result()["_meta"]["gateway/result"]["bytes"],
        5_242_880
    );
    let failed = host.call("mcp__s__endless", json!({}));
    assert_eq!(failed.refusal(), Some("LIMIT_EXCEEDED"));
    assert!(failed.text().contains("limits.server_message"));
    assert_eq!(host.call("mcp__s__large", json!({})).refusal(), None);
}

#[test]
fn a_reply_that_is_not_json_fails_its_call_at_once() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &format!("{ECHO}result = '{{\"x\":undefined}}'"), "");
    host.initialize();
    assert_eq!(host.call("mcp__s__echo", json!({})).refusal(), Some("OUTCOME_UNKNOWN"));
}

#[test]
fn a_call_that_two_parsers_could_read_differently_never_reaches_the_server() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, ECHO, "prefix = \"\"");
    host.initialize();
    for (members, code) in [
        (r#""id":9,"id":8,"method":"tools/call","params":{"name":"echo"}"#, -32600),
        (r#""id":9,"method":"tools/call","method":"ping","params":{"name":"echo"}"#, -32600),
        (r#""id":9,"method":"x","Method":"tools/call","params":{"name":"echo"}"#, -32600),
        (
            r#""id":9,"method":"tools/call","params":{"name":"echo"},"\u0070arams":{"name":"echo"}"#,
            -32600,
        ),
        (r#""id":9,"method":"tools/call","params":{"name":"other","n\u0061me":"echo"}"#, -32602),
        (
            r#""id":9,"method":"tools/call","params":{"name":"echo","arguments":{},"Arguments":{}}"#,
            -32602,
        ),
        (r#""id":9,"method":"Tools/Call","params":{"name":"echo"}"#, -32601),
        (r#""id":null,"method":"tools/call","params":{"name":"echo"}"#, -32600),
    ] {
        host.send(format!(r#"{{"jsonrpc":"2.0",{members}}}"#));
        assert_eq!(error_code(&host.receive()), code, "{members}");
    }
    host.notify("tools/call", json!({ "name": "echo" }));
    host.call("echo", json!({}));
    assert_eq!(mock.journal().matches(r#""echo""#).count(), 1);
}

#[test]
fn garbage_and_oversized_lines_from_the_host_get_errors_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, ECHO, "[limits]\nhost_message = \"64KiB\"");
    host.initialize();
    for (line, code) in
        [(&b"not json\n"[..], -32700), (b"\xff\xfe\n", -32700), (b"7\n", -32600), (b"[]\n", -32600)]
    {
        host.send_bytes(line);
        assert_eq!(error_code(&host.receive()), code);
    }
    let oversized = host.call("mcp__s__echo", json!({ "pad": "x".repeat(200_000) }));
    assert!(oversized["error"]["message"].as_str().unwrap().starts_with("LIMIT_EXCEEDED"));
    let pad = "x".repeat(200_000);
    host.send_bytes(
        format!("{}\n", json!({ "id": "r", "params": { "result": pad }, "method": "a" }))
            .as_bytes(),
    );
    assert_eq!(error_code(&host.reply("\"r\"")), -32600);
    for start in ["", "{\"a\":\""] {
        host.send_bytes(format!("{start}{pad}").as_bytes());
        assert_eq!(error_code(&host.receive()), -32600, "an endless line is refused");
        host.send_bytes(b"\n");
    }
    for size in [66_000, 200_000, 3_000_000] {
        let params =
            json!({ "name": "mcp__s__echo", "arguments": { "pad": "x".repeat(size), "id": 1 } });
        let id_last =
            json!({ "method": "tools/call", "params": params, "id": "last", "jsonrpc": "2.0" });
        host.send_bytes(format!("{id_last}\n").as_bytes());
        assert_eq!(error_code(&host.reply("\"last\"")), -32600);
    }
    host.send_bytes(
        "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"ping\"}\r\n".as_bytes(),
    );
    assert_eq!(host.reply("\"p\"").result(), &json!({}));
}

#[test]
fn an_oversized_answer_fails_the_question_that_waits_for_it() {
    let fixture = format!("{ECHO}steps = [{{ ask = \"roots\" }}]\ntext = \"{{answers}}\"");
    let sandbox = Sandbox::new();
    let (_, mut host) = one_server(&sandbox, &fixture, "[limits]\nhost_message = \"64KiB\"");
    host.open(LEGACY, json!({ "roots": {} }));
    let call = host.start_call("mcp__s__echo", json!({}));
    let question = host.wait_for("roots/list");
    host.answer(&question, json!({ "roots": [], "pad": "x".repeat(200_000) }));
    assert!(host.reply(call).text().contains("LIMIT_EXCEEDED"));
    assert_eq!(host.close().stdout, "");
}

#[test]
fn calls_past_the_limit_in_flight_are_refused() {
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(
        &sandbox,
        &format!("{ECHO}steps = [{{ wait_for_file = \"go\" }}]"),
        "[limits]\ncalls_in_flight = 2",
    );
    host.initialize();
    let open = [(); 2].map(|()| host.start_call("mcp__s__echo", json!({})));
    mock.wait_for("tools/call", 2);
    assert_eq!(host.call("mcp__s__echo", json!({})).refusal(), Some("LIMIT_EXCEEDED"));
    sandbox.write("go", "");
    assert_eq!(open.map(|id| host.reply(id).refusal().is_none()), [true; 2]);
}

#[test]
fn a_batch_is_split_and_governed_in_the_revision_that_has_batches() {
    let call = |id: u8| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "mcp__s__echo" } });
    let batch = json!([call(7), { "jsonrpc": "2.0", "method": "notifications/x" }, call(8)]);
    let policy = super::PRICED.replace("limit = 1", "limit = 0.10");
    let sandbox = Sandbox::new();
    let (mock, mut host) = one_server(&sandbox, ECHO, &policy);
    host.open("2025-03-26", json!({}));
    host.send(&batch);
    let replies = host.receive();
    assert_eq!(replies.as_array().unwrap().len(), 2);
    assert_eq!(replies.raw.matches(r#""code":"BUDGET_EXCEEDED""#).count(), 1);
    assert_eq!(mock.calls().len(), 1);

    let mut later = sandbox.host(&["run", "gateway.toml"]);
    later.open(LEGACY, json!({}));
    later.send(&batch);
    assert_eq!(error_code(&later.receive()), -32600);
}

const PIPED: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#,
);

#[test]
fn files_work_as_stdin_and_stdout() {
    let sandbox = Sandbox::new();
    sandbox.config("");
    sandbox.write("in", PIPED);
    let mut command = sandbox.command(&["run", "gateway.toml"]);
    command.stdin(File::open(sandbox.path("in")).unwrap());
    command.stdout(File::create(sandbox.path("out")).unwrap());
    let mut gateway = command.spawn().unwrap();
    assert!(eventually("the gateway to end", || gateway.try_wait().unwrap()).success());
    assert_eq!(sandbox.read("out").matches(r#""result""#).count(), 2);
}

// Hosts on Windows give their servers pipes, never sockets.
#[cfg(unix)]
#[test]
fn sockets_work_as_stdin_and_stdout() {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;

    let sandbox = Sandbox::new();
    sandbox.config("");
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    let (input, output) = (OwnedFd::from(theirs.try_clone().unwrap()), OwnedFd::from(theirs));
    let mut gateway =
        sandbox.command(&["run", "gateway.toml"]).stdin(input).stdout(output).spawn().unwrap();
    ours.write_all(PIPED.as_bytes()).unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    let mut replies = String::new();
    ours.read_to_string(&mut replies).unwrap();
    assert_eq!(replies.matches(r#""result""#).count(), 2);
    assert!(gateway.wait().unwrap().success());
}
