//! The ledger behind real gateway processes, and the commands that read it.

mod approvals;
mod commands;
mod crashes;
mod currencies;
mod dropped;
mod faults;
// It reads memory from /proc.
#[cfg(target_os = "linux")]
mod large_report;
mod reports;

use serde_json::{Value, json};

use crate::support::{Host, Message, Mock, Sandbox, eventually};

const TOOLS: &str = r#"
[[tools]]
name = "buy"
[[tools]]
name = "browse"
[[tools]]
name = "slow"
delay = "3ms"
[[tools]]
name = "hang"
steps = [{ wait = "forever" }]
"#;

/// With this, commits do not wait for the disk.
const UNSYNCED: &str = "[ledger]\nsync = 'normal'\n";

/// A server whose tools, except `browse`, cost 0.10 against a budget that never resets.
struct Shop {
    sandbox: Sandbox,
    mock: Mock,
}

impl Shop {
    fn with_limit(limit: &str) -> Self {
        Self::with(limit, "")
    }

    fn with(limit: &str, more_config: &str) -> Self {
        let sandbox = Sandbox::new();
        let mock = sandbox.mock("shop", TOOLS);
        sandbox.config(&format!(
            "{}prefix = ''\n\
             [[budgets]]\nname = 'all'\nlimit = {limit}\nwindow = 'total'\n\
             [[rules]]\ntools = ['shop/buy', 'shop/slow', 'shop/hang']\nprice = 0.10\n{more_config}",
            mock.entry()
        ));
        Self { sandbox, mock }
    }

    fn start(&self) -> Host {
        let mut host = self.sandbox.host(&["run", "gateway.toml"]);
        host.initialize();
        host
    }

    fn budget(&self) -> Value {
        self.sandbox.run(&["status", "--json"]).exits(0).json()["budgets"][0].take()
    }

    /// The charge of a quick call is written just after its reply.
    fn wait_for_charges(&self) {
        eventually("the charges", || (self.budget()["reserved"] == "0.00").then_some(()));
    }
}

fn buy(host: &mut Host) -> Message {
    host.call("buy", json!({}))
}
