//! Replays the HIP calls of a recording.
//!
//! The entry point takes one opened process of an archive:
//! `replay(&archive, &Options, &mut dyn FnMut(&Progress)) -> Result<Report, Error>`.

mod options;
mod report;

pub use options::{Checks, Options, Progress, Replacement, Tolerance};
pub use report::*;
