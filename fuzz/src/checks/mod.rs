//! One module for each fuzz target. Its `check` panics when an input breaks a rule.

pub mod config;
pub mod frames;
pub mod screen;
