//! Where the state and the shared policy are kept when no setting says.
//!
//! On Windows, what a packaged (MSIX) host's children create under AppData lands in a folder of
//! that package, and only they see it at the path that they asked for. So the defaults are outside
//! AppData. What is there already stays in use, by a path that leads every process to one file.

use std::fs;
use std::path::{Component, Path, PathBuf};

use etcetera::BaseStrategy;

/// Names the ledger in its folder, and is written when the ledger is complete.
const LEDGER_MARKER: &str = "ledger.id";
const POLICY: &str = "policy.toml";
/// A state folder with none of these holds nothing that would be missed.
const STORED: [&str; 6] = ["ledger.db", POLICY, "logins", "trusted", "backups", "results"];

/// `None` if there is no home folder.
pub fn default_state_dir() -> Option<PathBuf> {
    if let Some(profile) = WindowsProfile::current() {
        return Some(profile.state_dir());
    }
    let folders = etcetera::base_strategy::choose_native_strategy().ok()?;
    Some(folders.state_dir().unwrap_or(folders.data_dir()).join("gateway"))
}

/// The policy file that installed entries share. `None` if there is no home folder.
pub fn default_policy() -> Option<PathBuf> {
    if let Some(profile) = WindowsProfile::current() {
        return Some(profile.policy());
    }
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("gateway").join(POLICY))
}

/// The folder of the ledger: `state_dir` itself, unless Windows has put its ledger elsewhere.
pub fn ledger_dir(state_dir: &Path) -> PathBuf {
    match WindowsProfile::current() {
        Some(profile) => profile.ledger_dir(state_dir),
        None => state_dir.to_owned(),
    }
}

struct WindowsProfile {
    home: PathBuf,
    /// `%APPDATA%`
    roaming: PathBuf,
    /// `%LOCALAPPDATA%`
    local: PathBuf,
}

impl WindowsProfile {
    fn current() -> Option<Self> {
        if !cfg!(windows) {
            return None;
        }
        let folders = etcetera::base_strategy::Windows::new().ok()?;
        let home = folders.home_dir().to_owned();
        Some(Self { home, roaming: folders.data_dir(), local: folders.cache_dir() })
    }

    fn state_dir(&self) -> PathBuf {
        let usual = self.home.join(".local").join("state").join("gateway");
        if usual.join(LEDGER_MARKER).exists() {
            return usual;
        }
        let earlier = self.roaming.join("gateway");
        let is_used = |folder: &PathBuf| STORED.iter().any(|name| folder.join(name).exists());
        let stays = is_used(&earlier) || self.package_copies(&earlier).iter().any(is_used);
        if stays { earlier } else { usual }
    }

    fn policy(&self) -> PathBuf {
        let usual = self.home.join(".config").join("gateway").join(POLICY);
        if usual.exists() {
            return usual;
        }
        let earlier = self.roaming.join("gateway").join(POLICY);
        let mut places = self.package_copies(&earlier).into_iter().chain([earlier]);
        places.find(|path| path.exists()).unwrap_or(usual)
    }

    /// A package's copy wins: it hides the other from that package, and anyone can reach it.
    fn ledger_dir(&self, state_dir: &Path) -> PathBuf {
        let id_in = |folder: &Path| fs::read(folder.join(LEDGER_MARKER)).ok();
        let copies = self.package_copies(state_dir);
        let Some((shared, id)) = copies.iter().find_map(|copy| Some((copy, id_in(copy)?))) else {
            return state_dir.to_owned();
        };
        for folder in copies.iter().map(PathBuf::as_path).chain([state_dir]) {
            if id_in(folder).is_some_and(|other| other != id) {
                tracing::warn!(
                    "a packaged host keeps a ledger in {}, which all hosts now use; what the one \
                     in {} holds is not counted",
                    shared.display(),
                    folder.display()
                );
            }
        }
        shared.clone()
    }

    /// Where `path` would land for each package, in an order that all processes agree on.
    fn package_copies(&self, path: &Path) -> Vec<PathBuf> {
        let roots = [(&self.roaming, "Roaming"), (&self.local, "Local")];
        let inside = roots.iter().find_map(|(root, name)| {
            Some(Path::new("LocalCache").join(name).join(below(root, path)?))
        });
        let Some(inside) = inside else { return Vec::new() };
        let packages = fs::read_dir(self.local.join("Packages")).into_iter().flatten().flatten();
        let mut copies: Vec<PathBuf> = packages.map(|it| it.path().join(&inside)).collect();
        copies.sort();
        copies
    }
}

/// The rest of `path` after `root`. Windows ignores case, and people type `c:\users\me\appdata`.
fn below<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let folded = |part: Component<'_>| part.as_os_str().to_string_lossy().to_lowercase();
    let mut rest = dunce::simplified(path).components();
    for part in root.components() {
        if folded(rest.next()?) != folded(part) {
            return None;
        }
    }
    Some(rest.as_path())
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: &str = ".local/state/gateway";
    const EARLIER: &str = "Roaming/gateway";
    const PACKAGED: &str = "Local/Packages/Host_1/LocalCache/Roaming/gateway";

    /// A profile in which each of `folders` holds a ledger of its own and a policy.
    fn profile(folders: &[&str]) -> (tempfile::TempDir, WindowsProfile) {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().to_owned();
        fs::create_dir_all(home.join("Local/Packages/Another_1/LocalCache/Roaming")).unwrap();
        for folder in folders {
            fs::create_dir_all(home.join(folder)).unwrap();
            for name in [LEDGER_MARKER, "ledger.db", POLICY] {
                fs::write(home.join(folder).join(name), folder).unwrap();
            }
        }
        (root, WindowsProfile { roaming: home.join("Roaming"), local: home.join("Local"), home })
    }

    #[test]
    fn a_new_user_gets_folders_outside_appdata() {
        let (_root, profile) = profile(&[]);
        fs::create_dir_all(profile.home.join(EARLIER)).unwrap();
        assert_eq!(profile.state_dir(), profile.home.join(USUAL));
        assert_eq!(profile.ledger_dir(&profile.state_dir()), profile.home.join(USUAL));
        assert_eq!(profile.policy(), profile.home.join(".config/gateway/policy.toml"));
    }

    #[test]
    fn what_appdata_holds_stays_in_use() {
        let (_root, profile) = profile(&[EARLIER]);
        assert_eq!(profile.state_dir(), profile.home.join(EARLIER));
        assert_eq!(profile.ledger_dir(&profile.state_dir()), profile.home.join(EARLIER));
        assert_eq!(profile.policy(), profile.home.join(EARLIER).join(POLICY));
    }

    #[test]
    fn a_package_and_a_terminal_agree_on_one_ledger() {
        // A terminal sees only the package's own folder. The package sees it in both places.
        for seen in [&[PACKAGED][..], &[PACKAGED, EARLIER]] {
            let (_root, profile) = profile(seen);
            assert_eq!(profile.state_dir(), profile.home.join(EARLIER));
            assert_eq!(profile.ledger_dir(&profile.state_dir()), profile.home.join(PACKAGED));
            assert_eq!(profile.policy(), profile.home.join(PACKAGED).join(POLICY));
        }
    }

    #[test]
    fn appdata_in_another_case_leads_to_the_same_ledger() {
        let (_root, profile) = profile(&[PACKAGED]);
        let typed = profile.home.join("roaming/gateway");
        assert_eq!(profile.ledger_dir(&typed), profile.home.join(PACKAGED));
        let beside = profile.home.join("Roaming2/gateway");
        assert_eq!(profile.ledger_dir(&beside), beside);
    }

    #[test]
    fn a_ledger_outside_appdata_is_never_left_for_one_inside() {
        let (_root, profile) = profile(&[USUAL, EARLIER, PACKAGED]);
        assert_eq!(profile.ledger_dir(&profile.state_dir()), profile.home.join(USUAL));
    }
}
