//! Databases as their administrators set them up.

use serde_json::json;

use crate::cluster::{execute, execute_in, new_database, variable};
use crate::team::Team;

#[test]
fn an_audit_row_that_the_database_rejects_blocks_no_reservation() {
    let team = Team::on(&new_database("rejected"));
    team.run(&["status"]).exits(0);
    execute_in("rejected", "ALTER TABLE gateway.journal ADD CHECK (tool <> 'browse')");
    let mut host = team.machine(0);
    for tool in ["browse", "buy", "browse", "buy"] {
        assert_eq!(host.call(tool, json!({})).refusal(), None, "{tool}");
    }
    host.close();
    assert_eq!(team.budget()["spent"], "2.00");
    let log = team.run(&["log", "--json"]).exits(0).stdout;
    let gap = log.lines().find(|row| row.contains("audit_gap")).unwrap_or_default();
    assert!(gap.contains("the database rejected ") && gap.contains("which went missing"), "{log}");
    team.run(&["ledger", "verify"]).exits(0);
}

#[test]
fn a_database_that_lacks_characters_keeps_any_name_and_counts_under_it() {
    for encoding in ["latin1", "win1252", "euc_jp"] {
        execute(&format!("CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0"));
        let team = Team::on(&format!("{}/{encoding}", variable("GATEWAY_TEST_POSTGRES")));
        team.sandbox.config(&team.sandbox.read("gateway.toml").replace(
            "[[budgets]]\nname = 'team'\nlimit = 100\n",
            "[[budgets]]\nname = 'each'\nlimit = 2\nper = 'label'\nwindow = 'total'\n\
             [[budgets]]\nname = 'team'\nlimit = 100\n",
        ));
        let mut command = team.sandbox.command(&["run", "gateway.toml"]);
        command.env("GATEWAY_LABEL", "Łódź-漢-한");
        let mut host = crate::support::Host::spawn(command);
        host.initialize();
        assert_eq!(host.call("browse", json!({})).refusal(), None);
        for refusal in [None, None, Some("BUDGET_EXCEEDED")] {
            assert_eq!(host.call("buy", json!({})).refusal(), refusal);
        }
        host.close();
        let log = team.run(&["log", "--json"]).exits(0).stdout;
        assert_eq!(log.lines().filter(|line| line.contains("Łódź-漢-한")).count(), 4, "{log}");
        team.run(&["ledger", "verify"]).exits(0);
    }
}

#[test]
fn a_host_that_says_nothing_is_passed_over_for_the_next() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!("@{},", silent.local_addr().unwrap());
    let url = new_database("hosts").replacen('@', &hosts, 1);
    let team = Team::on(&format!("{url}?connect_timeout=2&target_session_attrs=read-write"));
    assert_eq!(team.budget()["spent"], "0.00");
}

#[test]
fn a_second_role_is_told_the_grants_that_let_it_spend() {
    let url = new_database("roles");
    Team::on(&url).run(&["status"]).exits(0);
    execute("CREATE ROLE colleague LOGIN PASSWORD 'dummy'");
    let team = Team::on(&format!("postgres://colleague:dummy@{}", url.split_once('@').unwrap().1));
    let said = team.run(&["status"]).exits(1).stderr;
    execute_in("roles", &said[said.find("GRANT").expect(&said)..=said.rfind(';').unwrap()]);
    let mut host = team.machine(0);
    assert_eq!(host.call("buy", json!({})).refusal(), None);
    host.close();
    assert_eq!(team.budget()["spent"], "1.00");
}
