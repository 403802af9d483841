//! The official clients, each driven through the same plan.
//!
//! A plan is `{command, args, env, calls}`. The client starts that command, lists tools until all
//! that it will call are there, makes the calls, accepts every elicitation, and gives back
//! `{revision, results}`. A result that its SDK rejects fails the run.

use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::{Value, from_value, json};

use crate::installed;
use crate::support::{Finished, GATEWAY, LEGACY, MODERN, PATIENCE, Sandbox};

#[derive(Debug, Clone, Copy)]
pub enum Client {
    Python1,
    Python2,
    Node1,
    Node2Legacy,
    Node2Modern,
    RmcpLegacy,
    RmcpModern,
}

impl Client {
    /// Makes the calls through `gateway run gateway.toml`, and gives their results.
    pub fn call(self, sandbox: &Sandbox, calls: &[(impl AsRef<str>, Value)]) -> Vec<Value> {
        let calls = calls
            .iter()
            .map(|(name, arguments)| json!({ "name": name.as_ref(), "arguments": arguments }));
        let calls: Vec<_> = calls.collect();
        let plan = json!({
            "command": GATEWAY,
            "args": ["run", sandbox.path("gateway.toml")],
            "env": { "GATEWAY_STATE_DIR": sandbox.state_dir() },
            "calls": calls,
        });
        let script = |words: Vec<String>| {
            let mut command = sandbox.program(&words[0]);
            command.args(&words[1..]);
            Finished::run(command, &plan.to_string()).exits(0).json()
        };
        let discover = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        let (report, revision) = match self {
            Self::Python1 => (script(installed::python(1, "client", &[])), LEGACY),
            Self::Python2 => (script(installed::python(2, "client", &[])), MODERN),
            Self::Node1 => (script(installed::node("client1.ts", &[])), LEGACY),
            Self::Node2Legacy => (script(installed::node("client2.ts", &["legacy"])), LEGACY),
            Self::Node2Modern => (script(installed::node("client2.ts", &["auto"])), MODERN),
            Self::RmcpLegacy => (rmcp(sandbox, &calls, ClientLifecycleMode::Initialize), LEGACY),
            Self::RmcpModern => (rmcp(sandbox, &calls, discover), MODERN),
        };
        assert_eq!(report["revision"], revision);
        let results = report["results"].as_array().unwrap().clone();
        assert_eq!(results.len(), calls.len());
        results
    }
}

fn rmcp(sandbox: &Sandbox, calls: &[Value], lifecycle: ClientLifecycleMode) -> Value {
    let conversation = async {
        let mut command = tokio::process::Command::from(sandbox.command(&["run", "gateway.toml"]));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let mut gateway = command.spawn().unwrap();
        let pipes = (gateway.stdout.take().unwrap(), gateway.stdin.take().unwrap());
        let client = Accepting.serve_with_lifecycle(pipes, lifecycle).await.unwrap();
        loop {
            let listed = client.list_all_tools().await.unwrap();
            if calls.iter().all(|call| listed.iter().any(|tool| call["name"] == *tool.name)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let mut results = Vec::new();
        for call in calls {
            results.push(client.call_tool(from_value(call.clone()).unwrap()).await.unwrap());
        }
        let report =
            json!({ "revision": client.peer_info().unwrap().protocol_version, "results": results });
        client.cancel().await.unwrap();
        gateway.wait().await.unwrap();
        report
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, conversation).await.unwrap() })
}

struct Accepting;

impl ClientHandler for Accepting {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities.elicitation = Some(Default::default());
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(from_value(json!({ "action": "accept", "content": { "name": "Ada", "approve": true } }))
            .unwrap())
    }
}
