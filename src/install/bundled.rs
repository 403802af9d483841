//! Servers that come with a host's plugins and extensions. The host overwrites those files at each
//! update, so they are listed and never edited.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::claude::{Project, json};
use crate::config::host_files::{expand, matching};
use crate::config::hosts::{self, Host};
use crate::config::tree::{Node, parse_toml};
use crate::config::{Environment, files};
use crate::os::files::name_of;
use crate::policy::Glob;

pub struct Bundle {
    pub path: PathBuf,
    pub servers: Vec<String>,
    /// As in "the plugin `docs`".
    owner: String,
}

impl Bundle {
    pub fn reason(&self) -> String {
        format!(
            "it comes with {}, whose files the host overwrites; to govern it, switch that off and \
             add the server as an entry of your own",
            self.owner
        )
    }
}

pub fn of(host: &Host, environment: &Environment) -> Vec<Bundle> {
    let find = match host.id {
        id if id == hosts::CLAUDE_CODE.id => claude_plugins,
        id if id == hosts::CLAUDE_DESKTOP.id => desktop_extensions,
        id if id == hosts::CODEX.id => codex_plugins,
        id if id == hosts::GEMINI.id => gemini_extensions,
        _ => return Vec::new(),
    };
    let mut bundles = find(environment).unwrap_or_default();
    bundles.retain(|bundle| !bundle.servers.is_empty());
    bundles
}

fn claude_plugins(environment: &Environment) -> Option<Vec<Bundle>> {
    let list =
        expand("${CLAUDE_CONFIG_DIR:-~/.claude}/plugins/installed_plugins.json", environment);
    let list = json(list.first()?)?;
    let project = Project::here(environment);
    let mut bundles = Vec::new();
    for plugin in list.get("plugins")?.members().iter().filter(|it| project.has_plugin(&it.key)) {
        let path = |copy: &Node, key| Some(PathBuf::from(copy.get(key)?.string().ok()?));
        let is_for_here = |copy: &&Node| {
            path(copy, "projectPath").is_none_or(|it| environment.working_folder.starts_with(it))
        };
        let copies = plugin.node.one_or_many();
        let copy = copies.iter().rfind(is_for_here).or(copies.last());
        let Some(folder) = copy.and_then(|copy| path(copy, "installPath")) else { continue };
        let name = plugin.key.split('@').next().unwrap_or_default();
        for mut bundle in plugin_files(&folder, ".claude-plugin/plugin.json", name) {
            bundle
                .servers
                .iter_mut()
                .for_each(|server| *server = format!("plugin:{name}:{server}"));
            bundle.servers.retain(|server| !project.has_disabled(server));
            bundles.push(bundle);
        }
    }
    Some(bundles)
}

fn codex_plugins(environment: &Environment) -> Option<Vec<Bundle>> {
    let home = expand("${CODEX_HOME:-~/.codex}", environment).pop()?;
    let config = parse_toml(&files::read_regular(&home.join("config.toml")).ok()?).ok()?;
    let enabled =
        config.get("plugins")?.members().iter().filter(|it| !is_off(it.node.get("enabled")));
    let bundles = enabled.filter_map(|plugin| {
        let (name, marketplace) = plugin.key.split_once('@')?;
        let newest =
            matching(&home.join("plugins/cache").join(marketplace).join(name), "*").pop()?;
        Some(plugin_files(&newest, ".codex-plugin/plugin.json", name))
    });
    Some(bundles.flatten().collect())
}

/// A plugin's servers are in its `.mcp.json`, in its manifest, or in files that the manifest names.
fn plugin_files(folder: &Path, manifest: &str, name: &str) -> Vec<Bundle> {
    let bundle = |path: PathBuf, root: &Node| {
        let owner = format!("the plugin `{name}`");
        Bundle { path, servers: names(root.get("mcpServers").unwrap_or(root)), owner }
    };
    let (manifest, mut paths) = (folder.join(manifest), vec![folder.join(".mcp.json")]);
    let declared = json(&manifest).and_then(|root| root.get("mcpServers").cloned());
    let mut bundles = Vec::new();
    for item in declared.iter().flat_map(Node::one_or_many) {
        match item.string().map(|path| folder.join(path)) {
            Ok(path) if paths.contains(&path) => {}
            Ok(path) => paths.push(path),
            Err(_) => bundles.push(bundle(manifest.clone(), item)),
        }
    }
    bundles
        .extend(paths.into_iter().filter_map(|path| json(&path).map(|root| bundle(path, &root))));
    bundles
}

fn gemini_extensions(environment: &Environment) -> Option<Vec<Bundle>> {
    let folder = expand("${GEMINI_CLI_HOME:-~}/.gemini/extensions", environment).pop()?;
    let switches = json(&folder.join("extension-enablement.json"));
    // Gemini writes `C:\work` as `/C:/work/`.
    let here = environment.working_folder.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    let here = format!("/{}/", here.trim_start_matches('/'));
    // The last pattern that matches this folder decides, and one that starts with `!` says no.
    let is_disabled = |name: &str| {
        let patterns = switches.as_ref()?.get(name)?.get("overrides")?.strings().ok()?;
        let fits = |pattern: &&str| Glob::new(pattern.trim_start_matches('!')).matches(&here);
        Some(patterns.into_iter().rfind(fits)?.starts_with('!'))
    };
    let bundle = |extension: &PathBuf| {
        let link = json(&extension.join(".gemini-extension-install.json"))
            .filter(|origin| origin.get("type").is_some_and(|kind| kind.string() == Ok("link")))
            .and_then(|origin| Some(PathBuf::from(origin.get("source")?.string().ok()?)));
        let path = link.as_ref().unwrap_or(extension).join("gemini-extension.json");
        let manifest = json(&path)?;
        let name =
            manifest.get("name")?.string().ok().filter(|name| is_disabled(name) != Some(true))?;
        let owner = format!("the extension `{name}`");
        Some(Bundle { path, servers: names(manifest.get("mcpServers")?), owner })
    };
    Some(matching(&folder, "*").iter().filter_map(bundle).collect())
}

fn desktop_extensions(environment: &Environment) -> Option<Vec<Bundle>> {
    let bundle = |folder: PathBuf| {
        let settings = format!("Claude Extensions Settings/{}.json", name_of(&folder));
        let settings = json(&folder.ancestors().nth(2)?.join(settings));
        let path = folder.join("manifest.json");
        let name = json(&path)?.get("name")?.string().ok()?.to_owned();
        let owner = format!("the extension `{name}`");
        let is_disabled = is_off(settings.as_ref().and_then(|root| root.get("isEnabled")));
        (!is_disabled).then(|| Bundle { path, servers: vec![name], owner })
    };
    Some(
        expand("{apps}/Claude/Claude Extensions/*", environment)
            .into_iter()
            .filter_map(bundle)
            .collect(),
    )
}

fn names(servers: &Node) -> Vec<String> {
    let entries = servers.members().iter().filter(|member| member.node.table().is_ok());
    entries.map(|member| member.key.clone()).collect()
}

fn is_off(flag: Option<&Node>) -> bool {
    flag.is_some_and(|flag| flag.boolean() == Ok(false))
}
