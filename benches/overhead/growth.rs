//! Whether a call costs the same in a large setup as in a small one.

use std::process::Stdio;
use std::time::Instant;

use serde_json::json;

use crate::client::COST;
use crate::measure::{compare, megabytes};
use crate::stage::{NORMAL, Stage, priced, server};

pub fn tools_and_rules(stage: &Stage) {
    let subject = |(tools, rules): (usize, usize)| {
        // Every other rule applies to the tool that is called.
        let pattern =
            |n: usize| if n.is_multiple_of(2) { "s/*".to_owned() } else { format!("s/tool_{n}*") };
        let more =
            (1..rules).map(|n| format!("[[rules]]\ntools = \"{}\"\nmax_cost = {n}\n", pattern(n)));
        let policy = priced(NORMAL) + &more.collect::<String>();
        (
            format!("{tools} tools, {rules} rules"),
            stage.gateway(&server(tools, 0), &policy).run().checked("small", COST),
        )
    };
    let mut subjects = [(10, 1), (5000, 1), (10, 500), (5000, 500)].map(subject);
    compare("One priced call, by the size of the setup", &mut subjects, |client| {
        client.calls("small", 1)
    });
}

pub fn result_sizes(stage: &Stage) {
    let subject = |size: usize| {
        // Each store is full after as many calls.
        let store = format!("[results]\nmax_store = \"{}MB\"\n", 4 * size);
        let mut client = stage.gateway(&server(10, size * 1_000_000), &store).run();
        (0..4).for_each(|_| client.calls("large", 1));
        (format!("{size} MB"), client)
    };
    let mut subjects = [1, 10, 100].map(subject);
    compare("Paging out a result, by its size", &mut subjects, |client| client.calls("large", 1));
    let mut readers = subjects.map(|(name, client)| {
        println!("  peak memory for {name:<22} {:>10}", megabytes(client.peak_memory()));
        let stored = &client.last_reply()["result"]["_meta"]["gateway/result"];
        let arguments =
            json!({ "id": stored["id"], "offset": stored["bytes"].as_u64().unwrap() / 2 });
        (
            name,
            (client, json!({ "name": "gateway__read_result", "arguments": arguments }).to_string()),
        )
    });
    compare("Reading a page from its middle", &mut readers, |(client, read)| {
        client.requests("tools/call", read, 1)
    });
}

/// The ledger is filled by real calls, which takes a few minutes.
pub fn ledger_rows(stage: &Stage) {
    const ROWS: usize = 5_000_000;
    const AT_ONCE: usize = 250;
    let setup = |name: &str| (name.to_owned(), stage.gateway(&server(10, 0), &priced(NORMAL)));
    let mut setups = [setup("an empty ledger"), setup("5 million rows")];
    let (mut filler, began) = (setups[1].1.run(), Instant::now());
    (0..ROWS / AT_ONCE).for_each(|_| filler.calls("small", AT_ONCE));
    println!(
        "\n{ROWS} priced calls took {:.0?}, in {} of memory",
        began.elapsed(),
        megabytes(filler.peak_memory())
    );
    drop(filler);
    assert_eq!(setups[1].1.audited_calls(), ROWS as u64);
    let mut clients: Vec<_> =
        setups.iter().map(|(name, setup)| (name.clone(), setup.run())).collect();
    compare("One priced call, by the size of the ledger", &mut clients, |client| {
        client.calls("small", 1)
    });
    compare("gateway status", &mut setups, |setup| {
        assert!(setup.command("status").stdout(Stdio::null()).status().unwrap().success())
    });
}
