//! `gateway demo`: an MCP client takes a real gateway through its paces, and shows what it gets.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use serde_json::{Value, json};

use crate::cli::failure::{Failure, Outcome};
use crate::cli::output::{self, BOLD, DIM, GREEN, RED};
use crate::os::terminal::one_line;
use crate::scenario::{Client, ClientError, throw_away_gateway};

const FILES: [(&str, &str); 4] = [
    ("gateway.toml", include_str!("../../../fixtures/demo/gateway.toml")),
    ("search.toml", include_str!("../../../fixtures/demo/search.toml")),
    ("web.toml", include_str!("../../../fixtures/demo/web.toml")),
    ("shop.toml", include_str!("../../../fixtures/demo/shop.toml")),
];
const WIDTH: usize = 92;

/// Show the gateway at work on built-in mock servers, in a temporary folder
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gateway demo")]
pub struct Args {}

pub fn run(Args {}: Args) -> Outcome {
    let folder = tempfile::tempdir().map_err(Failure::failed)?;
    for (name, text) in FILES {
        fs::write(folder.path().join(name), text).map_err(Failure::failed)?;
    }
    output::line("An MCP client is about to use a real gateway. The servers are mocks, so nothing");
    output::line("is bought, and everything stays in a temporary folder.");

    let mut serving = gateway(folder.path(), &["run", "gateway.toml"])?;
    let mut client = Client::start(serving.stderr(Stdio::null()))?;
    show_tools(&mut client)?;
    show_spending(&mut client)?;
    show_pack(&mut client)?;
    show_paging(&mut client)?;
    drop(client);

    heading(6, "The ledger explains every cent");
    output::line(format_args!("   {BOLD}$ gateway report{BOLD:#}"));
    let report = gateway(folder.path(), &["report"])?.output().map_err(Failure::failed)?;
    if !report.status.success() {
        return Err(Failure::failed(String::from_utf8_lossy(&report.stderr)));
    }
    for line in String::from_utf8_lossy(&report.stdout).lines().take_while(|line| !line.is_empty())
    {
        output::line(format_args!("   {line}"));
    }
    output::line(format_args!(
        "\nNext, {BOLD}gateway install{BOLD:#} puts the gateway in front of your own host's servers."
    ));
    Ok(ExitCode::SUCCESS)
}

fn gateway(folder: &Path, args: &[&str]) -> Result<Command, Failure> {
    let program = std::env::current_exe().map_err(Failure::failed)?;
    let mut command = throw_away_gateway(folder).map_err(Failure::failed)?;
    command.args(args).current_dir(folder).env("GATEWAY_PROGRAM", program);
    Ok(command)
}

fn show_tools(client: &mut Client) -> Result<(), Failure> {
    let listed = client.request("tools/list", json!({}))?;
    let status = client.request("tools/call", json!({ "name": "gateway__spend_status" }))?;

    heading(1, "Every server is screened before it starts");
    paragraph(3, "The entry for `updater` is a shell script that adds an SSH key.");
    for server in items(&status["result"]["structuredContent"]["servers"]) {
        let (name, state) = (text(&server["name"]), text(&server["status"]));
        let problem = server.as_object().and_then(|fields| fields.values().nth(2));
        let style = if problem.is_some() { RED } else { GREEN };
        output::line(format_args!("   {name:<9}{style}{state}{style:#}"));
        problem.into_iter().for_each(|problem| paragraph(12, text(problem)));
    }

    heading(2, "The host gets one list of tools, and the model sees the prices");
    for tool in items(&listed["result"]["tools"]) {
        let description = shorten(text(&tool["description"]), WIDTH - 30);
        output::line(format_args!("   {:<27}{DIM}{description}{DIM:#}", text(&tool["name"])));
    }
    Ok(())
}

fn show_spending(client: &mut Client) -> Result<(), Failure> {
    heading(3, "Each call is reserved before it is sent, so the cap cannot be passed");
    for query in ["tide tables", "ferry times", "harbour fees"] {
        show_result(&call(client, "mcp__search__web_search", json!({ "query": query }))?);
    }
    Ok(())
}

fn show_pack(client: &mut Client) -> Result<(), Failure> {
    heading(4, "A built-in pack knows a vendor's real prices, and what its server assumes");
    paragraph(3, "`web` has Firecrawl's prices. A crawl with no limit may take 10,000 pages.");
    let (tool, url) = ("mcp__web__firecrawl_crawl", "https://docs.example");
    let refused = call(client, tool, json!({ "url": url }))?;
    show_result(&refused);
    let limit = &refused["_meta"]["gateway/refusal"]["max_units"];
    show_result(&call(client, tool, json!({ "url": url, "limit": limit }))?);
    Ok(())
}

fn show_result(result: &Value) {
    items(&result["content"]).for_each(|block| paragraph(5, text(&block["text"])));
    if let Some(code) = result["_meta"]["gateway/refusal"]["code"].as_str() {
        output::line(format_args!(
            "     {RED}Refused with {code}.{RED:#} The server was not called."
        ));
    }
}

fn show_paging(client: &mut Client) -> Result<(), Failure> {
    heading(5, "A large result is stored whole, and the model reads only what it needs");
    let paged = call(client, "mcp__shop__export_orders", json!({}))?;
    let stored = &paged["_meta"]["gateway/result"];
    let preview = text(&paged["content"][0]["text"]);
    paragraph(5, preview.lines().next().unwrap_or_default());

    let query = json!({ "id": stored["id"], "query": "$.orders[12344]" });
    let page = call(client, "gateway__read_result", query)?;
    paragraph(5, text(&page["content"][0]["text"]));
    let Some(bytes) = stored["bytes"].as_u64().filter(|_| page["isError"] != true) else {
        return Err(Failure::failed("the large result was not stored and read back"));
    };
    let sent = paged.to_string().len() + page.to_string().len();
    output::line(format_args!(
        "     {GREEN}The host was sent {sent} bytes in place of {bytes}.{GREEN:#}"
    ));
    Ok(())
}

fn call(client: &mut Client, tool: &str, arguments: Value) -> Result<Value, Failure> {
    output::line(format_args!("   {BOLD}> {tool}{BOLD:#} {arguments}"));
    let mut reply =
        client.request("tools/call", json!({ "name": tool, "arguments": arguments }))?;
    let result = reply.get_mut("result").map(Value::take);
    result.ok_or_else(|| Failure::failed(format_args!("{tool} failed: {}", reply["error"])))
}

fn heading(number: u8, title: impl Display) {
    output::line(format_args!("\n{BOLD}{number}. {title}{BOLD:#}"));
}

fn paragraph(indent: usize, text: &str) {
    let mut line = String::new();
    for word in text.split_whitespace().map(one_line) {
        if !line.is_empty() && indent + line.len() + word.len() > WIDTH {
            output::line(format_args!("{:indent$}{}", "", std::mem::take(&mut line).trim_end()));
        }
        line.extend([&word, " "]);
    }
    output::line(format_args!("{:indent$}{}", "", line.trim_end()));
}

fn shorten(text: &str, room: usize) -> String {
    let end = text.floor_char_boundary(room);
    format!("{}{}", one_line(&text[..end]), if end < text.len() { "…" } else { "" })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Self::failed(error)
    }
}
