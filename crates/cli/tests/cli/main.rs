//! Runs the `wavetrap` binary as a user would.

mod disasm;
mod support;
mod usage;
