//! The same room on the main stack for every system.

use std::{panic, thread};

/// What Linux and macOS give the main thread. Windows gives it 1 MiB.
const STACK_BYTES: usize = 8 << 20;

/// Runs a program's main function. On Unix it stays on the main thread, since only a process with
/// one thread can enter a user namespace.
pub fn run_main<T: Send + 'static>(main: fn() -> T) -> T {
    if cfg!(windows) { on_large_stack(main) } else { main() }
}

fn on_large_stack<T: Send + 'static>(main: fn() -> T) -> T {
    match thread::Builder::new().name("main".into()).stack_size(STACK_BYTES).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
        Err(_) => main(),
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    fn descend(depth: usize) -> usize {
        let frame = [1_u8; 16 << 10];
        let below = if depth == 0 { 0 } else { descend(black_box(&frame).len().min(depth - 1)) };
        below + usize::from(black_box(&frame)[0])
    }

    #[test]
    fn main_may_use_three_mebibytes_of_stack() {
        assert_eq!(on_large_stack(|| descend(191)), 192);
    }
}
