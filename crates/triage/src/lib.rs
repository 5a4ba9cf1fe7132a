//! Evidence in, one finding out.
//!
//! `input` sorts what the user gave by kind. Each kind of evidence has a module that turns it into a
//! [`Finding`], and [`triage`] joins those. Recordings are the one kind that is read so far.

mod error;
mod input;
mod recording;

use std::path::{Path, PathBuf};

use wavetrap_finding::Finding;
use wavetrap_hrr::IdTable;
use wavetrap_replay::Progress;

pub use error::Error;
use input::Inputs;

/// How to treat recordings.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How to replay each process.
    pub replay: wavetrap_replay::Options,
    /// The numbering of the recorded calls, in place of the detected one.
    pub id_table: Option<IdTable>,
    /// The one process to replay, in place of a search for the one that failed.
    pub pid: Option<u64>,
}

/// Is told how far the replay of the process at a path has come.
pub type Watcher<'a> = dyn FnMut(&Path, &Progress) + 'a;

/// Finds what went wrong in one job, from its recordings, its logs and folders of these.
pub fn triage(
    paths: &[PathBuf],
    options: &Options,
    watcher: &mut Watcher,
) -> Result<Finding, Error> {
    let Inputs { archives, logs } = Inputs::sort(paths)?;
    if archives.is_empty() {
        return Err(Error::NoRecording(
            paths.first().cloned().unwrap_or_default(),
        ));
    }
    let mut finding = recording::investigate(&archives, options, watcher)?;
    finding.notes.extend(unread(&logs));
    Ok(finding)
}

/// Finds what went wrong in one archive.
pub fn replay(archive: &Path, options: &Options, watcher: &mut Watcher) -> Result<Finding, Error> {
    recording::investigate(&[archive.to_owned()], options, watcher)
}

fn unread(logs: &[PathBuf]) -> Option<String> {
    let (first, others) = logs.split_first()?;
    let subject = match others.len() as u64 {
        0 => format!("{} was", first.display()),
        more => format!(
            "{} and {} were",
            first.display(),
            wavetrap_finding::counted(more, "other file")
        ),
    };
    Some(format!(
        "{subject} not read: wavetrap does not read logs yet, so this finding rests on \
         the recording alone."
    ))
}
