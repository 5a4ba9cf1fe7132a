//! What a replay's verdict means, and who can act on it.

use wavetrap_finding::{Kind, Outcome, Owner, is_library_kernel};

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
        Verdict::Violation(sighting) => match sighting.violation.kind {
            Kind::Trap => {
                "The kernel stopped itself, most often over a bad input. It is no sign of faulty hardware."
            }
            Kind::Hang => {
                "The kernel cannot finish on these inputs. It is no sign of a stuck GPU or driver."
            }
            Kind::IllegalInstruction => {
                "The kernel runs into bytes that its target cannot execute. That points to the build or to a bad jump."
            }
            _ => {
                "The recorded calls alone lead to this. It is no sign of faulty hardware or a faulty driver."
            }
        },
        Verdict::Divergence(_) => {
            "A result differs from the recorded one. That does not say which of the two is right."
        }
        Verdict::Inconclusive => "The recording neither shows a fault nor rules one out.",
        Verdict::Pass => {
            "The recorded calls run clean on the CPU. That says nothing of other inputs, races, the driver or the hardware."
        }
    }
}

/// A library's failed assertion is how it rejects its caller's input, so that stays the application's.
pub(super) fn owner(verdict: Verdict) -> Option<Owner> {
    let Verdict::Violation(sighting) = verdict else {
        return None;
    };
    let kind = sighting.violation.kind;
    let is_callers = kind == Kind::UseAfterFree || kind.class().outcome() == Outcome::Abort;
    Some(
        match is_library_kernel(&sighting.launch.kernel) && !is_callers {
            true => Owner::Library,
            false => Owner::Application,
        },
    )
}
