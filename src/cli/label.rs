//! `--label`, for the commands that make calls.

use std::sync::Arc;

use clap::Args;

use crate::call::Services;
use crate::config::{Config, Level};
use crate::os::terminal::one_line;

#[derive(Debug, Default, Args)]
pub struct LabelArgs {
    /// Record every call under this label, such as a client code, in place of the caller's label
    #[arg(long, env = "GATEWAY_LABEL", value_name = "LABEL")]
    label: Option<String>,
}

impl LabelArgs {
    /// Logs what is wrong with the config, and opens what its calls need.
    pub fn services(self, config: Config) -> Arc<Services> {
        for finding in &config.findings {
            match finding.level {
                Level::Error => tracing::error!("{}", one_line(&finding.to_string())),
                Level::Warning => tracing::warn!("{}", one_line(&finding.to_string())),
                Level::Note => {}
            }
        }
        for (entry, why) in config
            .servers
            .iter()
            .filter(|entry| entry.enabled)
            .filter_map(|entry| Some((entry, entry.skipped.as_ref()?)))
        {
            tracing::warn!(server = entry.name, "skipped: {}", one_line(why));
        }
        let services = Services::new(config, self.label.filter(|label| !label.is_empty()));
        services.export_traces();
        services
    }
}
