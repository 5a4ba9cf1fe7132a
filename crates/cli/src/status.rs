//! The exit statuses that every command shares.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use wavetrap_finding::Finding;

/// How a command ended. A command that returns an error ends as [`Status::Failed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing wrong was found.
    Clean,
    /// Something was found.
    Found,
    /// The job could not be done: bad usage, unreadable input or no verdict.
    Failed,
    /// The status of the program that the command ran.
    PassedOn(u8),
}

impl Status {
    pub fn of(finding: &Finding) -> Self {
        match finding.fault_class.exit_status() {
            0 => Self::Clean,
            1 => Self::Found,
            _ => Self::Failed,
        }
    }

    /// As a shell gives it: 128 and the signal's number for a program that was killed.
    pub fn passed_on(status: ExitStatus) -> Self {
        Self::PassedOn(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8)
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Clean => 0,
            Status::Found => 1,
            Status::Failed => 2,
            Status::PassedOn(code) => code,
        })
    }
}
