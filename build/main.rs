//! Links release builds for Linux so that they take less memory, as far as the linker can.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rerun-if-env-changed=GATEWAY_PLAIN_LINK");
    let is = |name, value| env::var(name).is_ok_and(|own| own == value);
    if env::var_os("GATEWAY_PLAIN_LINK").is_some()
        || !is("CARGO_CFG_TARGET_OS", "linux")
        || !is("PROFILE", "release")
        || !is("HOST", &env::var("TARGET").unwrap_or_default())
    {
        return;
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("build/layout.ld");
    // The loader reads every relocation, and packed ones are a fiftieth of the size.
    for argument in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".to_owned()] {
        if works(&argument) == Some(true) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Whether a program that is linked with `argument` runs. Gold and mold cannot add to their layout,
/// and glibc reads packed relocations only from 2.36 on.
fn works(argument: &str) -> Option<bool> {
    let folder = PathBuf::from(env::var_os("OUT_DIR")?);
    let source = folder.join("probe.rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(source).arg("--out-dir").arg(&folder).arg("--target").arg(env::var_os("TARGET")?);
    rustc.args(flags.split_terminator('\x1f')).arg(format!("-Clink-arg={argument}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let runs = |mut command: Command| command.output().is_ok_and(|output| output.status.success());
    Some(runs(rustc) && runs(Command::new(folder.join("probe"))))
}
