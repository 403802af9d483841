//! The gateway between clients and servers that others wrote. `tests/interop/run` installs them.

mod clients;
// Only Linux confines servers.
#[cfg(target_os = "linux")]
mod confined;
mod installed;
mod oauth;
mod reference_servers;
mod sdk_servers;
mod sign_in;
#[path = "../suite/support/mod.rs"]
pub mod support;
mod validity;
mod widened_schemas;

use serde_json::Value;

macro_rules! with_each_client {
    ($($module:ident: $client:ident),* $(,)?) => {$(
        mod $module {
            use crate::clients::Client::$client;

            #[test]
            fn reference_servers_are_called_charged_and_capped() {
                crate::reference_servers::are_called_charged_and_capped($client);
            }

            #[test]
            fn a_2_mb_file_is_paged_and_kept_exactly() {
                crate::reference_servers::a_2_mb_file_is_paged_and_kept_exactly($client);
            }

            #[test]
            fn widened_schemas_fit_paged_and_unpaged_results() {
                crate::widened_schemas::fit_paged_and_unpaged_results($client);
            }

            #[test]
            fn sdk_servers_work_over_stdio() {
                crate::sdk_servers::work_over_stdio($client);
            }

            #[test]
            fn sdk_servers_work_over_http() {
                crate::sdk_servers::work_over_http($client);
            }
        }
    )*};
}

with_each_client! {
    python_1: Python1,
    python_2: Python2,
    typescript_1: Node1,
    typescript_2_legacy: Node2Legacy,
    typescript_2_modern: Node2Modern,
    rmcp_legacy: RmcpLegacy,
    rmcp_modern: RmcpModern,
}

#[track_caller]
fn text(result: &Value) -> &str {
    assert_ne!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap()
}

#[track_caller]
fn stored_id(result: &Value) -> &str {
    let id = result["_meta"]["gateway/result"]["id"].as_str();
    assert!(id.is_some(), "not paged: {:.600}", result.to_string());
    id.unwrap()
}
