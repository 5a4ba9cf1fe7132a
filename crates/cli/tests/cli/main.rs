//! Runs the `wavetrap` binary as a user would.

mod support;
mod usage;
