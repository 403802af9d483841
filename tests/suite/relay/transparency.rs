//! The same traffic is sent to a server directly and through the gateway, and the bytes compared,
//! both as the host gets them and as the server does.

use crate::support::{Host, Message, Sandbox};

const FIXTURE: &str = r##"
instructions = "Use \"odd\" with care."
capabilities = '{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{},"experimental":{"x-vendor":{"n":1.10}}}'

[[tools]]
definition = '{"x-first": 1.10, "name":"odd", "inputSchema":{"type":"object","definitions":{"a":{}},"$defs":{"b":{"$ref":"#/definitions/a"}}},"annotations":{"x-hint":"\u00e9"},"_meta":{"example.com/k":[ ]}}'
line = '{ "result" : {"content":[{"type":"x-new","v":"\ud83d"}], "structuredContent":{"n":123456789012345678901234567890,"m":9007199254740993,"f":1.10,"e":1e999,"z":-0},"x-extra":null} , "id" : {id}, "jsonrpc":"2.0"}'

[[tools]]
name = "echo"
structured = '{"got":{arguments}}'

[[tools]]
name = "fails"
result = '{"isError":true,"content":[{"type":"text","text":"no \/ \u006eo"}]}'

[[tools]]
name = "errs"
error = '{"code":-31999,"message":"odd","data":{"n":123456789012345678901234567890},"x":1}'

[[tools]]
name = "chatty"
steps = [{ progress = 2 }, { log = "working" }, { updated = "file:///a" }, { stdout = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/x-vendor\",\"params\":{\"n\":1.10}}\n" }]
after = [{ log = "after the reply" }]

[[tools]]
name = "asks"
steps = [{ ask = { method = "sampling/createMessage", params = '{"messages":[],"maxTokens":1,"temperature":0.10,"x":"\udc00"}' } }, { ask = "roots" }]
structured = '{"answers":{answers}}'

[[prompts]]
name = "greet"
arguments = ["who"]
completions = { who = ["world"] }

[[resources]]
uri = "file:///a"
name = "a"
text = "A"

[[templates]]
uri = "file:///{name}"
name = "any"

[methods."x-vendor/custom"]
result = '{"n":1.10}'
"##;

const INITIALIZE: &str = r#""method":"initialize","params":{"protocolVersion":"REVISION","capabilities":{"sampling":{},"roots":{"listChanged":true},"x-vendor":{"n":1.10}},"clientInfo":{"name":"h","version":"1","x":2}}"#;

/// Each request's members but for its id, and how many lines the server sends for it.
fn script(prefix: &str) -> Vec<(String, usize)> {
    let deep = format!("{}{}", "[".repeat(3000), "]".repeat(3000));
    let call = |tool: &str, rest: &str| {
        format!(r#""method":"tools/call","params":{{ "name":"{prefix}{tool}"{rest}}}"#)
    };
    let plain =
        |method: &str, params: &str| (format!(r#""params":{params}, "method":"{method}""#), 1);
    vec![
        (call("odd", ""), 1),
        (
            call(
                "echo",
                r#","arguments":{"n":123456789012345678901234567890,"f":1.10,"s":"\ud83d","k":1,"k":2},"x":[ ],"_meta":{"a/b":1}"#,
            ),
            1,
        ),
        (call("echo", &format!(r#","arguments":{{"deep":{deep}}}"#)), 1),
        (call("fails", ""), 1),
        (call("errs", ""), 1),
        plain("resources/subscribe", r#"{"uri":"file:///a"}"#),
        (call("chatty", r#","_meta":{"progressToken":"t\u00e9"}"#), 7),
        (call("asks", ""), 3),
        plain("resources/read", r#"{"uri":"file:///a"}"#),
        plain("resources/read", r#"{"uri":"other:///missing"}"#),
        plain("resources/unsubscribe", r#"{"uri":"file:///a"}"#),
        plain("prompts/get", &format!(r#"{{"name":"{prefix}greet","arguments":{{"who":"x"}}}}"#)),
        plain(
            "completion/complete",
            &format!(
                r#"{{"ref":{{"type":"ref/prompt","name":"{prefix}greet"}},"argument":{{"name":"who","value":"w"}}}}"#
            ),
        ),
        plain("x-vendor/custom", r#"{"n":1.10}"#),
        plain("x-vendor/unknown", "{}"),
    ]
}

struct Transcript {
    greeting: String,
    lists: Vec<String>,
    host_got: Vec<String>,
    server_got: Vec<String>,
}

fn converse(
    revision: &str,
    prefix: &str,
    through: impl Fn(&Sandbox, &crate::support::Mock) -> Host,
) -> Transcript {
    let sandbox = Sandbox::new();
    let mock = sandbox.mock("s", FIXTURE);
    let mut host = through(&sandbox, &mock);
    host.send(format!(
        r#"{{"jsonrpc":"2.0","id":0,{}}}"#,
        INITIALIZE.replace("REVISION", revision)
    ));
    let greeting = host.receive().raw;
    host.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    let lists = ["tools", "prompts", "resources", "resources/templates"].map(|list| {
        host.send(format!(r#"{{"jsonrpc":"2.0","id":"l","method":"{list}/list"}}"#));
        host.receive().raw
    });
    host.send(r#"{"method":"notifications/roots/list_changed" ,"jsonrpc":"2.0"}"#);
    let mut host_got = Vec::new();
    let ids = [r#""a\u0041""#, "123456789012345678901234567890", "-7", "0"];
    for ((request, lines), id) in script(prefix).into_iter().zip(ids.into_iter().cycle()) {
        host.send(format!(r#"{{"jsonrpc":"2.0", "id":{id},{request}}}"#));
        for _ in 0..lines {
            let message = host.receive();
            if let (Some(_), Some(id)) = (&message.method, &message.id) {
                host.send(format!(
                    r#"{{"result":{{"n":1.10,"s":"\udc00"}},"jsonrpc":"2.0","id":{id}}}"#
                ));
            }
            host_got.push(message.raw);
        }
    }
    assert_eq!(host.close().exits(0).stdout, "");
    let is_the_hosts = |message: &Message| {
        !message.method.as_ref().is_some_and(|method| method.ends_with("/list"))
    };
    let server_got = mock.messages().into_iter().filter(is_the_hosts).map(without_id).collect();
    Transcript { greeting, lists: lists.into(), host_got, server_got }
}

fn without_id(message: Message) -> String {
    message.id.as_ref().map_or(message.raw.clone(), |id| {
        message.raw.replacen(&format!(r#""id":{id}"#), r#""id":_"#, 1)
    })
}

fn direct(revision: &str) -> Transcript {
    converse(revision, "", |sandbox, mock| sandbox.host(&mock.command()[1..]))
}

#[test]
fn under_wrap_every_byte_is_the_same_in_each_legacy_revision() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let wrapped = converse(revision, "", |sandbox, mock| {
            sandbox
                .host(&[&["wrap", "--page-out-above", "false", "--"][..], &mock.command()].concat())
        });
        let direct = direct(revision);
        assert_eq!(wrapped.greeting, direct.greeting);
        assert_eq!(wrapped.lists, direct.lists);
        assert_eq!(wrapped.host_got, direct.host_got);
        assert_eq!(wrapped.server_got, direct.server_got);
    }
}

#[test]
fn under_run_only_the_names_differ() {
    let through = converse("2025-11-25", "mcp__s__", |sandbox, mock| {
        sandbox.config(&format!("[results]\npage_out_above = false\n{}", mock.entry()));
        sandbox.host(&["run", "gateway.toml"])
    });
    let direct = direct("2025-11-25");
    assert!(through.lists[0].contains(r#""name":"mcp__s__odd""#));
    assert_eq!(
        through.lists.iter().map(|list| list.replace("mcp__s__", "")).collect::<Vec<_>>(),
        direct.lists
    );
    assert_eq!(through.host_got, direct.host_got);
    assert_eq!(through.server_got, direct.server_got);
}
