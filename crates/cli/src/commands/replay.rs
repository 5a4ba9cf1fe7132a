//! `wavetrap replay`

use std::path::PathBuf;
use std::slice;

use anyhow::Result;
use clap::Args;

use crate::replaying::Replaying;
use crate::status::Status;

#[derive(Args)]
pub struct Arguments {
    /// A folder with events.bin, or a root of pid-N folders
    archive: PathBuf,
    #[command(flatten)]
    replaying: Replaying,
}

pub fn run(Arguments { archive, replaying }: Arguments) -> Result<Status> {
    replaying.report(slice::from_ref(&archive), usize::MAX, |options, watcher| {
        wavetrap_triage::replay(&archive, options, watcher)
    })
}
