//! `wavetrap triage`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::replaying::Replaying;
use crate::status::Status;

/// Enough to show a failed assertion, and few enough to keep the finding on the screen.
const OUTPUT_LINES: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// The recordings of one job, or folders that hold them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    replaying: Replaying,
}

pub fn run(Arguments { inputs, replaying }: Arguments) -> Result<Status> {
    replaying.report(&inputs, OUTPUT_LINES, |options, watcher| {
        wavetrap_triage::triage(&inputs, options, watcher)
    })
}
