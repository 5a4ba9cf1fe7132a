//! Why there is no finding at all.

use std::io;
use std::path::PathBuf;

/// A failure that leaves nothing to report. What leaves something is a note of the finding.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An input does not exist or cannot be listed.
    #[error("{0}: {1}")]
    Input(PathBuf, io::Error),
    /// No input is an archive. This is the first of them.
    #[error(
        "{0}: not an HRR recording (a folder with events.bin, or with pid-N folders), \
         and logs cannot be triaged yet"
    )]
    NoRecording(PathBuf),
    /// The process that was asked for is not in the archives.
    #[error("no process {pid} was recorded; the recorded ones are {recorded}")]
    NoSuchProcess {
        /// What was asked for.
        pid: u64,
        /// The folders that there are.
        recorded: String,
    },
    /// No process could be read.
    #[error(transparent)]
    Archive(#[from] wavetrap_hrr::Error),
    /// No process could be replayed.
    #[error(transparent)]
    Replay(#[from] wavetrap_replay::Error),
}
