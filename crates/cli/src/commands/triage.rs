//! `wavetrap triage`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavetrap_triage::Case;

use crate::replaying::Replaying;
use crate::status::Status;

/// Enough to show a failed assertion, and few enough to keep the finding on the screen.
const OUTPUT_LINES: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// The logs and recordings of one job, folders of these, or - for stdin; told apart by content
    #[arg(value_name = "INPUT", required_unless_present_any = ["log", "archive", "sweep_tsv"])]
    inputs: Vec<PathBuf>,
    /// One more input, named as AMD's triage script names a log; repeatable
    #[arg(long, value_name = "PATH")]
    log: Vec<PathBuf>,
    /// One more input, named as that script names a recording; repeatable
    #[arg(long, value_name = "DIR")]
    archive: Vec<PathBuf>,
    /// Say whether the replays in this table agree; its columns are run, gpu, outcome and fault_addr
    #[arg(long, value_name = "PATH")]
    sweep_tsv: Option<PathBuf>,
    #[command(flatten)]
    replaying: Replaying,
}

pub fn run(arguments: Arguments) -> Result<Status> {
    let case = Case {
        paths: [arguments.inputs, arguments.log, arguments.archive].concat(),
        sweep: arguments.sweep_tsv,
    };
    let inputs = Vec::from_iter(case.paths.iter().chain(&case.sweep).cloned());
    arguments
        .replaying
        .report(&inputs, OUTPUT_LINES, |options, watcher| {
            wavetrap_triage::triage(&case, options, watcher)
        })
}
