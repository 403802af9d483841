//! `gateway call`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use crate::call::{Quote, Response};
use crate::catalog::own;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::label::LabelArgs;
use crate::cli::last_alerts::wait_for_alerts;
use crate::cli::output;
use crate::cli::runtime::block_on;
use crate::cli::terminal::with_servers;
use crate::config;
use crate::downstream::Grace;
use crate::era::gateway_info;
use crate::os::signals::StopSignals;
use crate::os::terminal::{one_line, printable};
use crate::policy::{Amount, Refusal};
use crate::wire::json::{self, Object};
use crate::wire::{Kind, Message, Raw};

#[derive(Debug, Args)]
#[command(after_help = r#"Examples:
  gateway call gateway.toml mcp__search__web_search '{"query": "tide tables"}'
  gateway call gateway.toml mcp__search__web_search '{"query": "tide tables"}' --dry-run"#)]
pub struct Call {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    /// The tool's name, as `gateway tools` lists it
    tool: String,
    /// The arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Show the price and whether the rules and budgets allow the call, but send nothing
    #[arg(long)]
    dry_run: bool,
    /// Refuse the call if its price is higher than this
    #[arg(long, value_name = "AMOUNT")]
    max_cost: Option<Amount>,
    /// Print the result, the refusal or the quote as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    label: LabelArgs,
}

impl Call {
    pub fn run(self) -> Outcome {
        let request = self.request()?;
        if self.dry_run && own::ALL.contains(&self.tool.as_str()) {
            let failure = Failure::unusable(
                "--dry-run quotes a server's tool, and the gateway's own are free",
            );
            return Err(failure.hint(r#"to price a batch, put "dry_run": true in its arguments"#));
        }
        let Self { config, tool, dry_run, json, label, .. } = self;
        let services = label.services(config::load(&config)?);
        let currency = services.policy().currency().to_owned();
        block_on(async {
            let signals = StopSignals::new().map_err(Failure::failed)?;
            let outcome = with_servers(
                services.clone(),
                Raw::empty_object(),
                Grace::ORDERLY,
                async |terminal, spinner| {
                    if !own::ALL.contains(&tool.as_str()) {
                        let _ = terminal.catalog.route(&tool).await;
                    }
                    spinner.finish_and_clear();
                    if dry_run {
                        return terminal.calls.quote(&request).await;
                    }
                    let response = terminal.toolbox.call(request, &terminal.request).await;
                    let host = terminal.request.profile.revision;
                    let reply = response.clone().for_host(host, "tools/call", gateway_info());
                    Err(Response { reply, ..response })
                },
            );
            let outcome = outcome.await;
            if services.alerts().is_sending() {
                output::outlive_the_reader();
            }
            let printed = outcome.and_then(|outcome| match outcome {
                Ok(quote) => print_quote(&quote, &currency, json),
                Err(response) => print_end(&response, json),
            });
            wait_for_alerts(&services, signals).await;
            printed
        })
    }

    fn request(&self) -> Result<Message, Failure> {
        let hint = r#"quote it for the shell, as in '{"query": "tide tables"}'"#;
        let arguments = Raw::parse(&self.arguments).map_err(|error| {
            Failure::unusable(format_args!("the arguments are not JSON: {error}")).hint(hint)
        })?;
        Object::parse(arguments)
            .ok_or_else(|| Failure::unusable("the arguments must be a JSON object").hint(hint))?;
        let params = json::object([("name", &*json::quote(&self.tool)), ("arguments", arguments)]);
        let cap = self.max_cost.map(|cap| json::of(&cap));
        Ok(Message::request("tools/call", &params)
            .edit_meta(&[("gateway/max_cost", cap.as_deref())]))
    }
}

fn print_quote(quote: &Quote, currency: &str, as_json: bool) -> Outcome {
    let standings = match &quote.standings {
        Ok(standings) => standings,
        Err(refusal) => return print_refusal(refusal, as_json),
    };
    let price = (!quote.is_unbounded).then(|| quote.price.unwrap_or_default());
    if as_json {
        let (tool, needs_approval) = (&quote.tool.published, quote.needs_approval);
        output::json(
            &json!({ "tool": tool, "price": price, "currency": currency, "needs_approval": needs_approval, "budgets": standings }),
        );
        return Ok(ExitCode::SUCCESS);
    }
    let price = price.map_or_else(|| "an unknown amount of".to_owned(), |price| price.to_string());
    let approval = if quote.needs_approval { ", and needs approval" } else { "" };
    output::line(one_line(&format!(
        "{} would cost {price} {currency}{approval}. Nothing was sent.",
        quote.tool.published
    )));
    for standing in standings {
        let left = standing.budget.unit.phrase(standing.remaining(), currency);
        output::line(one_line(&format!("Budget \"{}\" has {left} left.", standing.budget.name)));
    }
    Ok(ExitCode::SUCCESS)
}

fn print_refusal(refusal: &Refusal, as_json: bool) -> Outcome {
    if as_json {
        output::json(refusal)
    } else {
        output::line(printable(&refusal.to_string()))
    }
    Ok(ExitCode::FAILURE)
}

fn print_end(response: &Response, as_json: bool) -> Outcome {
    if let Some(refusal) = &response.refusal {
        return print_refusal(refusal, as_json);
    }
    let body = response.reply.body();
    if as_json {
        output::json_line(body.raw());
    } else if response.reply.kind() == Kind::Error {
        let failure = Failure::failed(format_args!(
            "{} (code {})",
            body.string("message").unwrap_or_default(),
            body.get("code").map_or("none", Raw::as_str)
        ));
        return Err(if response.was_sent {
            failure
        } else {
            failure.hint("`gateway tools CONFIG` lists the published names")
        });
    } else {
        print_content(&body);
    }
    Ok(if response.reply.kind() == Kind::Error || body.is_true("isError") {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn print_content(result: &Object) {
    let blocks = result.array("content").unwrap_or_default();
    let own_blocks =
        blocks.len().saturating_sub(usize::from(result.meta().get("gateway/cost").is_some()));
    if let Some(structured) = result.get("structuredContent").filter(|_| own_blocks == 0) {
        output::line(printable(structured));
    }
    for block in blocks.into_iter().map(|block| Object::or_empty(Some(block))) {
        let text = block.string("text").or_else(|| block.object("resource")?.string("text"));
        let kind = || {
            format!("[{} block: use --json to see it]", block.string("type").unwrap_or_default())
                .into()
        };
        output::line(printable(&text.unwrap_or_else(kind)));
    }
}
