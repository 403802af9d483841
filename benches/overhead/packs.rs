//! A price from a pack, with the arguments recorded, beside a flat price.

use serde_json::{Value, json};

use crate::client::COST;
use crate::measure::compare;
use crate::stage::{DEFAULT_SYNC, NORMAL, Stage, budgeted, priced, server};

const TOOL: &str = "web_search_exa";
const PACKED: &str = "[[packs]]\nname = 'exa'\nserver = 's'\n\
                      [[rules]]\ntools = '*'\nrecord = 'arguments'\n";

pub fn against_flat_price(stage: &Stage) {
    let mut server = server(10, 0);
    server.push(TOOL.to_owned());
    let search = |results: u32| {
        let arguments = json!({ "query": "tide tables", "numResults": results });
        json!({ "name": format!("mcp__s__{TOOL}"), "arguments": arguments })
    };
    let timed = search(25).to_string();
    for (title, sync) in [("default sync", DEFAULT_SYNC), ("sync = normal", NORMAL)] {
        let flat = stage.gateway(&server, &priced(sync));
        let packed = stage.gateway(&server, &(budgeted(sync) + PACKED));
        let mut subjects = [
            ("flat price".to_owned(), flat.run().checked(TOOL, COST)),
            ("packed price, arguments recorded".to_owned(), packed.run().checked(TOOL, COST)),
        ];
        let [few, many] = [10, 25].map(|results| {
            let reply = subjects[1].1.ask("tools/call", &search(results));
            reply["result"]["_meta"][COST]["charged"].clone()
        });
        assert_ne!(few, many, "the price depends on the arguments");
        compare(&format!("One priced call, {title}"), &mut subjects, |client| {
            client.requests("tools/call", &timed, 1)
        });
        drop(subjects);
        let log = packed.command("log").args(["--json", "-n", "1"]).output().unwrap();
        let last: Value = serde_json::from_slice(&log.stdout).unwrap();
        assert_eq!(last["arguments"], search(25)["arguments"], "the arguments are recorded");
    }
}
