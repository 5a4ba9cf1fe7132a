//! From archives to a finding.
//!
//! `search` replays processes until one shows a fault, `verdict` weighs each replay by the rules of
//! evidence, and `facts`, `notes` and `steps` write up the one that was chosen.

mod errors;
mod facts;
mod notes;
mod search;
mod steps;
mod verdict;

use std::path::PathBuf;

use wavetrap_finding::Finding;
use wavetrap_hrr::{Integrity, Process};
use wavetrap_replay::{ArchitectureSource, ErrorTrace, GapKind, Report};

use crate::{Error, Options, Watcher};
use search::Search;
use verdict::Verdict;

/// One recorded process, and what its replay found.
struct Replayed {
    process: Process,
    integrity: Integrity,
    report: Report,
}

impl Replayed {
    /// The first error of the recorded run that only a GPU's fault gives.
    fn gpu_error(&self) -> Option<&ErrorTrace> {
        self.report
            .error_traces
            .iter()
            .find(|trace| errors::is_gpu_fault(trace.code))
    }

    /// Whether the recorded run died or met a GPU fault, whatever the replay found.
    fn run_failed(&self) -> bool {
        !self.integrity.is_complete() || self.gpu_error().is_some()
    }

    /// Whether recorded work went unexecuted, so that a fault may lie in it.
    fn left_work_out(&self) -> bool {
        let report = &self.report;
        let is_spliced = |kind| kind == GapKind::MissingEvents && self.integrity.splice.is_some();
        report.launches_filtered > 0
            || !report.unsupported.is_empty()
            || report
                .gaps
                .iter()
                .any(|gap| gap.kind.loses_work() && !is_spliced(gap.kind))
    }

    /// The processor, when the user chose it.
    fn forced_architecture(&self) -> Option<&str> {
        let architecture = self.report.architecture.as_ref()?;
        (architecture.source == ArchitectureSource::Option).then_some(&architecture.name)
    }

    fn source(&self) -> String {
        self.process.path().display().to_string()
    }
}

/// The finding for archives that are processes of one job.
pub(crate) fn investigate(
    archives: &[PathBuf],
    options: &Options,
    watcher: &mut Watcher,
) -> Result<Finding, Error> {
    let search = Search::run(archives, options, watcher)?;
    let chosen = &search.chosen;
    let verdict = match Verdict::of(chosen) {
        Verdict::Pass if !search.unreadable.is_empty() => Verdict::Inconclusive,
        verdict => verdict,
    };
    let mut finding = facts::gather(chosen, verdict);
    finding.scene.launches = chosen.report.last_launches.clone();
    if let Verdict::Violation(sighting) = verdict {
        finding.scene = sighting.scene(&chosen.process, &options.replay);
    }
    finding.notes = notes::write(&search, verdict, options);
    finding.next_steps = steps::suggest(&search, verdict, options);
    finding.sources.extend(
        search
            .others
            .iter()
            .map(|other| other.path.display().to_string()),
    );
    Ok(finding)
}
