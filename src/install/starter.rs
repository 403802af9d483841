//! The one policy file that every installed entry shares.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::edit::{Edits, toml_string};
use super::{Change, InstallError, Options, Priced, confinement};
use crate::config::packs::{self, Coverage, Pack};
use crate::config::template::escaped;
use crate::config::tree::Node;
use crate::config::{
    self, Config, Document, Environment, Finding, LoadError, ServerEntry, Source, files,
};
use crate::os::folders;
use crate::policy::{Amount, Budget, Window};

const STARTER: &str = include_str!("starter.toml");

pub struct Starter {
    pub change: Option<Change>,
    pub prices: Vec<Priced>,
    pub warnings: Vec<String>,
}

/// With `GATEWAY_STATE_DIR` set, nothing is written outside that folder.
pub fn path(environment: &Environment, state_dir: &Path) -> PathBuf {
    let usual = folders::default_policy().filter(|_| environment.forced_state_dir.is_none());
    usual.unwrap_or_else(|| state_dir.join("policy.toml"))
}

/// Creates the file if it is missing, and writes the cap, and the packs and sandboxes for `servers`.
/// Nothing else in it changes.
pub fn plan(
    path: &Path,
    options: &Options,
    servers: &[ServerEntry],
) -> Result<Starter, InstallError> {
    let Options { state_dir, cap, .. } = options;
    let before = read_if_present(path)?;
    let text = before.as_ref().map_or_else(|| new_text(state_dir), |(text, _)| text.clone());
    let mut draft = Draft { path, text };
    if let Some((limit, window)) = cap.budget {
        draft.edit(|document| set_budget(document, limit, window))?;
    }
    for (server, price) in &cap.prices {
        server.iter().try_for_each(|server| check_known(server, servers))?;
        draft.edit(|document| set_price(document, server.as_deref(), *price))?;
    }
    let mut policy = draft.load()?;
    for entry in servers {
        let Some(pack) = pack_to_add(&policy, entry) else { continue };
        let (name, server) = (toml_string(&pack.name), toml_string(&entry.name));
        let mut table = format!("[[packs]]\nname = {name}\nserver = {server}");
        if let Some(credit) = pack.credit {
            table += &format!("\n# credit = {credit}  # what your plan pays for one credit");
        }
        // A priced call that no budget covers would be refused.
        let covers = |budget: &Budget| {
            let every_tool = format!("{}/*", entry.name);
            budget.is_cover() && budget.tools.iter().any(|glob| glob.matches(&every_tool))
        };
        if !policy.policy.budgets().iter().any(|budget| covers(budget)) {
            let budget =
                budget_table("observed", Amount::from_nanos(5 * Amount::ONE.nanos()), Window::Day);
            table += &format!("\n\n{budget}\nmode = \"observe\"");
        }
        draft.edit(|document| add_table(document, &table))?;
        policy = draft.load()?;
    }
    let (tables, warnings) =
        if options.sandbox { confinement::plan(&policy, servers) } else { Default::default() };
    for table in tables {
        draft.edit(|document| add_table(document, &table))?;
        policy = draft.load()?;
    }
    let mut rules = policy.policy.governing_rules();
    let has_prices = !policy.packs.is_empty() || rules.any(|rule| rule.pricing.price.is_some());
    if cap.budget.is_some() && !has_prices {
        let message = "--budget needs a price, or nothing would count: no pack fits these servers";
        let hint = "price each one that charges, as in --price search=0.01";
        return Err(LoadError::from(Finding::error("bad-value", message).hint(hint)).into());
    }
    let mut prices: Vec<Priced> = Vec::new();
    for priced in servers.iter().map(|entry| Priced::of(&policy, entry)) {
        if !prices.contains(&priced) {
            prices.push(priced);
        }
    }
    Ok(Starter { change: Change::new(path, before, draft.text), prices, warnings })
}

pub fn read_if_present(
    path: &Path,
) -> Result<Option<(String, crate::config::Encoding)>, LoadError> {
    path.exists()
        .then(|| files::read_text(path))
        .transpose()
        .map_err(|why| files::unreadable(path, &why))
}

/// The file's text while it is being edited.
struct Draft<'a> {
    path: &'a Path,
    text: String,
}

impl Draft<'_> {
    fn edit(&mut self, edit: impl FnOnce(&Document) -> String) -> Result<(), InstallError> {
        let parse = |text: &str| {
            Document::parse(Source::new(self.path, text), None, &Environment::default())
        };
        let edited = edit(&parse(&self.text)?);
        if parse(&edited).is_err() {
            return Err(
                self.unsafe_to_edit("its budgets, packs and rules are not [[tables]]".into())
            );
        }
        self.text = edited;
        Ok(())
    }

    fn load(&self) -> Result<Config, InstallError> {
        let config = config::load_unsaved(self.path, &self.text)?;
        match config.fault() {
            Some(fault) => Err(self.unsafe_to_edit(format!("it would have an error: {fault}"))),
            None => Ok(config),
        }
    }

    fn unsafe_to_edit(&self, why: String) -> InstallError {
        InstallError::Unsafe { path: self.path.to_owned(), why }
    }
}

fn new_text(state_dir: &Path) -> String {
    let folder = toml_string(&escaped(&state_dir.to_string_lossy()));
    STARTER.replacen("\"UTC\"", &time_zone(), 1).replacen("\"STATE_DIR\"", &folder, 1)
}

/// The name of this machine's time zone, quoted.
fn time_zone() -> String {
    let zone = TimeZone::system();
    toml_string(zone.iana_name().filter(|name| TimeZone::get(name).is_ok()).unwrap_or("UTC"))
}

fn check_known(server: &str, servers: &[ServerEntry]) -> Result<(), LoadError> {
    let names: Vec<&str> = servers.iter().map(|entry| entry.name.as_str()).collect();
    if names.contains(&server) {
        return Ok(());
    }
    let message = format!("--price names `{server}`, which is not behind the gateway here");
    let hint = match names.is_empty() {
        true => "no server is".to_owned(),
        false => format!("the servers are: {}", names.join(", ")),
    };
    Err(Finding::error("bad-value", message).hint(hint).into())
}

/// A pack under a price for all servers is written too, so that removing that price is enough.
fn pack_to_add<'a>(policy: &'a Config, entry: &ServerEntry) -> Option<&'a Pack> {
    let (Coverage::Missing(pack) | Coverage::Undercut(pack)) = packs::coverage(policy, entry)
    else {
        return None;
    };
    let mut named = policy.packs.iter().filter(|used| used.server == entry.name);
    let is_there = named.any(|used| used.pack.name == pack.name);
    (!is_there && crate::policy::same_currency(&pack.currency, policy.policy.currency()))
        .then_some(pack)
}

/// An existing budget keeps its time zone, since another would start a new window.
fn set_budget(document: &Document, limit: Amount, window: Window) -> String {
    let name = if window == Window::Day { "daily".to_owned() } else { format!("per-{window}") };
    let existing = tables(document, "budgets").iter().find(|budget| has(budget, "name", &name));
    let Some((budget, old_limit)) = existing.and_then(|it| Some((it, it.get("limit")?))) else {
        return add_table(document, &budget_table(&name, limit, window));
    };
    let mut edits = Edits::of(document);
    edits.replace(old_limit.span.clone(), limit.to_string());
    if let Some(mode) = budget.get("mode") {
        edits.replace(mode.span.clone(), "\"enforce\"");
    }
    edits.finish()
}

fn budget_table(name: &str, limit: Amount, window: Window) -> String {
    let zone = time_zone();
    format!(
        "[[budgets]]\nname = \"{name}\"\nlimit = {limit}\nwindow = \"{window}\"\ntimezone = {zone}"
    )
}

/// A new rule goes before the more particular ones, so that they win over it.
fn set_price(document: &Document, server: Option<&str>, price: Amount) -> String {
    let tools = server.map_or("*".to_owned(), |server| format!("{server}/*"));
    let rules = tables(document, "rules");
    let prices =
        |rule: &Node, tools: &str| has(rule, "tools", tools) && rule.get("price").is_some();
    let for_all = rules.iter().rposition(|rule| prices(rule, "*"));
    let candidates = &rules[for_all.map_or(0, |index| index + usize::from(server.is_some()))..];
    let mut edits = Edits::of(document);
    let existing = candidates.iter().rfind(|rule| prices(rule, &tools));
    if let Some(old_price) = existing.and_then(|rule| rule.get("price")) {
        edits.replace(old_price.span.clone(), price.to_string());
        return edits.finish();
    }
    let table = format!(
        "[[rules]]\ntools = {}\nprice = {price}\nvalidate = \"off\"  # a flat price reads no argument",
        toml_string(&tools)
    );
    let Some(next) = candidates.first() else { return add_table(document, &table) };
    edits
        .replace(next.span.start..next.span.start, (table + "\n\n").replace('\n', edits.newline()));
    edits.finish()
}

/// Adds a table at the end, but above the starter's examples if they are still only comments.
fn add_table(document: &Document, table: &str) -> String {
    let text = &document.source.text;
    let is_all_comments =
        |start: &usize| text[*start..].lines().all(|line| line.is_empty() || line.starts_with('#'));
    let end = text.find("\n# Prices").filter(is_all_comments).unwrap_or(text.len());
    let end = text[..end].trim_end().len();
    let mut edits = Edits::of(document);
    edits.replace(end..end, format!("\n\n{table}").replace('\n', edits.newline()));
    edits.finish()
}

fn tables<'a>(document: &'a Document, key: &str) -> &'a [Node] {
    document.root.get(key).map(Node::one_or_many).unwrap_or_default()
}

fn has(table: &Node, key: &str, value: &str) -> bool {
    table.get(key).is_some_and(|node| node.string() == Ok(value))
}
