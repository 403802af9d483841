//! The variables and folders of this process, captured once so that tests can supply their own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::secrets;
use crate::os::folders;

#[derive(Clone, Default)]
pub struct Environment {
    variables: HashMap<String, String>,
    secrets: OnceLock<Vec<String>>,
    pub home: Option<PathBuf>,
    pub working_folder: PathBuf,
    /// `GATEWAY_STATE_DIR`, which wins over every file.
    pub forced_state_dir: Option<PathBuf>,
    pub default_state_dir: Option<PathBuf>,
}

impl Environment {
    pub fn current() -> Self {
        let working_folder = std::env::current_dir().unwrap_or_default();
        let mut environment = Self {
            variables: HashMap::new(),
            secrets: OnceLock::new(),
            home: etcetera::home_dir().ok(),
            working_folder,
            forced_state_dir: None,
            default_state_dir: folders::default_state_dir(),
        };
        for (name, value) in std::env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                environment.set(name, value);
            }
        }
        environment.forced_state_dir = std::env::var_os("GATEWAY_STATE_DIR")
            .filter(|folder| !folder.is_empty())
            .map(|folder| environment.path(Path::new(""), folder));
        environment
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(&key(name)).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(key(name), value.to_owned());
        self.secrets.take();
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The values of variables that look like secrets.
    pub fn secrets(&self) -> &[String] {
        self.secrets.get_or_init(|| secrets::in_named(self.variables()))
    }

    /// The root of the git checkout that holds the working folder.
    pub fn repository(&self) -> Option<&Path> {
        self.working_folder.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// An absolute path for `written`: `~` is the home folder, and a relative one starts at `base`.
    pub fn path(&self, base: &Path, written: impl AsRef<Path>) -> PathBuf {
        let written = written.as_ref();
        let joined = match (written.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.working_folder.join(base).join(written),
        };
        joined.components().collect()
    }
}

/// Shows no variable, since any of them may be a secret.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Environment").field("home", &self.home).finish_non_exhaustive()
    }
}

/// Windows ignores case in the names of variables.
fn key(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}
