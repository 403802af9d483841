//! The copy of the gateway that hosts start when it came from npm or PyPI. Those keep it in a cache,
//! or in a folder that goes when Node or Python is upgraded.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use semver::Version;

use super::InstallError;
use crate::config::Environment;
use crate::config::host_files::real;
use crate::os::files::{create_private_dir, write_private};
use crate::os::random;

pub const THIS_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The extension of a copy that was moved aside while it ran.
const REPLACED: &str = "old";

pub struct LastingCopy {
    /// This program, in its package.
    source: PathBuf,
    pub path: PathBuf,
}

impl LastingCopy {
    /// `None` if this program is in no package, so that hosts can start it where it is.
    pub fn of_this_program(state_dir: &Path) -> Option<Self> {
        let source = Some(real(&std::env::current_exe().ok()?)).filter(|it| is_in_package(it))?;
        // The state folder of macOS has a space in its path, at which some hosts split a command.
        // That of Windows may be in AppData, where a packaged host hides what its children write.
        let is_free = Environment::current().forced_state_dir.is_none();
        let folders = etcetera::choose_base_strategy().ok().filter(|_| is_free);
        let folder = folders
            .map(|it| it.state_dir().unwrap_or_else(|| it.home_dir().join(".local").join("state")));
        let folder = folder.map_or_else(|| state_dir.to_owned(), |it| it.join("gateway"));
        let name = format!("gateway{}", std::env::consts::EXE_SUFFIX);
        Some(Self { source, path: folder.join("bin").join(name) })
    }

    /// The version of the copy, if there is one and it is not this program's.
    pub fn other_version(&self) -> Option<Version> {
        let noted = fs::read_to_string(self.version_file()).ok().filter(|_| self.path.exists())?;
        Version::parse(noted.trim()).ok().filter(|version| version.to_string() != THIS_VERSION)
    }

    pub fn newer_version(&self) -> Option<Version> {
        let this = Version::parse(THIS_VERSION).ok()?;
        self.other_version().filter(|version| *version > this)
    }

    /// Two builds can have one version, so their contents are compared too.
    pub fn is_current(&self) -> bool {
        let is_same = |copy: Vec<u8>| fs::read(&self.source).is_ok_and(|source| source == copy);
        self.other_version().is_none() && fs::read(&self.path).is_ok_and(is_same)
    }

    /// Gateways that are running from the old copy go on running.
    pub fn write(&self) -> Result<(), InstallError> {
        let draft = self.beside("tmp");
        let written = self.write_through(&draft);
        if written.is_err() {
            let _ = fs::remove_file(&draft);
        }
        written.map_err(|error| InstallError::Write { path: self.path.clone(), error })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn write_through(&self, draft: &Path) -> io::Result<()> {
        create_private_dir(self.folder())?;
        self.remove_replaced()?;
        copy_to_disk(&self.source, draft)?;
        // A home that is mounted `noexec` takes the copy, but no host could start it.
        if cfg!(unix) && which::which(draft).is_err() {
            return Err(io::Error::other(
                "programs may not run from that folder; set XDG_STATE_HOME or GATEWAY_STATE_DIR \
                 to one where they may, or install from the archive",
            ));
        }
        match fs::rename(draft, &self.path) {
            // Windows lets a running program be renamed, but not replaced.
            Err(_) if cfg!(windows) && self.path.is_file() => {
                let aside = self.beside(REPLACED);
                fs::rename(&self.path, &aside)?;
                fs::rename(draft, &self.path)
                    .inspect_err(|_| _ = fs::rename(&aside, &self.path))?;
            }
            renamed => renamed?,
        }
        write_private(&self.version_file(), THIS_VERSION.as_bytes())
    }

    /// One that still runs cannot be removed, and waits for the next time. The folder may hold the
    /// user's own files too.
    fn remove_replaced(&self) -> io::Result<()> {
        for path in fs::read_dir(self.folder())?.flatten().map(|file| file.path()) {
            // Undoes `beside`.
            let stem = path.with_extension("");
            let is_ours = stem != self.path && stem.with_extension("") == self.path;
            if is_ours && path.extension().is_some_and(|it| it == REPLACED) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(format!("{}.{extension}", random::token()))
    }

    fn version_file(&self) -> PathBuf {
        self.path.with_file_name("version")
    }
}

fn copy_to_disk(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut copy = File::create_new(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_permissions(source.metadata()?.permissions())?;
    copy.sync_all()
}

fn is_in_package(program: &Path) -> bool {
    // uv can link an environment's programs to an unpacked wheel in its cache.
    let is_python = |root: &Path| {
        root.join("pyvenv.cfg").exists()
            || root.join("conda-meta").exists()
            || root.extension().is_some_and(|it| it == "data")
    };
    program.iter().any(|part| part == "node_modules")
        || program.ancestors().nth(2).is_some_and(is_python)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folders_of_npm_and_python_are_packages_and_others_are_not() {
        let root = tempfile::tempdir().unwrap();
        for marker in ["venv/pyvenv.cfg", "conda/conda-meta/history"] {
            write_private(&root.path().join(marker), b"").unwrap();
        }
        for (program, expected) in [
            (".npm/_npx/0a1b/node_modules/a-linux-x64/gateway", true),
            (".nvm/versions/node/v22.1.0/lib/node_modules/a/node_modules/b/gateway", true),
            ("venv/bin/gateway", true),
            ("venv/Scripts/gateway.exe", true),
            ("conda/bin/gateway", true),
            ("uv/archive-v0/0a1b/a-0.1.0.data/scripts/gateway", true),
            (".cargo/bin/gateway", false),
            ("venv/project/target/debug/gateway", false),
            ("my_node_modules/gateway", false),
        ] {
            assert_eq!(is_in_package(&root.path().join(program)), expected, "{program}");
        }
    }
}
