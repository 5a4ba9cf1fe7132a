//! Launches on a GPU, which does not say what a kernel read or wrote.
//!
//! A kernel is taken to have read all that it can reach, and to have perhaps written any of it, with
//! inexact arithmetic. That can only turn a violation or a mismatch into a lead.

use std::ops::Range;

use indexmap::IndexSet;
use wavetrap_finding::{FaultClass, Outcome as Ending};

use super::Machine;
use super::kernels::{Reason, launch_of};
use super::modules::{bytes_of, variables};
use crate::device::{Outcome, PROGRAM_ADDRESSES, Status};
use crate::knowledge::Taint;
use crate::work::{Dispatch, Job, KernelWork};
use crate::{Doubt, Stop, StopReason};

impl Machine<'_, '_> {
    /// On a GPU, the buffers that a kernel's arguments lead to and its module's variables.
    pub(super) fn reach(&mut self, work: &KernelWork, dispatch: &Dispatch) -> Vec<Range<u64>> {
        let Some(gpu) = &self.inputs.options.gpu else {
            return Vec::new();
        };
        let mut reach = IndexSet::<_>::from_iter(self.buffers_of(work));
        // Reading a table would wait for the launches before this one.
        let mut searched = if gpu.synchronizes { 0 } else { reach.len() };
        while let Some(buffer) = reach.get_index(searched).cloned() {
            reach.extend(self.buffers_named_in(&buffer));
            searched += 1;
        }
        reach.extend(variables(dispatch.kernel.module()).map(bytes_of));
        reach.into_iter().collect()
    }

    pub(super) fn conclude_unwatched(
        &mut self,
        job: &Job,
        mut outcome: Outcome,
        reach: Vec<Range<u64>>,
    ) {
        let guess = launch_of(job).1.guess;
        outcome.read = reach;
        let input = self.knowledge.of(&outcome.read);
        self.has_doubtful_launch |= input.unknown.is_some() || input.guesses | guess != 0;
        let doubt_of_hang =
            (outcome.status == Status::Blocked).then(|| self.doubt_of_slowness(job, &outcome));
        self.conclude(job, &outcome, doubt_of_hang.flatten().as_ref());
        for buffer in &outcome.read {
            self.knowledge.add(
                buffer,
                Taint {
                    fresh: false,
                    rounding: input.rounding || outcome.inexact.rounding,
                    order: input.order || outcome.inexact.order,
                    ..input
                },
            );
        }
        // With too large a grid it may have written any buffer, and the GPU need not have noticed.
        if guess != 0 {
            self.knowledge.add(
                &PROGRAM_ADDRESSES,
                Taint {
                    guesses: guess,
                    ..Taint::NONE
                },
            );
        }
        if (outcome.status != Status::Finished || self.synchronizes())
            && let Err(problem) = self.device.synchronize()
        {
            self.journal.problem(job.call, None, problem);
        }
    }

    /// Ends a pass on a GPU, where launches may still be running.
    pub(super) fn settle_gpu(&mut self) {
        if let (Err(problem), Some(last)) = (self.device.synchronize(), self.last_launches.back()) {
            self.journal.problem(last.call, None, problem);
        }
        self.journal.report.gpu = self.device.account();
        if !self.synchronizes()
            && let Some(Stop {
                reason: StopReason::GpuLost(Some(failure)),
                ..
            }) = &mut self.journal.report.stop
            && (matches!(failure.class.outcome(), Ending::Maf | Ending::Hang)
                || failure.class == FaultClass::DeviceAssert)
        {
            let doubt = match failure.address {
                Some(page) if self.device.has_moved(page) => {
                    ", at the recorded address of memory that was moved"
                }
                _ if self.has_doubtful_launch => {
                    ", and a launch rested on something that the recording does not show"
                }
                _ => return,
            };
            failure.class = FaultClass::Inconclusive;
            failure.detail += doubt;
        }
    }

    fn synchronizes(&self) -> bool {
        self.inputs
            .options
            .gpu
            .as_ref()
            .is_some_and(|gpu| gpu.synchronizes)
    }

    /// Why a kernel that outlasted the watchdog may have ended in the recorded run.
    fn doubt_of_slowness(&self, job: &Job, outcome: &Outcome) -> Option<Reason> {
        if let Some(origin) = self.outsider(&outcome.read) {
            return Some((origin.doubt(), format!("the wait may be for {origin}")));
        }
        let survey = self.inputs.survey;
        (survey.has_streams && survey.last_wait > Some(job.call.seq)).then(|| {
            let reason = "it may wait for later work on another stream, and a replay on a GPU runs one launch at a time";
            (Doubt::UnknownMemory, reason.to_owned())
        })
    }
}

/// Splits memory that only kernels can have written into the words that they did write, and those
/// that differ only where the replay still has the zeros that it began with.
pub(super) fn tell_written(
    (part, taint): (Range<usize>, Taint),
    recorded: &[u8],
    replayed: &[u8],
) -> Vec<(Range<usize>, Taint)> {
    if !taint.fresh {
        return vec![(part, taint)];
    }
    let mut runs: Vec<(Range<usize>, Taint)> = Vec::new();
    for start in part.clone().step_by(4) {
        let word = start..part.end.min(start + 4);
        let fresh = word
            .clone()
            .all(|at| replayed[at] == 0 || replayed[at] == recorded[at]);
        match runs.last_mut() {
            Some((run, taint)) if taint.fresh == fresh => run.end = word.end,
            _ => runs.push((word, Taint { fresh, ..taint })),
        }
    }
    runs
}
