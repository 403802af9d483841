//! What stands for `ps`, `kill` and `script` on Windows.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle, RawHandle};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use super::process::{Capture, Finished, wait_for_exit};

pub const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn OpenProcess(access: u32, inherits: i32, pid: u32) -> HandleOrNull;
    fn WaitForSingleObject(handle: RawHandle, milliseconds: u32) -> u32;
    fn GenerateConsoleCtrlEvent(event: u32, group: u32) -> i32;
    fn CreateNamedPipeW(
        name: *const u16,
        open_mode: u32,
        pipe_mode: u32,
        instances: u32,
        output_size: u32,
        input_size: u32,
        timeout: u32,
        security: *const c_void,
    ) -> HandleOrInvalid;
}

pub fn is_running(pid: u32) -> bool {
    const SYNCHRONIZE: u32 = 0x0010_0000;
    const WAIT_TIMEOUT: u32 = 258;
    // SAFETY: it takes only numbers.
    let opened = unsafe { OpenProcess(SYNCHRONIZE, 0, pid) };
    let Ok(process) = OwnedHandle::try_from(opened) else { return false };
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT }
}

/// Sends Ctrl-Break, which stands for `TERM`, to the process group that `pid` leads.
pub fn signal(pid: u32, name: &str) {
    const CTRL_BREAK_EVENT: u32 = 1;
    assert_eq!(name, "TERM", "Windows has no such signal");
    // Windows sends an event for a group that does not exist to the whole console.
    assert!(is_running(pid), "process {pid} has ended");
    // SAFETY: it takes only numbers.
    let status = unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, pid) };
    assert_ne!(status, 0, "cannot send Ctrl-Break: {}", io::Error::last_os_error());
}

/// Runs `command` on the kind of terminal that Git Bash has. Unlike a console, it passes the bytes
/// on as they were written.
#[track_caller]
pub fn run_in_terminal(mut command: Command, typed: &str) -> Finished {
    let ((mut keyboard, input), (screen, output)) = (terminal_pipe(), terminal_pipe());
    keyboard.write_all(typed.as_bytes()).unwrap();
    command.stdin(input).stderr(output.try_clone().unwrap()).stdout(output);
    let mut child = command.spawn().unwrap();
    // It holds copies of the program's ends, which would keep the screen open.
    drop(command);
    let mut shown = Capture::of(screen);
    let Some(status) = wait_for_exit(&mut child) else {
        let _ = (child.kill(), child.wait());
        panic!("the program did not end\n{}", shown.text());
    };
    Finished { code: status.code(), stdout: shown.finish(), stderr: String::new() }
}

/// Our end and the program's. It is the pipe's name that makes it a terminal.
fn terminal_pipe() -> (File, File) {
    const PIPE_ACCESS_DUPLEX: u32 = 3;
    const PIPE_REJECT_REMOTE_CLIENTS: u32 = 8;
    static MADE: AtomicU32 = AtomicU32::new(0);
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    let name = format!(r"\\.\pipe\msys-{:016x}-pty{number}-test", std::process::id());
    let wide: Vec<u16> = name.encode_utf16().chain([0]).collect();
    let (access, mode, size) = (PIPE_ACCESS_DUPLEX, PIPE_REJECT_REMOTE_CLIENTS, 65536);
    // SAFETY: the name ends in a zero and outlives the call, and null asks for default security.
    let ours = unsafe {
        CreateNamedPipeW(wide.as_ptr(), access, mode, 1, size, size, 0, std::ptr::null())
    };
    let ours = File::from(OwnedHandle::try_from(ours).unwrap());
    (ours, File::options().read(true).write(true).open(name).unwrap())
}
