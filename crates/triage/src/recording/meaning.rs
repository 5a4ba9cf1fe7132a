//! What a replay's verdict means, and who can act on it.

use wavetrap_finding::Owner;

use super::verdict::Verdict;

pub(super) fn of(verdict: Verdict, is_on_gpu: bool) -> &'static str {
    match verdict {
        Verdict::Violation(_) if is_on_gpu => {
            "The GPU did not get through this launch. That does not say whether the kernel, the driver or the hardware is at fault."
        }
        Verdict::Pass if is_on_gpu => {
            "The recorded calls run clean on this GPU. A GPU does not notice an overrun that stays in mapped memory."
        }
        Verdict::Failure(..) => {
            "The replay did not get to its end, and no one launch can be blamed for that."
        }
        Verdict::Violation(sighting) => sighting.violation.meaning(),
        Verdict::Divergence(_) => {
            "A result differs from the recorded one. That does not say which of the two is right."
        }
        Verdict::Inconclusive => "The recording neither shows a fault nor rules one out.",
        Verdict::Pass => {
            "The recorded calls run clean on the CPU. That says nothing of other inputs, races, the driver or the hardware."
        }
    }
}

pub(super) fn owner(verdict: Verdict) -> Option<Owner> {
    match verdict {
        Verdict::Violation(sighting) => Some(sighting.violation.owner()),
        _ => None,
    }
}
