//! Finds the process to report on.
//!
//! A fault kills one process, and its peers then wait, time out or finish. So the one that matters
//! has often recorded the least, and size is no guide. Those that crashed are replayed first. The rest
//! follow, because a program that exits on the error leaves a complete recording.

use std::path::PathBuf;

use wavetrap_finding::{FaultClass, counted};
use wavetrap_hrr::{Archive, Integrity, Process};

use super::Replayed;
use super::verdict::{Verdict, Weight};
use crate::{Error, Options, Watcher};

/// How many other processes a note names.
const MAX_NAMED: usize = 4;

/// The process whose replay says the most, and what became of the others.
pub(super) struct Search {
    pub chosen: Replayed,
    pub others: Vec<Summary>,
    /// Those that were left when a fault was found.
    pub unplayed: Vec<Candidate>,
    pub unreadable: Vec<Error>,
}

pub(super) struct Candidate {
    pub process: Process,
    pub integrity: Integrity,
}

/// All that is kept of a replay that was not chosen.
pub(super) struct Summary {
    pub path: PathBuf,
    pub run_failed: bool,
    class: FaultClass,
    weight: Weight,
}

impl Search {
    pub fn run(
        archives: &[PathBuf],
        options: &Options,
        watcher: &mut Watcher,
    ) -> Result<Self, Error> {
        let mut unreadable = Vec::new();
        let mut queue = candidates(archives, options, &mut unreadable)?.into_iter();
        let mut summaries: Vec<Summary> = Vec::new();
        let mut best: Option<(usize, Replayed)> = None;
        for candidate in queue.by_ref() {
            let replayed = match candidate.replay(options, watcher) {
                Ok(replayed) => replayed,
                Err(error) => {
                    unreadable.push(error);
                    continue;
                }
            };
            let summary = Summary::of(&replayed);
            let weight = summary.weight;
            if best
                .as_ref()
                .is_none_or(|(index, _)| weight > summaries[*index].weight)
            {
                best = Some((summaries.len(), replayed));
            }
            summaries.push(summary);
            if weight == Weight::Fatal {
                break;
            }
        }
        let Some((index, chosen)) = best else {
            return Err(unreadable.swap_remove(0));
        };
        summaries.remove(index);
        Ok(Self {
            chosen,
            others: summaries,
            unplayed: queue.collect(),
            unreadable,
        })
    }

    /// Which process was chosen and why, when there was a choice.
    pub fn explain(&self) -> Vec<String> {
        let total = 1 + self.others.len() + self.unplayed.len() + self.unreadable.len();
        if total == 1 {
            return Vec::new();
        }
        let chosen = Summary::of(&self.chosen);
        let why = match (chosen.weight, chosen.run_failed) {
            (Weight::Fatal, true) => "its run failed, and its replay shows a fault",
            (Weight::Fatal, false) => "its replay shows a fault",
            (Weight::Survivable, _) => "no replay shows a fault, and this one shows a lesser error",
            (Weight::Inconclusive, _) => {
                "no replay shows a fault, and this one could not be settled"
            }
            (Weight::Unexplained, _) => "no replay shows a fault, and this run failed",
            (Weight::Clean | Weight::Idle, _) => "no replay shows more than this one",
        };
        let mut notes = vec![format!(
            "Of {total} processes, this finding is for {}: {why}.",
            chosen.path.display()
        )];
        notes.extend(listing("Also replayed", &self.others, Summary::describe));
        notes.extend(listing("Not replayed", &self.unplayed, Candidate::describe));
        notes
    }
}

fn listing<T>(title: &str, items: &[T], describe: fn(&T) -> String) -> Option<String> {
    let mut named = Vec::from_iter(items.iter().take(MAX_NAMED).map(describe));
    if items.len() > MAX_NAMED {
        named.push(format!(
            "and {}",
            counted((items.len() - MAX_NAMED) as u64, "other")
        ));
    }
    (!named.is_empty()).then(|| format!("{title}: {}.", named.join(", ")))
}

/// The readable processes in the order to try them. Without any, `unreadable` says why.
fn candidates(
    archives: &[PathBuf],
    options: &Options,
    unreadable: &mut Vec<Error>,
) -> Result<Vec<Candidate>, Error> {
    let mut processes = Vec::new();
    for path in archives {
        match Archive::open_with(path, options.id_table) {
            Ok(archive) => {
                processes.extend(archive.processes);
                unreadable.extend(archive.unreadable.into_iter().map(Error::from));
            }
            Err(error) => unreadable.push(error.into()),
        }
    }
    if let Some(pid) = options.pid.filter(|_| !processes.is_empty()) {
        processes = with_pid(processes, pid)?;
        unreadable.clear();
    }
    let mut candidates = Vec::new();
    for process in processes {
        match process.integrity() {
            Ok(integrity) => candidates.push(Candidate { process, integrity }),
            Err(error) => unreadable.push(error.into()),
        }
    }
    candidates.sort_by_key(|candidate| candidate.integrity.is_complete());
    Ok(candidates)
}

fn with_pid(processes: Vec<Process>, pid: u64) -> Result<Vec<Process>, Error> {
    let (wanted, rest): (Vec<_>, Vec<_>) = processes
        .into_iter()
        .partition(|process| process.pid() == Some(pid));
    if wanted.is_empty() {
        let folders = Vec::from_iter(
            rest.iter()
                .map(|process| process.path().display().to_string()),
        );
        return Err(Error::NoSuchProcess {
            pid,
            recorded: folders.join(", "),
        });
    }
    Ok(wanted)
}

impl Candidate {
    fn replay(self, options: &Options, watcher: &mut Watcher) -> Result<Replayed, Error> {
        let Self { process, integrity } = self;
        let report = wavetrap_replay::replay(&process, &options.replay, &mut |progress| {
            watcher(process.path(), progress)
        })?;
        Ok(Replayed {
            process,
            integrity,
            report,
        })
    }

    fn describe(&self) -> String {
        let ending = if self.integrity.is_complete() {
            "exited"
        } else {
            "crashed"
        };
        format!("{} ({ending})", self.process.path().display())
    }
}

impl Summary {
    fn of(replayed: &Replayed) -> Self {
        let verdict = Verdict::of(replayed);
        Self {
            path: replayed.process.path().to_owned(),
            run_failed: replayed.run_failed(),
            class: verdict.class(),
            weight: verdict.weight(replayed),
        }
    }

    fn describe(&self) -> String {
        let ending = if self.run_failed { "failed" } else { "exited" };
        format!(
            "{} ({ending}; {})",
            self.path.display(),
            self.class.headline()
        )
    }
}
