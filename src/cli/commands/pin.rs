//! `gateway pin`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use similar::{ChangeTag, TextDiff};

use crate::cli::confirm;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::listing::{self, CAPABILITY_SETS};
use crate::cli::output::{self, BOLD, DIM, GREEN, RED, YELLOW};
use crate::cli::runtime::block_on;
use crate::config::{self, Config, ServerEntry};
use crate::install::Installed;
use crate::lint::{reveal, suspicious_text};
use crate::os::files;
use crate::os::terminal::{counted, one_line, printable};
use crate::pins::{self, Change, Merge, Pins};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  gateway pin gateway.toml    # writes gateway.toml.lock")]
pub struct Args {
    /// The gateway's TOML file, or a host's own config
    config: PathBuf,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut config = config::load(&self.config)?;
        let Installed { merged, ignoring_pins } = Installed::in_file(&self.config);
        config.servers.retain(|entry| merged.iter().all(|(name, _)| *name != entry.name));
        let mut is_whole = true;
        if merged.is_empty() || !config.servers.is_empty() {
            is_whole = self.pin(&config)?;
        }
        // The servers that `install --merge` moved are pinned beside their own config.
        for (_, path) in merged {
            is_whole &= Self { config: path.clone() }.pin(&config::load(&path)?)?;
        }
        for name in ignoring_pins.iter().map(|name| one_line(name)) {
            output::note(format_args!(
                "{YELLOW}warning{YELLOW:#}: {name} does not enforce these pins: its `gateway wrap` \
                 needs --name {name} and this file as --host-file, which `gateway install` writes"
            ));
        }
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// Whether every server could be pinned.
    fn pin(&self, config: &Config) -> Result<bool, Failure> {
        let old = Pins::beside(&self.config).map_err(|error| {
            Failure::unusable(error)
                .hint("restore it from version control, or delete it to pin afresh")
        })?;
        block_on(async {
            let (new, failures) = gather(config, old.as_ref()).await?;
            for (server, why) in &failures {
                let why = printable(why);
                output::note(format_args!(
                    "{RED}error{RED:#}: cannot pin {}: {why}",
                    one_line(server)
                ));
            }
            let is_whole = failures.is_empty();
            // An empty lock file would withhold everything, for want of one working server.
            if is_whole || !new.servers.is_empty() {
                self.accept(config, old.as_ref(), &new)?;
            }
            Ok(is_whole)
        })
    }

    fn accept(&self, config: &Config, old: Option<&Pins>, new: &Pins) -> Result<(), Failure> {
        let path = Pins::path(&self.config);
        let shown = one_line(&path.to_string_lossy()).into_owned();
        warn_of_suspicious_tools(new);
        let text = |pins: &Pins| pins.to_text().map_err(Failure::failed);
        if old.map(text).transpose()? == Some(text(new)?) {
            output::line(format_args!("{shown} is up to date."));
            return Ok(());
        }
        show_changes(config, old, new);
        let has_person = confirm::require_terminal("gateway pin").is_ok();
        if old.is_some() && has_person && !confirm::ask("gateway pin", "Accept these changes?")? {
            return Err(Failure::failed(format_args!("{shown} was left as it was")));
        }
        files::write_shared(&path, text(new)?.as_bytes())
            .map_err(|error| Failure::failed(format_args!("cannot write {shown}: {error}")))?;
        let count: usize = new.servers.values().map(BTreeMap::len).sum();
        output::line(format_args!(
            "Pinned {} in {shown}. Commit it.",
            counted(count as u64, "tool")
        ));
        Ok(())
    }
}

/// The pins of the live servers, and why each other could not be read.
async fn gather(
    config: &Config,
    old: Option<&Pins>,
) -> Result<(Pins, BTreeMap<String, String>), Failure> {
    let mut merge = Merge::new(old);
    let mut remaining = config.clone();
    for (set, capabilities) in CAPABILITY_SETS {
        for (name, tools) in listing::list_tools(&remaining, capabilities).await? {
            match tools {
                Ok(tools) => merge.add_tools(&name, set, tools).map_err(Failure::failed)?,
                Err(why) => merge.add_failure(&name, why),
            }
        }
        remaining.servers.retain(|entry| !merge.has_failed(&entry.name));
    }
    Ok(merge.finish(&config.servers))
}

fn warn_of_suspicious_tools(pins: &Pins) {
    for Change { server, tool, after, .. } in pins::changes(None, pins) {
        if let Some(what) = after.as_deref().and_then(suspicious_text) {
            let warning = reveal(&format!("{server}/{tool} {what}"));
            output::note(format_args!("{YELLOW}warning{YELLOW:#}: {}", one_line(&warning)));
        }
    }
}

fn show_changes(config: &Config, old: Option<&Pins>, new: &Pins) {
    let secrets = ServerEntry::secrets_of(&config.servers);
    for Change { server, tool, before, after } in pins::changes(old, new) {
        let change = match (&before, &after) {
            (None, _) => "new",
            (_, None) => "removed",
            _ => "changed",
        };
        let name = reveal(&format!("{server}/{tool}"));
        output::line(format_args!("{BOLD}{change}: {}{BOLD:#}", one_line(&name)));
        let (Some(after), Some(_)) = (after, old) else { continue };
        let before = before.unwrap_or_default();
        let diff = TextDiff::from_lines(&before, &after);
        for line in diff.grouped_ops(2).iter().flatten().flat_map(|op| diff.iter_changes(op)) {
            let (sign, style) = match line.tag() {
                ChangeTag::Delete => ('-', RED),
                ChangeTag::Insert => ('+', GREEN),
                ChangeTag::Equal => (' ', DIM),
            };
            let text = reveal(&secrets.mask(line.value().trim_end()));
            output::line(format_args!("{style}{sign} {}{style:#}", one_line(&text)));
        }
    }
}
