//! What policy files mean, from their text to the decision on a call.

mod prices;

use super::*;
use crate::config::Source;
use crate::config::tree::parse_toml;
use crate::policy::{Admission, Amount, Answered, Proposal, Refusal, ToolPolicy};
use crate::wire::json::valid;

const BUDGET: &str = "[[budgets]]\nname = 'all'\nlimit = 5\nwindow = 'day'\n";

fn load(texts: &[&str]) -> (Policy, Vec<Finding>) {
    let roots: Vec<_> =
        texts.iter().map(|text| parse_toml(&Source::new("p.toml", *text)).unwrap()).collect();
    let mut findings = Vec::new();
    (read(&roots.iter().collect::<Vec<_>>(), |_, _, _, _| Vec::new(), &mut findings), findings)
}

fn policy(texts: &[&str]) -> Policy {
    let (policy, findings) = load(texts);
    assert!(!findings.iter().any(Finding::is_error), "{findings:?}");
    policy
}

fn rule(keys: &str) -> String {
    format!("[[rules]]\ntools = 's/t'\n{keys}\n")
}

fn tool(texts: &[&str]) -> ToolPolicy {
    policy(texts).for_tool(
        "s",
        "t",
        valid(r#"{"type":"object","properties":{"q":{"type":"string"}}}"#),
    )
}

fn admit(tool: &ToolPolicy, arguments: &str) -> Result<Admission, Refusal> {
    tool.admit(&Proposal { arguments: Some(valid(arguments)), ..Proposal::default() })
}

/// The price, `free`, or the refusal's code.
fn decide(tool: &ToolPolicy, arguments: &str) -> String {
    match admit(tool, arguments) {
        Ok(admission) => admission.price.map_or("free".to_owned(), |price| price.to_string()),
        Err(refusal) => refusal.code.to_string(),
    }
}

fn charge(tool: &ToolPolicy, data: &str) -> String {
    let result = format!(r#"{{"content":[],"structuredContent":{data}}}"#);
    tool.charge(Amount::ONE, false, Answered::Result(valid(&result))).amount.to_string()
}

#[test]
fn mistakes_that_would_leave_a_cap_off_are_errors() {
    for (text, expected) in [
        ("[[rules]]\ntools = 'mcp__s__web_*'".to_owned(), "did you mean \"s/web_*\"?"),
        ("[[rules]]\ntools = 'search'".to_owned(), "\"*/search\" for a tool"),
        ("[[rules]]\ntools = []".to_owned(), "matches no tool"),
        ("[[rules]]\nprice = 1".to_owned(), "needs `tools`"),
        ("[rules]\ntools = '*'".to_owned(), "write [[rules]]"),
        (rule("prise = 1"), "did you mean `price`?"),
        (rule("price = -1"), "cannot be negative"),
        (rule("price = 0.0000000001"), "at most 9 decimal places"),
        (rule("price = nan"), "not an amount"),
        (rule("price = {}"), "needs `base`"),
        (rule("price = { per_unit = 1 }"), "needs `units`"),
        (rule("price = { per_unit = 1, units = 'count' }"), "must be a JSONPath"),
        (rule("actual = { path = '$.cost' }"), "needs a `price` above zero"),
        (rule("price = 0\nactual = { path = '$.cost' }"), "needs a `price` above zero"),
        (rule("scope = { court = ['a'] }"), "must be a JSONPath"),
        (rule("label_pattern = '('"), "unclosed group"),
        (rule("deny = 'true'"), "must be true or false"),
        (BUDGET.replace("limit", "limt"), "did you mean `limit`?"),
        (BUDGET.replace("day", "daily"), "must be one of"),
        (format!("{BUDGET}timezone = 'Mars/Olympus'"), "must be a time zone"),
        (format!("{BUDGET}warn_at = 80"), "from 0 to 1"),
        (BUDGET.replace('5', "1.5\nunit = 'calls'"), "whole number of calls"),
        (format!("{BUDGET}{}", BUDGET.replace("day", "week")), "another `window`"),
        (format!("{BUDGET}{BUDGET}unit = 'calls'"), "another `unit`"),
        (format!("{BUDGET}{BUDGET}per = 'tool'"), "another `per`"),
    ] {
        let (_, findings) = load(&[&text]);
        let is_expected =
            |finding: &Finding| finding.is_error() && finding.to_string().contains(expected);
        assert!(findings.iter().any(is_expected), "{text}: {findings:?}");
    }
    assert!(load(&["currency = 'EUR'", "currency = 'USD'"]).1[0].is_error());
}

#[test]
fn a_quantity_in_doubt_is_never_cheap() {
    let price = "price = { base = 0.10, per_unit = 0.02, units = '$.count', default_units = 10 }";
    let tool = tool(&[BUDGET, &rule(price)]);
    for (count, price) in [("3", "0.16"), ("3e1", "0.70"), ("[1,[2,3]]", "0.14"), ("0", "0.30")] {
        assert_eq!(decide(&tool, &format!(r#"{{"count":{count}}}"#)), price);
    }
    assert_eq!(decide(&tool, "{}"), "0.30");
    let thirty_digits = "9".repeat(30);
    for count in
        ["-1", "\"500\"", "null", "true", "{}", "1e999", "1e18", &thirty_digits, r#"1,"Count":500"#]
    {
        assert_eq!(decide(&tool, &format!(r#"{{"count":{count}}}"#)), "COST_UNKNOWN", "{count}");
    }
    assert_eq!(decide(&tool, r#""{\"count\":500}""#), "COST_UNKNOWN");
}

#[test]
fn units_must_match_exactly_one_value() {
    let tool = tool(&[
        BUDGET,
        &rule("price = { per_unit = 1, units = '$..n' }\nactual = { path = '$.c' }"),
    ]);
    assert_eq!(decide(&tool, r#"{"a":{"n":2}}"#), "2.00");
    for arguments in ["{}", r#"{"n":1,"a":{"n":2}}"#, r#"{"n":0}"#] {
        assert_eq!(decide(&tool, arguments), "COST_UNKNOWN", "{arguments}");
    }
}

#[test]
fn only_a_clear_result_changes_the_charge() {
    let tool = tool(&[&rule(
        "price = 1\nactual = { path = '$.pages', per_unit = 0.1 }\n\
         release_when = { path = '$.status', equals = ['noop', 304] }",
    )]);
    for (pages, cost) in
        [("3", "0.30"), ("\"3\"", "0.30"), ("[1,2]", "0.20"), ("25", "2.50"), ("0", "0.00")]
    {
        assert_eq!(charge(&tool, &format!(r#"{{"s":"\ud83d","pages":{pages}}}"#)), cost);
    }
    for pages in ["-3", "null", "\"few\"", "1e999", "9,\"pages\":1"] {
        assert_eq!(charge(&tool, &format!(r#"{{"pages":{pages}}}"#)), "1.00", "{pages}");
    }
    for (status, cost) in
        [("\"n\\u006fop\"", "0.00"), ("304.0", "0.00"), ("\"304\"", "1.00"), ("\"done\"", "1.00")]
    {
        assert_eq!(charge(&tool, &format!(r#"{{"status":{status}}}"#)), cost, "{status}");
    }
    let failed = r#"{"isError":true,"structuredContent":{"status":"noop"}}"#;
    assert_eq!(
        tool.charge(Amount::ONE, false, Answered::Result(valid(failed))).amount,
        Amount::ONE
    );
}

#[test]
fn a_scope_holds_for_every_value() {
    let tool = tool(&[&rule("scope = { '$.court' = ['nysd', 'ca*', 7.0, '/data/*'] }")]);
    let decide = |court: &str| decide(&tool, &format!(r#"{{"court":{court}}}"#));
    for court in [r#""nysd""#, r#"["cand","ny\u0073d"]"#, "7", r#""/data/a..b""#] {
        assert_eq!(decide(court), "free", "{court}");
    }
    for court in [
        r#""NYSD""#,
        r#"["nysd","txsd"]"#,
        "null",
        "{}",
        r#"[["nysd"]]"#,
        r#""ca\ud800""#,
        r#""nysd","Court":"txsd""#,
        r#""txsd","court":"nysd""#,
        r#""/data/../etc""#,
    ] {
        assert_eq!(decide(court), "SCOPE_DENIED", "{court}");
    }
    assert_eq!(decide("[]"), "SCOPE_EMPTY");
}

#[test]
fn within_a_file_the_later_price_wins_and_restrictions_add_up() {
    let file =
        rule("price = 1\nmax_cost = 2\napprove = true") + &rule("price = 2\napprove = false");
    let admission = admit(&tool(&[BUDGET, &file]), "{}").unwrap();
    assert_eq!(
        (admission.price.unwrap().to_string().as_str(), admission.needs_approval),
        ("2.00", true)
    );
    let dearer = file + &rule("price = 3\nmax_cost = 9");
    assert_eq!(decide(&tool(&[BUDGET, &dearer]), "{}"), "CALL_CAP_EXCEEDED");
}

#[test]
fn a_later_file_cannot_loosen_an_earlier_one() {
    let team = format!("unpriced = 'deny'\n{BUDGET}{}", rule("price = 1"));
    let local = format!(
        "unpriced = 'free'\n{}mode = 'observe'\n{}",
        BUDGET.replace('5', "500"),
        rule("price = 0.01\non_error = 'release'\nactual = { path = '$.c' }\nvalidate = 'off'")
    );
    let both = policy(&[&team, &local]);
    assert_eq!(both.budgets(), policy(&[&team]).budgets());
    assert_eq!(decide(&both.for_tool("s", "other", valid("{}")), "{}"), "COST_UNKNOWN");
    let tool = tool(&[&team, &local]);
    assert_eq!(decide(&tool, "{}"), "1.00");
    assert_eq!(decide(&tool, r#"{"q":1}"#), "INVALID_TOOL_ARG");
    assert_eq!(tool.charge(Amount::ONE, false, Answered::Error).amount, Amount::ONE);
    assert_eq!(charge(&tool, r#"{"c":0}"#), "1.00");
}

#[test]
fn a_later_rule_may_record_less_and_a_later_file_may_not() {
    let (more, less) = (rule("record = 'all'"), rule("record = 'digest'"));
    assert_eq!(tool(&[&format!("{more}{less}")]).records().as_str(), "digest");
    assert_eq!(tool(&[&more, &less]).records().as_str(), "all");
}

#[test]
fn a_price_of_zero_exempts_a_tool_but_not_from_a_later_actual() {
    let paid = rule("price = 1\nactual = { path = '$.c' }");
    let exempt = format!("unpriced = 'deny'\n{paid}{}", rule("price = 0"));
    assert_eq!(decide(&tool(&[&exempt]), "{}"), "free");
    assert_eq!(
        decide(&tool(&[&(exempt + &rule("actual = { path = '$.c' }"))]), "{}"),
        "POLICY_INVALID"
    );
}

#[test]
fn only_a_cost_budget_that_a_model_cannot_multiply_is_cover() {
    let decide =
        |keys: &str| decide(&tool(&[&format!("{BUDGET}{keys}"), &rule("price = 1")]), "{}");
    for keys in ["per = 'label'", "per = 'arguments'", "unit = 'calls'", "tools = 'other/*'"] {
        assert_eq!(decide(keys), "BUDGET_UNSET", "{keys}");
    }
    for keys in ["per = 'server'", "per = 'tool'", "per = 'principal'", "mode = 'observe'"] {
        assert_eq!(decide(keys), "1.00", "{keys}");
    }
}

#[test]
fn a_callers_cap_is_read_as_typed_and_never_ignored() {
    let tool = tool(&[BUDGET, &rule("price = 0.3\ncaller_args = true")]);
    for (cap, expected) in [
        ("0.3", "0.30"),
        ("0.30000000000000004", "0.30"),
        ("\"$0.30\"", "0.30"),
        ("null", "0.30"),
        ("1e20", "0.30"),
        ("0.29999999999999999", "CALL_CAP_EXCEEDED"),
        ("0", "CALL_CAP_EXCEEDED"),
        ("-1", "INVALID_TOOL_ARG"),
        ("\"cheap\"", "INVALID_TOOL_ARG"),
    ] {
        assert_eq!(decide(&tool, &format!(r#"{{"gateway_max_cost":{cap}}}"#)), expected, "{cap}");
    }
}

#[test]
fn a_broken_policy_refuses_what_the_last_good_one_governed() {
    let good = policy(&[BUDGET, &rule("price = 1")]);
    let decide = |policy: &Policy, tool| decide(&policy.for_tool("s", tool, valid("{}")), "{}");
    let edited = Policy::broken(Some(&good), "why".into());
    assert_eq!([decide(&edited, "t"), decide(&edited, "u")], ["POLICY_INVALID", "free"]);
    let never_good = Policy::broken(Some(&Policy::broken(None, "why".into())), "again".into());
    assert_eq!(decide(&never_good, "u"), "POLICY_INVALID");
}

#[test]
fn a_wrapped_servers_policy_reaches_no_other_server() {
    let own =
        policy(&[&format!("{BUDGET}unit = 'calls'\n"), &rule("deny = true")]).seeing_server_as("s");
    let all = Policy::per_server(vec![
        ("entry".into(), own),
        ("bad".into(), Policy::broken(None, "why".into())),
    ]);
    assert_eq!(decide(&all.for_tool("entry", "t", valid("{}")), "{}"), "TOOL_DENIED");
    assert_eq!(decide(&all.for_tool("bad", "t", valid("{}")), "{}"), "POLICY_INVALID");
    assert!(admit(&all.for_tool("s", "t", valid("{}")), "{}").unwrap().claims.is_empty());
}

#[test]
fn a_pattern_that_matches_no_tool_is_reported_with_the_nearest_one() {
    let policy = policy(&["[[rules]]\ntools = ['s/serach', 's/f*']\nprice = 1"]);
    assert_eq!(
        policy.unmatched_rules(&[("s", "search"), ("s", "fetch")]),
        [(
            &crate::policy::Glob::new("s/serach"),
            "\"s/serach\" in a rule matches no tool; did you mean \"s/search\"?".to_owned()
        )]
    );
}
