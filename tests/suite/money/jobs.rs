//! Jobs, whose real cost comes with a later poll. `tests/postgres` runs these too.

use serde_json::{Value, json};

use crate::support::{Host, Message, Sandbox};

/// Each tool answers with its arguments, so a test picks what the server says.
const FIXTURE: &str = r#"
[[tools]]
name = "start"
structured = "{arguments}"

[[tools]]
name = "late"
steps = [{ wait = "cancel" }]
structured = "{arguments}"

[[tools]]
name = "poll"
structured = "{arguments}"
cases = [
  { when = { fails = "tool" }, structured = "{arguments}", is_error = true },
  { when = { fails = "rpc" }, error = { code = -32000, message = "no" } },
]
"#;

struct Vendor {
    sandbox: Sandbox,
    server: crate::support::Mock,
}

impl Vendor {
    /// A job reserves `price`, and costs 0.10 a page, against a limit of 10.
    fn new(price: &str) -> Self {
        Self::settling_after(price, "")
    }

    fn settling_after(price: &str, wait: &str) -> Self {
        let wait =
            if wait.is_empty() { String::new() } else { format!(", settles_after = '{wait}'") };
        let sandbox = Sandbox::new();
        let server = sandbox.mock("v", FIXTURE);
        sandbox.config(&format!(
            "{}prefix = ''\n{}\n[[budgets]]\nname = 'cap'\nlimit = 10\nwindow = 'total'\n\
             [[rules]]\ntools = 'v/*'\nprice = {price}\nactual = {{ path = '$.pages', per_unit = 0.1 }}\n\
             job = {{ id = '$.id', poll = 'poll', argument = '$.id', \
             done = {{ path = '$.status', equals = ['done'] }}{wait} }}\n",
            server.entry(),
            super::ledger_table(),
        ));
        Self { sandbox, server }
    }

    fn gateway(&self) -> Host {
        let mut host = self.sandbox.host(&["run", "gateway.toml"]);
        host.initialize();
        host
    }

    fn run(&self, args: &[&str]) -> String {
        self.sandbox.run(&[args, &["--config", "gateway.toml"]].concat()).exits(0).stdout
    }

    fn spent(&self) -> String {
        let status: Value = serde_json::from_str(&self.run(&["status", "--json"])).unwrap();
        status["budgets"][0]["spent"].as_str().unwrap().to_owned()
    }

    fn entries(&self, tool: &str) -> Vec<Value> {
        let lines = self.run(&["log", "--json", "--tool", tool]);
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each of a tool's entries as `kind change`, once the books are seen to add up.
    fn story(&self, tool: &str) -> Vec<String> {
        self.run(&["ledger", "verify"]);
        let text = |entry: &Value, key: &str| entry[key].as_str().unwrap().to_owned();
        self.entries(tool).iter().map(|it| text(it, "kind") + " " + &text(it, "change")).collect()
    }
}

fn job(id: &str, status: &str, pages: impl Into<Value>) -> Value {
    json!({ "id": id, "status": status, "pages": pages.into() })
}

fn cost_line(reply: &Message) -> &str {
    reply.result()["content"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap()
}

#[test]
fn a_job_polled_from_two_processes_across_a_restart_is_corrected_once() {
    let vendor = Vendor::new("1");
    let mut first = vendor.gateway();
    let ids: Vec<_> = (0..10).map(|number| format!("job-{number}")).collect();
    for id in &ids {
        let started = first.call("start", job(id, "running", 1));
        assert!(cost_line(&started).contains("1.00 USD until a poll says"), "{started:?}");
    }
    first.kill();

    let mut hosts = [vendor.gateway(), vendor.gateway()];
    assert_eq!(hosts[0].call("start", json!({})).refusal(), Some("BUDGET_EXCEEDED"));
    let running = hosts[0].call("poll", job(&ids[0], "running", 2));
    assert_eq!(running.result()["_meta"]["gateway/cost"], Value::Null, "a poll is free");
    assert_eq!(vendor.spent(), "10.00");
    for id in &ids {
        let mut poll_twice =
            |host: &mut Host| [(); 2].map(|()| host.start_call("poll", job(id, "done", 3)));
        let polls = hosts.each_mut().map(&mut poll_twice);
        for (host, polls) in hosts.iter_mut().zip(polls) {
            polls.into_iter().for_each(|poll| assert_eq!(host.reply(poll).refusal(), None));
        }
    }
    assert_eq!(vendor.spent(), "3.00");
    vendor.gateway().call("poll", job(&ids[0], "done", 0));
    assert_eq!(vendor.story("start")[..10], ["call 1.00"; 10]);
    let corrections = vendor.story("start").into_iter().filter(|it| it.starts_with("correction"));
    assert_eq!(corrections.collect::<Vec<_>>(), ["correction -0.70"; 10]);
    let report: Value =
        serde_json::from_str(&vendor.run(&["report", "--json", "--tool", "start"])).unwrap();
    assert_eq!(
        (&report["totals"][0]["calls"], &report["totals"][0]["spent"]),
        (&json!(10), &json!("3.00"))
    );
}

#[test]
fn a_poll_that_fails_or_is_about_another_job_changes_nothing() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    host.call("start", job("a", "running", 0));
    let mut failing = job("a", "done", 0);
    failing["fails"] = json!("tool");
    assert_eq!(host.call("poll", failing.clone()).result()["isError"], true);
    failing["fails"] = json!("rpc");
    assert_eq!(host.call("poll", failing)["error"]["code"], -32000);
    host.call("poll", job("b", "done", 0));
    host.call("poll", json!({ "id": "a", "ID": "b", "status": "done", "pages": 0 }));
    host.call("poll", job("a", "done", Value::Null));
    host.wait_for_stderr("v/poll, `actual` found no cost at $.pages");
    assert_eq!(vendor.story("start"), ["call 4.00"]);

    host.call("poll", job("a", "done", 55));
    assert_eq!(vendor.story("start"), ["call 4.00", "correction 1.50"]);
    assert_eq!(vendor.entries("start")[1]["overrun"], true);
    host.close();
    assert_eq!(vendor.entries("poll")[4]["note"], "`actual` found no cost at $.pages");
}

#[test]
fn a_job_that_is_done_at_once_needs_no_poll() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    assert!(cost_line(&host.call("start", job("a", "done", 3))).contains("Cost: 0.30 USD. "));
    host.call("poll", job("a", "done", 3));
    assert_eq!(vendor.story("start"), ["call 0.30"]);
}

#[test]
fn a_poll_of_a_settled_job_raises_its_charge_and_never_lowers_it() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    host.call("start", job("a", "done", 0));
    for pages in [0, 35, 35, 10] {
        host.call("poll", job("a", "done", pages));
    }
    assert_eq!(vendor.story("start"), ["call 0.00", "correction 3.50"]);

    host.call("start", job("b", "running", 0));
    for pages in [10, 5, 20, 20, 0] {
        host.call("poll", job("b", "done", pages));
    }
    assert_eq!(vendor.story("start")[2..], ["call 4.00", "correction -3.00", "correction 1.00"]);
}

#[test]
fn a_preliminary_cost_can_only_raise_the_charge() {
    let vendor = Vendor::settling_after("4", "1h");
    let mut host = vendor.gateway();
    let ended = host.call("start", job("a", "done", 0));
    assert!(cost_line(&ended).contains("4.00 USD until a later poll"), "{ended:?}");
    host.call("start", job("b", "running", 0));
    for (id, pages) in [("a", 1), ("b", 1), ("b", 2), ("b", 45), ("b", 45)] {
        host.call("poll", job(id, "done", pages));
    }
    assert_eq!(vendor.story("start"), ["call 4.00", "call 4.00", "correction 0.50"]);
}

#[test]
fn the_wait_for_a_final_cost_runs_from_when_the_job_was_first_seen_done() {
    let vendor = Vendor::settling_after("4", "1ms");
    let mut host = vendor.gateway();
    host.call("start", job("a", "done", 0));
    host.call("start", job("b", "running", 0));
    assert_eq!(vendor.spent(), "8.00");
    host.call("poll", job("b", "done", 0));
    assert_eq!(vendor.spent(), "8.00");

    let mut other = vendor.gateway();
    for (id, pages) in [("a", 30), ("b", 20), ("a", 0), ("b", 20)] {
        other.call("poll", job(id, "done", pages));
    }
    assert_eq!(vendor.story("start")[2..], ["correction -1.00", "correction -2.00"]);
}

#[test]
fn an_id_that_two_open_jobs_share_cannot_lower_a_charge() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    host.call("start", job("1", "running", 0));
    host.call("start", job("1", "running", 0));
    host.call("poll", job("1", "done", 1));
    assert_eq!(vendor.story("start"), ["call 4.00", "call 4.00", "correction 0.00"]);
}

#[test]
fn a_late_reply_still_opens_its_job() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    let call = host.start_call("late", job("a", "running", 1));
    vendor.server.wait_for("tools/call", 1);
    host.cancel(call);
    crate::support::eventually("the late reply", || {
        (vendor.entries("late").len() == 2).then_some(())
    });
    host.call("poll", job("a", "done", 5));
    assert_eq!(vendor.story("late"), ["call 4.00", "correction 0.00", "correction -3.50"]);
}

#[test]
fn a_persons_adjustment_stands() {
    let vendor = Vendor::new("4");
    let mut host = vendor.gateway();
    host.call("start", job("a", "running", 0));
    let call = vendor.entries("start")[0]["call_id"].as_str().unwrap().to_owned();
    let adjust = [
        "ledger",
        "adjust",
        &call,
        "--charge",
        "1",
        "--reason",
        "refund",
        "--config",
        "gateway.toml",
    ];
    vendor.sandbox.run_in_terminal(&adjust, "y\n").exits(0);
    host.call("poll", job("a", "done", 20));
    assert_eq!(vendor.story("start"), ["call 4.00", "adjustment -3.00"]);
}

#[test]
fn a_job_of_unknown_cost_is_approved_as_such_and_charged_at_its_end() {
    let vendor = Vendor::new("'unknown'");
    let mut host = vendor.gateway();
    let refused = host.call("start", job("a", "running", 0));
    assert!(refused.text().contains("since its cost is unknown"), "{refused:?}");
    let waiting: Value = serde_json::from_str(&vendor.run(&["approve", "--json"])).unwrap();
    assert_eq!((&waiting[0]["price"], &waiting[0]["cost_unknown"]), (&Value::Null, &json!(true)));
    assert!(vendor.run(&["approve"]).contains("unknown"));
    let approve = ["approve", waiting[0]["id"].as_str().unwrap(), "--config", "gateway.toml"];
    vendor.sandbox.run_in_terminal(&approve, "y\n").exits(0);

    assert!(cost_line(&host.call("start", job("a", "running", 0))).contains("Cost: unknown"));
    host.call("poll", job("a", "done", 100));
    assert_eq!(vendor.spent(), "10.00");
    assert_eq!(host.call("start", json!({})).refusal(), Some("BUDGET_EXCEEDED"));
}
