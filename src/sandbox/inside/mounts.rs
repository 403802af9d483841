//! Builds the server's file system on an empty root, and moves into it.
//!
//! Another run of the server may be changing the folders that it can write. So no link is followed
//! here, and each mount is made between descriptors, which cannot be swapped.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, fchdir, pivot_root, symlinkat, unlinkat};

use super::OrFail;
use crate::os::namespaces::{MountLimits, attach_mounts, copy_mounts, limit_mounts};
use crate::sandbox::SetupError;
use crate::sandbox::plan::{Content, Mount, Plan};

/// Any folder that exists would do: the sources are taken before it is covered.
const STAGE: &str = "/dev";
pub const READ_ONLY: MountLimits = MountLimits { read_only: true, no_devices: true };
const NONE: Option<&str> = None;

pub fn build(plan: &Plan) -> Result<(), SetupError> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)
        .or_fail("make the mounts private")?;
    let step = |it: &Mount| format!("mount {}", it.path.display());
    let sources: Vec<_> =
        plan.mounts.iter().map(|it| take_source(it).or_fail(step(it))).collect::<Result<_, _>>()?;
    let stage = open(STAGE)
        .and_then(|stage| mount_new("tmpfs", &stage, "mode=755"))
        .and_then(|()| open(STAGE));
    let mut root = stage.or_fail("mount an empty root")?;
    // They are made read-only last, since the mounts inside them need places.
    let mut frames = vec![root.try_clone()?];
    for (it, source) in plan.mounts.iter().zip(sources) {
        add(it, source, &root, &mut frames).or_fail(step(it))?;
        if it.path == Path::new("/") {
            root = open(STAGE).or_fail(step(it))?;
        }
    }
    for frame in frames {
        limit_mounts(frame, READ_ONLY, false).or_fail("make the root read-only")?;
    }
    fchdir(&root)
        .and_then(|()| pivot_root(".", "."))
        .and_then(|()| umount2(".", MntFlags::MNT_DETACH))
        .or_fail("leave the machine's file system")?;
    std::env::set_current_dir("/").or_fail("enter the new root")
}

/// A handle on what is at `path`, or on the link itself if it is one.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    open_from(AT_FDCWD, path.as_ref())
}

/// Mounts a new file system of this kind on `place`.
pub fn mount_new(kind: &str, place: &File, options: &str) -> io::Result<()> {
    let flags = match kind {
        // Root could otherwise change the kernel's settings, which need no capability.
        "proc" => MsFlags::MS_RDONLY | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC,
        "devpts" => MsFlags::MS_NOEXEC,
        _ => MsFlags::MS_NODEV,
    };
    let place = PathBuf::from(format!("/proc/self/fd/{}", place.as_raw_fd()));
    Ok(mount(Some(kind), &place, Some(kind), flags | MsFlags::MS_NOSUID, Some(options))?)
}

fn take_source(it: &Mount) -> io::Result<Option<File>> {
    let Content::Host { source, is_writable } = &it.content else { return Ok(None) };
    let source = open(source)?;
    let kind = source.metadata()?.file_type();
    if kind.is_symlink() {
        return Err(Errno::ELOOP.into());
    }
    // A read-only mount guards a device's owner and mode, but does not stop writes to the device.
    // So only `write` grants one.
    let is_device = kind.is_char_device();
    let limits = MountLimits {
        read_only: !is_writable || is_device,
        no_devices: !(*is_writable && is_device),
    };
    let tree = copy_mounts(source)?;
    limit_mounts(&tree, limits, true)?;
    Ok(Some(tree.into()))
}

fn add(it: &Mount, source: Option<File>, root: &File, frames: &mut Vec<File>) -> io::Result<()> {
    let path = it.path.strip_prefix("/").unwrap_or(&it.path);
    let new = |kind, options| mount_new(kind, &make_folder(root, path)?, options);
    match (&it.content, source) {
        (_, Some(tree)) if tree.metadata()?.is_dir() => {
            attach_mounts(tree, make_folder(root, path)?)
        }
        (_, Some(tree)) => attach_mounts(tree, make_file(root, path)?),
        (Content::Host { .. }, None) => Err(io::ErrorKind::NotFound.into()),
        (Content::Scratch, _) => new("tmpfs", "mode=1777,size=1g"),
        (Content::Processes, _) => new("proc", ""),
        (Content::Terminals, _) => new("devpts", "newinstance,ptmxmode=0666,mode=620,max=64"),
        (Content::Frame, _) => {
            new("tmpfs", "mode=755")?;
            frames.push(open_from(root, path)?);
            Ok(())
        }
        // Only the working folder is made like this, and the server can start without it.
        (Content::Folder, _) => make_folder(root, path).map(drop).or(Ok(())),
        (Content::Link(target), _) => make_link(root, path, target),
        (Content::Text(text), _) => {
            let draft = Path::new(STAGE).join("dev/draft");
            fs::write(&draft, text)?;
            let tree = copy_mounts(open(&draft)?)?;
            limit_mounts(&tree, READ_ONLY, false)?;
            attach_mounts(tree, make_file(root, path)?)?;
            fs::remove_file(draft)
        }
    }
}

fn open_from(folder: impl AsFd, path: &Path) -> io::Result<File> {
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    Ok(openat2(folder, path, how)?.into())
}

fn make_folder(root: &File, path: &Path) -> io::Result<File> {
    path.iter().try_fold(root.try_clone()?, |folder, name| {
        let found = match open_from(&folder, name.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                or_existing(mkdirat(&folder, name, Mode::from_bits_truncate(0o755)))?;
                open_from(&folder, name.as_ref())
            }
            found => found,
        }?;
        if found.metadata()?.is_dir() {
            return Ok(found);
        }
        Err(io::Error::other("a link or a file in the server's private home is in the way"))
    })
}

/// In the private home the file outlasts its mount. It has no permissions, so that once its grant is
/// gone it does not pass for an empty file. Removing it would undo the mount of a run that is open.
fn make_file(root: &File, path: &Path) -> io::Result<File> {
    let (folder, name) = make_parent(root, path)?;
    open_from(&folder, name).or_else(|_| {
        let flags = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        or_existing(openat(&folder, name, flags, Mode::empty()).map(drop::<OwnedFd>))?;
        open_from(&folder, name)
    })
}

/// The private home may hold the link from an earlier run, when it led elsewhere.
fn make_link(root: &File, path: &Path, target: &Path) -> io::Result<()> {
    let (folder, name) = make_parent(root, path)?;
    if readlinkat(&folder, name).is_ok_and(|found| found == target.as_os_str()) {
        return Ok(());
    }
    let _ = unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir)
        .or_else(|_| unlinkat(&folder, name, UnlinkatFlags::RemoveDir));
    or_existing(symlinkat(target, &folder, name))
}

fn make_parent<'a>(root: &File, path: &'a Path) -> io::Result<(File, &'a Path)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
    Ok((make_folder(root, parent)?, name.as_ref()))
}

/// Another run of the server may make the same place at the same time.
fn or_existing(made: nix::Result<()>) -> io::Result<()> {
    match made {
        Err(Errno::EEXIST) => Ok(()),
        made => Ok(made?),
    }
}
