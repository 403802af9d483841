//! Policy files are reloaded when edited, and fail closed.

use serde_json::json;

use super::shop::{Shop, balance, budget, outcome, rule, status};
use crate::support::Host;

fn team(price: &str) -> String {
    budget("9") + &rule("buy", &format!("price = {price}"))
}

fn shop() -> Shop {
    let shop = Shop::new("policies = ['team.toml']");
    shop.sandbox.write("team.toml", team("1"));
    shop
}

#[track_caller]
fn assert_error(host: &mut Host, is_expected: bool) {
    assert_eq!(status(host)["policy_error"].is_string(), is_expected);
}

#[test]
fn an_edit_governs_a_call_that_is_made_at_once() {
    let shop = shop();
    let mut host = shop.host();
    for round in 0..30 {
        // Every version has the same length.
        let price = format!("0.{}", 10 + round);
        match round % 3 {
            0 => drop(shop.sandbox.write("team.toml", team(&price))),
            1 => std::fs::write(shop.sandbox.path("team.toml"), team(&price)).unwrap(),
            _ => {
                std::fs::remove_file(shop.sandbox.path("team.toml")).unwrap();
                assert_eq!(outcome(&host.call("buy", json!({}))), "POLICY_INVALID");
                shop.sandbox.write("team.toml", team(&price));
            }
        }
        assert_eq!(outcome(&host.call("buy", json!({}))), price);
    }
}

// Windows lets only administrators make links.
#[cfg(unix)]
#[test]
fn a_link_that_is_turned_to_a_file_of_the_same_length_and_time_is_an_edit() {
    let shop = shop();
    let time = std::time::SystemTime::now();
    for price in ["1", "2"] {
        let path = shop.sandbox.write(&format!("{price}.toml"), team(price));
        std::fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }
    let mut host = shop.host();
    for price in ["1", "2", "1", "2"] {
        std::os::unix::fs::symlink(format!("{price}.toml"), shop.sandbox.path("link")).unwrap();
        std::fs::rename(shop.sandbox.path("link"), shop.sandbox.path("team.toml")).unwrap();
        assert_eq!(outcome(&host.call("buy", json!({}))), format!("{price}.00"));
    }
}

#[test]
fn an_edit_reprices_the_next_call_and_is_announced_and_audited() {
    let shop = shop();
    let mut host = shop.host();
    host.tools();
    assert_eq!(outcome(&host.call("buy", json!({}))), "1.00");
    shop.sandbox.write("team.toml", team("2"));
    host.wait_for("notifications/tools/list_changed");
    assert_eq!(host.tools()[0]["description"], "[2.00 USD per call] Buys something.");
    assert_eq!(outcome(&host.call("buy", json!({}))), "2.00");
    assert_eq!(balance(&mut host), ["3.00", "0.00"]);
    host.close();
    assert!(shop.sandbox.log().iter().any(|row| row.to_string().contains("reload")));
    assert_eq!(shop.sandbox.read("team.toml"), team("2"));
}

#[test]
fn a_bad_edit_stops_governed_calls_until_it_is_fixed() {
    let shop = shop();
    let mut host = shop.host();
    host.tools();
    let typo = team("1").replace("limit", "limt");
    for contents in [Some(typo.as_str()), Some("[[rules"), Some(""), None] {
        match contents {
            Some(text) => drop(shop.sandbox.write("team.toml", text)),
            None => std::fs::remove_file(shop.sandbox.path("team.toml")).unwrap(),
        }
        assert_error(&mut host, true);
        assert_eq!(outcome(&host.call("buy", json!({}))), "POLICY_INVALID", "{contents:?}");
        assert_eq!(outcome(&host.call("browse", json!({}))), "free");
        shop.sandbox.write("team.toml", team("1"));
        assert_error(&mut host, false);
        assert_eq!(outcome(&host.call("buy", json!({}))), "1.00");
    }
}

#[test]
fn a_gateway_that_starts_on_a_bad_policy_refuses_every_call_and_says_why() {
    let shop = shop();
    shop.sandbox.write("team.toml", team("1").replace("limit", "limt"));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("browse", json!({}))), "POLICY_INVALID");
    let why = status(&mut host)["policy_error"].as_str().unwrap().to_owned();
    assert!(why.contains("limt") && !why.contains(shop.sandbox.root().to_str().unwrap()), "{why}");
    shop.sandbox.write("team.toml", team("1"));
    assert_error(&mut host, false);
    assert_eq!(outcome(&host.call("buy", json!({}))), "1.00");
}

#[test]
fn a_call_in_flight_settles_under_the_rule_that_reserved_it() {
    let shop = Shop::new(&(budget("9") + &rule("queue", "price = 1")));
    let mut host = shop.host();
    let id = host.start_call("queue", json!({ "cost": 0 }));
    shop.server.wait_for("tools/call", 1);
    shop.configure(&(budget("8") + &rule("queue", "price = 2\nactual = { path = '$.cost' }")), "");
    assert_eq!(status(&mut host)["budgets"][0]["limit"], "8.00");
    shop.open_the_queue();
    assert_eq!(outcome(&host.reply(id)), "1.00");
}

#[test]
fn a_local_config_cannot_loosen_a_teams_policy() {
    let local = budget("900") + &rule("buy", "price = 0");
    let shop = Shop::new(&format!("policies = ['team.toml']\n{local}"));
    shop.sandbox.write("team.toml", team("9"));
    let mut host = shop.host();
    assert_eq!(outcome(&host.call("buy", json!({}))), "9.00");
    assert_eq!(outcome(&host.call("buy", json!({}))), "BUDGET_EXCEEDED");
}

#[test]
fn a_reload_says_what_changed_and_quotes_no_secret() {
    let shop = shop();
    let policy = |limit, more| {
        format!("[[budgets]]\nname = 'daily'\nlimit = {limit}\nwindow = 'day'\n{more}")
    };
    shop.sandbox.write("team.toml", policy(5, "[[rules]]\ntools = 'shop/buy'\ndeny = true"));
    let mut host = shop.host();
    host.tools();
    let more = "[[principals]]\nname = 'ci'\ntoken = 'a-token-that-is-long-enough-0123456789'";
    shop.sandbox.write("team.toml", policy(5000, more));
    let note = "reloaded: daily: limit 5 to 5000; principal ci: added with token; \
                rule for shop/buy: removed";
    assert!(!host.wait_for_stderr(note).contains("long-enough"));
    host.close();
    assert!(shop.sandbox.log().iter().any(|row| row["note"] == note));
}
