//! What is said only of a replay on a GPU.

use wavetrap_finding::{FaultClass, counted, readable_name};
use wavetrap_replay::{GpuRun, Timing};

use super::verdict::Verdict;
use crate::Options;

/// How many kernels have their time listed.
const MAX_TIMED: usize = 32;

pub(super) fn notes(gpu: &GpuRun) -> Vec<String> {
    let mut notes = vec![format!(
        "The replay ran on GPU {}, a {}.",
        gpu.ordinal, gpu.processor
    )];
    if gpu.moved > 0 {
        notes.push(format!(
            "The replay put {} elsewhere than recorded. Pointers in kernel arguments were \
             translated, but not those stored in device memory.",
            counted(gpu.moved, "allocation")
        ));
    }
    let time = |what: &str, timings: &[Timing]| {
        let milliseconds: f64 = timings.iter().map(|timing| timing.milliseconds).sum();
        let launches = counted(timings.iter().map(|timing| timing.launches).sum(), "launch");
        format!("Time of {what}: {milliseconds:.3} ms in {launches}.")
    };
    notes.extend((!gpu.timings.is_empty()).then(|| time("all kernels", &gpu.timings)));
    let longest = gpu.timings.chunks(1).take(MAX_TIMED);
    notes.extend(longest.map(|one| time(&readable_name(&one[0].kernel), one)));
    notes
}

/// What to do about something that was found in the archive at `path`.
pub(super) fn steps(verdict: Verdict, options: &Options, path: &str) -> Vec<String> {
    let class = verdict.class();
    let is_unsynchronized = options
        .replay
        .gpu
        .as_ref()
        .is_some_and(|gpu| !gpu.synchronizes);
    let remedies = [
        (
            is_unsynchronized && matches!(verdict, Verdict::Failure(..)),
            "Run again without --no-sync, which ties a fault to its launch.",
        ),
        (
            class == FaultClass::Hang,
            "If the kernel may only be slow, run again with a longer --watchdog.",
        ),
        (
            class == FaultClass::ReplayOom,
            "Free memory on that GPU, or choose another with --device gpu:N.",
        ),
        (
            true,
            "Replay on the CPU: it names the instruction if the program is at fault, and passes if \
             this GPU or its driver is.",
        ),
        (true, &format!("wavetrap replay {path}")),
        (
            options.repeats == 0,
            "To tell a steady fault from a flaky one, add --repeat 5.",
        ),
    ];
    let apt = remedies.into_iter().filter(|(applies, _)| *applies);
    apt.map(|(_, step)| step.to_owned()).collect()
}
