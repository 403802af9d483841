//! The `gateway` binary.

// Not in the library, which must leave the choice of allocator to the program that uses it.
#[path = "os/allocator.rs"]
mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::BySize = allocator::BySize;

fn main() -> std::process::ExitCode {
    gateway::main()
}
