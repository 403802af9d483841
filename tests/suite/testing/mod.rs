//! The mock server, the demo, scenarios and the examples in the docs.

mod mock;
mod mock_http;
mod scenarios;
