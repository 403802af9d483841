//! The two programs that this binary also plays: the server, and the floor.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<&'a str>,
    params: Option<Params<'a>>,
}

#[derive(Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
}

/// A server that costs almost nothing. Its arguments are the number of its tools and the size of
/// the results of `large`, `leaky` and `rows`; the result of any other tool is a few bytes. Any
/// further arguments name more tools.
pub fn server(arguments: &[String]) {
    let [tools, size] = [0, 1].map(|index| arguments[index].parse::<usize>().unwrap());
    let names = ["small", "large", "rows", "leaky"]
        .map(String::from)
        .into_iter()
        .chain((4..tools).map(|n| format!("tool_{n}")))
        .chain(arguments[2..].iter().cloned());
    let schema = json!({ "type": "object", "properties": { "query": { "type": "string" } } });
    let tools: Vec<_> = names
        .map(|name| json!({ "name": name, "description": "Answers.", "inputSchema": schema }))
        .collect();
    let list = json!({ "tools": tools }).to_string();
    let large = std::cell::LazyCell::new(|| {
        let line =
            "The quick brown fox jumps over the lazy dog, and then it does so again, twice.\\n";
        format!(r#"{{"content":[{{"type":"text","text":"{}"}}]}}"#, line.repeat(size / line.len()))
    });
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let leaky = std::cell::LazyCell::new(|| large.replacen("fox", &token, 100));
    let rows = std::cell::LazyCell::new(|| rows(size));
    let mut input = BufReader::with_capacity(1 << 16, io::stdin().lock());
    let (mut output, mut line) = (BufWriter::with_capacity(1 << 16, raw_stdout()), String::new());
    while input.read_line(&mut line).unwrap() > 0 {
        let request: Request = serde_json::from_str(&line).unwrap();
        if let (Some(id), Some(method)) = (request.id, request.method) {
            let (member, body) = match (method, request.params.and_then(|params| params.name)) {
                ("tools/call", Some("large")) => ("result", large.as_str()),
                ("tools/call", Some("leaky")) => ("result", leaky.as_str()),
                ("tools/call", Some("rows")) => ("result", rows.as_str()),
                ("tools/call", _) => ("result", r#"{"content":[{"type":"text","text":"ok"}]}"#),
                ("tools/list", _) => ("result", list.as_str()),
                ("ping", _) => ("result", "{}"),
                ("initialize", _) => (
                    "result",
                    r#"{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}"#,
                ),
                _ => ("error", r#"{"code":-32601,"message":"Method not found"}"#),
            };
            writeln!(output, r#"{{"jsonrpc":"2.0","id":{},"{member}":{body}}}"#, id.get()).unwrap();
        }
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

/// A result whose text is a JSON array of about `size` bytes.
fn rows(size: usize) -> String {
    let row = |n: usize| {
        let (region, amount) = (["north", "south", "east", "west"][n % 4], n * 37 % 1000);
        format!(r#"{{"id":{n},"region":"{region}","customer":"c{n:08}","amount":{amount}}}"#)
    };
    let rows: Vec<String> = (0..size / row(size / 100).len()).map(row).collect();
    json!({ "content": [{ "type": "text", "text": format!("[{}]", rows.join(",")) }] }).to_string()
}

/// Copies bytes between a host and a server, on a thread each way, and looks at none of them.
pub fn floor(command: &[String]) {
    let mut server = Command::new(&command[0])
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (to_server, from_server) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    std::thread::spawn(move || copy(io::stdin().lock(), to_server));
    copy(from_server, raw_stdout());
    server.wait().unwrap();
}

fn copy(mut source: impl Read, mut sink: impl Write) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = source.read(&mut buffer) {
        if sink.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
}

/// Stdout without the standard library's line buffer, which would split and slow the writes.
fn raw_stdout() -> std::fs::File {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    handle.unwrap().into()
}
