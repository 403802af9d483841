//! The official clients sign in to `gateway serve` through a real OpenID provider.

use std::net::TcpListener;
use std::process::Command;

use crate::support::{Finished, Host, Sandbox, eventually};
use crate::{installed, text};

/// A provider, and a gateway that gives its users' group `limit` calls of `buy` in all.
struct Team {
    _processes: [Host; 2],
    sandbox: Sandbox,
    url: String,
    issuer: String,
}

fn program(sandbox: &Sandbox, words: &[String]) -> Command {
    let mut command = sandbox.program(&words[0]);
    command.args(&words[1..]);
    command
}

impl Team {
    fn start(limit: usize) -> Self {
        let sandbox = Sandbox::new();
        let mut provider = Host::spawn(program(&sandbox, &installed::node("provider.ts", &[])));
        let issuer = provider.receive()["issuer"].as_str().unwrap().to_owned();
        // The audience holds the port, so the port is chosen before the gateway starts.
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let url = format!("http://{address}/mcp");
        let shop = sandbox.mock("shop", "[[tools]]\nname = 'buy'\ntext = 'bought'").entry();
        sandbox.config(&format!(
            "{shop}prefix = ''\n\
             [auth]\nissuer = '{issuer}'\naudience = '{url}'\nscopes = 'tools'\n\
             [[groups]]\nname = 'research'\ntools = 'shop/*'\n\
             [[budgets]]\nname = 'team'\nlimit = {limit}\nwindow = 'total'\ngroups = 'research'\n\
             [[rules]]\ntools = 'shop/buy'\nprice = 1"
        ));
        let gateway = sandbox.host(&["serve", "gateway.toml", "--listen", &address]);
        eventually("the gateway", || gateway.stderr().contains(&url).then_some(()));
        Self { _processes: [provider, gateway], sandbox, url, issuer }
    }

    /// Each client buys once, and is refused the second time.
    fn spend_with(&self, clients: &[Vec<String>]) {
        let buy =
            |words: &[String]| Finished::run(program(&self.sandbox, words), "").exits(0).json();
        for client in clients {
            assert_eq!(text(&buy(client)), "bought");
        }
        for client in clients {
            assert!(buy(client).to_string().contains("BUDGET_EXCEEDED"));
        }
    }
}

/// Each client is given only the gateway's address. It finds the provider, and registers there.
#[test]
fn users_sign_in_with_a_browser_and_spend_their_groups_budget() {
    let team = Team::start(4);
    let (url, browser) = (team.url.as_str(), installed::node("browser.ts", &[]));
    let (node, script) = (browser[0].as_str(), browser[1].as_str());
    team.spend_with(&[
        installed::node("user1.ts", &[url, "ann"]),
        installed::node("user2.ts", &[url, "bob"]),
        installed::python(1, "user", &[url, "cy", node, script]),
        installed::python(2, "user", &[url, "di", node, script]),
    ]);
    let mut paid = team.sandbox.log();
    paid.retain(|row| row["charged"] == "1.00");
    let users: Vec<_> = paid.iter().filter_map(|row| row["principal"].as_str()).collect();
    assert_eq!(users, ["sso:ann", "sso:bob", "sso:cy", "sso:di"]);
}

#[test]
fn programs_sign_in_with_client_credentials_and_spend_their_groups_budget() {
    let team = Team::start(2);
    let args = [team.url.as_str(), team.issuer.as_str()];
    team.spend_with(&[
        installed::node("signed_in2.ts", &args),
        installed::python(2, "signed_in", &args),
    ]);
}
