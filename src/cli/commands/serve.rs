//! `gateway serve`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use axum::http::uri::Authority;
use url::Url;

use crate::cli::address;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::label::LabelArgs;
use crate::cli::last_alerts::wait_for_alerts;
use crate::cli::runtime::block_on;
use crate::config;
use crate::config::tree::parse_duration;
use crate::http::mcp;
use crate::http::settings::{Options, SettingsError};
use crate::http::tls::Tls;
use crate::os::process::raise_open_file_limit;
use crate::os::signals::StopSignals;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  gateway serve gateway.toml
  gateway serve team.toml --listen 0.0.0.0:8750 --monitor prometheus

MCP is at /mcp, Prometheus metrics at /metrics, and health checks at /healthz and /readyz.")]
pub struct Args {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
    /// Where to listen. Any address but loopback needs [[principals]] (callers) in the config
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8750", value_parser = address::parse)]
    listen: SocketAddr,
    /// Serve HTTPS with this PEM certificate chain, which is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept requests for this host name, such as the name of a reverse proxy
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// Let web pages from this origin call the gateway from a browser
    #[arg(long, value_name = "URL", value_parser = origin)]
    allow_origin: Vec<String>,
    /// Let this principal see every principal's figures at /metrics
    #[arg(long, value_name = "PRINCIPAL")]
    monitor: Vec<String>,
    /// Show --monitor principals a read-only dashboard at /dashboard/
    #[arg(long, requires = "monitor")]
    dashboard: bool,
    /// How many sessions (MCP 2025-11-25 and earlier) each principal may have open
    #[arg(long, value_name = "N", default_value = "256")]
    max_sessions: NonZeroUsize,
    /// End a session, and stop its servers, after this long with no host connected
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = positive_duration)]
    idle_timeout: Duration,
    /// How long open requests may take to finish after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = positive_duration)]
    drain_timeout: Duration,
    #[command(flatten)]
    label: LabelArgs,
}

impl Args {
    pub fn run(self) -> Outcome {
        let config = config::load(&self.config)?;
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::load(chain, key));
        let tls = tls.transpose().map_err(Failure::unusable)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let options = Options {
            listen: self.listen,
            tls,
            dashboard: self.dashboard.then(|| super::dashboard::for_monitors(&config)),
            allowed_hosts: self.allow_host,
            allowed_origins: self.allow_origin,
            monitors: self.monitor,
            max_sessions: self.max_sessions,
            idle_timeout: self.idle_timeout,
            drain_timeout: self.drain_timeout,
        };
        let settings = options.validate(&config)?;
        raise_open_file_limit();
        block_on(async {
            let signals = StopSignals::new().map_err(Failure::failed)?;
            let (listener, address) = address::listen(settings.listen())?;
            let services = self.label.services(config);
            services.expire_saved_copies();
            tracing::info!("listening on {scheme}://{address}/mcp");
            mcp::serve(listener, services.clone(), settings, signals).await;
            // A signal is the ordinary way to stop a service, so only a further one cuts the wait.
            wait_for_alerts(&services, StopSignals::new().map_err(Failure::failed)?).await;
            Ok(ExitCode::SUCCESS)
        })
    }
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        match error.hint() {
            Some(hint) => Self::unusable(error).hint(hint),
            None => Self::unusable(error),
        }
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let authority: Authority =
        text.parse().map_err(|_| "expected a name such as mcp.example.com")?;
    Ok(authority.host().to_owned())
}

fn origin(text: &str) -> Result<String, &'static str> {
    let origin = Url::parse(text).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
    Ok(origin.ok_or("expected an origin such as https://app.example.com")?.ascii_serialization())
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text)
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a positive time with a unit, such as 30s or 10m")
}
