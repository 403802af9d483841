//! Finds the files that a host reads for this user and in this folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::expand::Expander;
use super::hosts::Host;
use super::places::{Place, Reach};
use super::{Environment, Location, Syntax, Template, files};
use crate::os::files::name_of;
use crate::policy::Glob;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    Managed,
    /// The host no longer reads it.
    Retired,
}

pub struct FoundFile {
    pub path: PathBuf,
    pub scope: Scope,
    pub is_shared: bool,
}

impl Host {
    /// The files that exist, from the weakest to the one that wins.
    pub fn files(&self, environment: &Environment) -> Vec<FoundFile> {
        let mut found: Vec<FoundFile> =
            self.places.iter().flat_map(|place| place.files(environment)).collect();
        found.retain(|file| file.path.is_file());
        let users: HashSet<PathBuf> = (found.iter())
            .filter(|file| file.scope == Scope::User)
            .map(|file| real(&file.path))
            .collect();
        for file in &mut found {
            // In the home folder, a project's file is the user's own.
            if users.contains(&real(&file.path)) || users.is_empty() && file.scope == Scope::Retired
            {
                file.scope = Scope::User;
            }
        }
        let mut seen = HashSet::new();
        found.retain(|file| seen.insert(real(&file.path)));
        found
    }

    /// Every place where a file of this host's own may be, outside a project.
    pub fn user_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let own = |place: &&Place| !matches!(place, Place::Project(..) | Place::Shared(_));
        let files = self.places.iter().filter(own).flat_map(|place| place.files(environment));
        files.map(|file| file.path).collect()
    }

    /// The root of the project that `file` configures, if it is one of this host's project files.
    pub fn project_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let root = |pattern: &&str| {
            pattern.rsplit('/').try_fold(file, |path, name| {
                path.parent().filter(|_| Glob::new(name).matches(name_of(path)))
            })
        };
        let patterns = self.places.iter().flat_map(|place| match place {
            Place::Project(_, patterns) => *patterns,
            _ => &[],
        });
        patterns.filter_map(root).min_by_key(|root| root.as_os_str().len())
    }
}

impl Place {
    fn files(&self, environment: &Environment) -> Vec<FoundFile> {
        let (scope, paths) = match self {
            Self::User(pattern) => (Scope::User, expand(pattern, environment)),
            Self::Managed(pattern) => (Scope::Managed, expand(pattern, environment)),
            Self::Retired(pattern) => (Scope::Retired, expand(pattern, environment)),
            Self::Project(reach, patterns) => {
                let under = |folder| patterns.iter().flat_map(move |name| matching(folder, name));
                (Scope::Project, reach.folders(environment).into_iter().flat_map(under).collect())
            }
            Self::Shared(place) => {
                let shared = |file| FoundFile { is_shared: true, ..file };
                return place.files(environment).into_iter().map(shared).collect();
            }
        };
        paths.into_iter().map(|path| FoundFile { path, scope, is_shared: false }).collect()
    }
}

impl Reach {
    fn folders<'a>(&self, environment: &'a Environment) -> Vec<&'a Path> {
        let here = &*environment.working_folder;
        let top = match self {
            Self::Folder => Some(here),
            Self::Repository => environment.repository().or(Some(here)),
            Self::RepositoryOrRoot | Self::OutermostLast => environment.repository(),
            Self::Root => None,
        };
        let within = |folder: &&Path| top.is_none_or(|top| folder.starts_with(top));
        let mut folders: Vec<&Path> = here.ancestors().take_while(within).collect();
        if *self != Self::OutermostLast {
            folders.reverse();
        }
        folders
    }
}

/// The paths that a pattern stands for, on any system. One with an unset variable stands for none.
pub fn expand(pattern: &str, environment: &Environment) -> Vec<PathBuf> {
    const APPS: [&str; 3] =
        ["~/Library/Application Support", "${APPDATA}", "${XDG_CONFIG_HOME:-~/.config}"];
    let start_of_names = pattern.find('*').and_then(|star| pattern[..star].rfind('/'));
    let (fixed, names) = pattern.split_at(start_of_names.unwrap_or(pattern.len()));
    let mut forms = APPS.map(|apps| fixed.replace("{apps}", apps)).to_vec();
    forms.dedup();
    let paths = |form: &String| {
        let here = Path::new("");
        let mut expander = Expander::new(environment, here, here);
        let path = expander.expand(&Template::parse(form, Syntax::Braces, Location::default()));
        expander.unset.is_empty().then(|| matching(&environment.path(here, path), names))
    };
    forms.iter().filter_map(paths).flatten().collect()
}

/// The paths under `folder` that `pattern` stands for. Only a name with `*` has to exist.
pub fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for name in pattern.split('/').filter(|name| !name.is_empty()) {
        if name.contains('*') {
            let listed = paths.iter().filter_map(|folder| folder.read_dir().ok()).flatten();
            paths = listed.flatten().map(|entry| entry.path()).collect();
            paths.retain(|path| Glob::new(name).matches(name_of(path)));
            paths.sort();
        } else {
            paths.iter_mut().for_each(|path| path.push(name));
        }
    }
    paths
}

/// The folder under which Claude Code files this project: the main checkout of its repository.
pub fn claude_project(environment: &Environment) -> PathBuf {
    let Some(checkout) = environment.repository() else {
        return environment.working_folder.clone();
    };
    let main_checkout = || {
        let link = files::read_regular(&checkout.join(".git")).ok()?;
        let own = Path::new(link.text.strip_prefix("gitdir:")?.trim());
        let common = own.parent().filter(|all| all.ends_with("worktrees"))?.parent()?;
        Some(real(&checkout.join(common.parent().filter(|_| common.ends_with(".git"))?)))
    };
    main_checkout().unwrap_or(checkout.to_owned())
}

/// The path with its links resolved, if it exists. On Windows it has no `\\?\` in front, so that
/// it can be shown, and compared with a path that a host wrote.
pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_path_is_spelled_as_hosts_spell_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = real(&folder.path().join("."));
        assert!(path.is_dir() && !path.to_string_lossy().starts_with(r"\\?\"), "{path:?}");
    }
}
