//! The gateway beside the floor and its peers.

use crate::client::{COST, Client, STORED};
use crate::flushes::{self, Page};
use crate::measure::{against, compare, megabytes};
use crate::stage::{
    DEFAULT_SYNC, NORMAL, Setup, Stage, Subjects, builds, command, floor, priced, server,
};

const MEGABYTE: usize = 1 << 20;
const FLUSHED_FLOOR: &str = "floor + one flush";

fn over_stdio(stage: &Stage, server: &[String]) -> Subjects {
    let gateways = [
        ("gateway, unpriced", String::new()),
        ("gateway, priced, sync = normal", priced(NORMAL)),
        ("gateway, priced, default sync", priced(DEFAULT_SYNC)),
    ];
    let mut subjects = stage.baselines(server);
    for (name, policy) in gateways {
        for (build, launch) in builds() {
            let client = launch(&stage.gateway(server, &policy));
            let client = if policy.is_empty() { client } else { client.checked("small", COST) };
            subjects.push((name.replace("gateway", build), client));
        }
    }
    subjects
}

fn with_peers(stage: &Stage, server: &[String]) -> Subjects {
    over_stdio(stage, server).into_iter().chain(stage.peers(server)).collect()
}

pub fn small_calls(stage: &Stage) {
    let server = server(10, 0);
    let audited = stage.gateway(&server, "");
    audited.run().calls("small", 64);
    assert_eq!(audited.audited_calls(), 64, "unpriced calls are audited");
    let mut subjects: Vec<_> = with_peers(stage, &server)
        .into_iter()
        .map(|(name, client)| (name, (client, None)))
        .collect();
    let flushed = (Client::over_stdio(command(&floor(&server)), ""), Some(Page::new(stage)));
    subjects.insert(1, (FLUSHED_FLOOR.to_owned(), flushed));
    let figures = compare("One small call", &mut subjects, |(client, page)| {
        if let Some(page) = page {
            page.overwrite_and_flush();
        }
        client.calls("small", 1);
    });
    against(&figures, FLUSHED_FLOOR, "default sync");
    drop(subjects);
    flushes::count(stage);
}

pub fn calls_in_flight(stage: &Stage) {
    let mut subjects = with_peers(stage, &server(10, 0));
    // One HTTP connection carries one call at a time.
    subjects.retain(|(name, _)| !name.contains("HTTP"));
    compare("64 small calls in flight, until the last reply", &mut subjects, |client| {
        client.calls("small", 64)
    });
}

pub fn large_results(stage: &Stage) {
    let server = server(10, MEGABYTE);
    let mut subjects = stage.baselines(&server);
    for (build, launch) in builds() {
        subjects.push((format!("{build}, store full"), stage.filled(&server, launch)));
        let growing = launch(&stage.gateway(&server, "")).checked("large", STORED);
        subjects.push((format!("{build}, store growing"), growing));
    }
    subjects.extend(stage.peers(&server));
    compare("A result of 1 MB; the gateway stores it and pages it out", &mut subjects, |client| {
        client.calls("large", 1)
    });
}

pub fn memory(stage: &Stage) {
    let subjects = with_peers(stage, &server(10, 0));
    println!("\nPeak memory after 5,000 small calls");
    for (name, mut client) in subjects {
        (0..5000).for_each(|_| client.calls("small", 1));
        println!("  {name:<38} {:>10}", megabytes(client.peak_memory()));
    }
}

pub fn over_http(stage: &Stage) {
    let server = server(10, MEGABYTE);
    let mut subjects =
        vec![("gateway serve, unpriced".to_owned(), stage.filled(&server, Setup::serve))];
    subjects.push((
        "gateway serve, priced, sync = normal".to_owned(),
        stage.gateway(&server, &priced(NORMAL)).serve().checked("small", COST),
    ));
    subjects.extend(stage.mcp_proxy(&server).map(|client| ("mcp-proxy".to_owned(), client)));
    compare("One small call over HTTP", &mut subjects, |client| client.calls("small", 1));
    subjects.remove(1);
    compare("A result of 1 MB over HTTP", &mut subjects, |client| client.calls("large", 1));
}
