//! The exit statuses that every command shares.

/// How a command ended. A command that returns an error ends as [`Status::Failed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing wrong was found.
    Clean = 0,
    /// Something was found.
    Found = 1,
    /// The job could not be done: bad usage, unreadable input or no verdict.
    Failed = 2,
}
