//! The database goes away, and gateways die.

use serde_json::json;

use crate::cluster::{Outage, execute_in, new_database};
use crate::support::eventually;
use crate::team::{Team, start_buying};

#[test]
fn budgeted_calls_are_refused_during_an_outage_and_resume_by_themselves() {
    let team = Team::on(&new_database("outage"));
    let mut host = team.machine(0);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    let outage = Outage::begin();
    assert_eq!(host.call("buy", json!({})).refusal(), Some("LEDGER_UNAVAILABLE"));
    assert_eq!(host.call("browse", json!({})).refusal(), None);
    team.run(&["status"]).exits(1);

    drop(outage);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    host.close();
    assert_eq!(team.run(&["log", "--json"]).exits(0).stdout.lines().count(), 4);
    assert_eq!(team.budget()["spent"], "2.00");
}

#[test]
fn entries_that_are_lost_by_stopping_during_an_outage_are_counted_afterwards() {
    let team = Team::on(&new_database("stopped"));
    let mut host = team.machine(0);
    let outage = Outage::begin();
    for _ in 0..3 {
        assert_eq!(host.call("browse", json!({})).refusal(), None);
    }
    let log = host.close().stderr;
    assert!(log.contains("lost up to 3 entries"), "{log}");

    drop(outage);
    let mut host = team.machine(0);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    eventually("the gap", || {
        let rows = team.run(&["log", "--json"]).exits(0).stdout;
        (rows.contains("audit_gap") && rows.contains("up to 3 entries")).then_some(())
    });
}

#[test]
fn a_restart_and_a_kill_midway_never_let_more_than_the_cap_through() {
    let team = Team::on(&new_database("midway"));
    let mut hosts = [0, 1, 2, 3].map(|number| team.machine(number));
    // One hold of a gateway that will die, and one of a gateway that will live.
    hosts[0].start_call("hang", json!({}));
    hosts[1].start_call("hang", json!({}));
    team.mock.wait_for("tools/call", 2);

    let mut calls = hosts.each_mut().map(|host| start_buying(host, 15));
    team.mock.wait_for("tools/call", 12);
    let mut buy_more = |hosts: &mut [crate::support::Host], count| {
        for (host, ids) in hosts.iter_mut().zip(&mut calls).skip(1) {
            ids.extend(start_buying(host, count));
        }
    };
    hosts[0].kill();
    buy_more(&mut hosts, 5);
    let outage = Outage::begin();
    buy_more(&mut hosts, 110);
    drop(outage);
    buy_more(&mut hosts, 200);
    for (host, ids) in hosts.iter_mut().zip(calls).skip(1) {
        ids.into_iter().for_each(|id| drop(host.reply(id)));
    }

    let budget = eventually("the dead gateway's lease to end", || {
        Some(team.budget()).filter(|budget| budget["reserved"] == "1.00")
    });
    let counted =
        budget["spent"].as_str().unwrap().trim_end_matches(".00").parse::<usize>().unwrap() + 1;
    let sent = team.mock.calls().len();
    println!("{sent} sent, {counted} counted");
    assert!(sent <= counted && counted <= 100, "{sent} sent, {counted} counted");
    let hung = team.run(&["log", "--json", "--tool", "hang"]).stdout;
    assert!(hung.contains("\"unknown\"") && hung.contains("\"pending\""), "{hung}");
    team.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn a_running_gateway_makes_no_new_ledger_when_the_schema_is_dropped() {
    let team = Team::on(&new_database("dropped"));
    let mut host = team.machine(0);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    execute_in("dropped", "DROP SCHEMA gateway CASCADE");
    for _ in 0..3 {
        assert_eq!(host.call("buy", json!({})).refusal(), Some("LEDGER_UNAVAILABLE"));
    }
    host.close();
    assert_eq!(team.mock.calls().len(), 1);
    // This fails if the schema is there again.
    execute_in("dropped", "CREATE SCHEMA gateway");
}
