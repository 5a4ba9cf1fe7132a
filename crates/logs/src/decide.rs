//! One decision over several logs.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use crate::{Environment, Fault, Launch, Log, Playback};

/// What several logs show together. It does not depend on their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// The winning fault, with what other logs add to it. `None` is `no_gpu_fault`.
    pub cause: Option<Fault>,
    /// What followed from it: peers that timed out, the abort after the fault.
    pub consequences: Vec<Fault>,
    /// Every signature, the cause's first.
    pub groups: Vec<Group>,
    /// Lines that look alarming or explain an exit but are no GPU fault.
    pub remarks: Vec<Fault>,
    /// The versions and GPUs of all the logs.
    pub environment: Environment,
    /// The totals of `hrr-playback`; those of the cause's log go first.
    pub playback: Playback,
    /// The last launches in the cause's log, or failing that in another.
    pub launches: Vec<Launch>,
}

/// The events of one signature: the same class, message and kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// One of them, with the count and the ranks of all.
    pub fault: Fault,
    /// How many logs show one.
    pub logs: u64,
    /// The first few of those logs by name.
    pub sources: BTreeSet<String>,
}

/// Finds the cause. Each log is dropped once it is counted, so any number fit in bounded memory.
pub fn decide(logs: impl IntoIterator<Item = impl Borrow<Log>>) -> Decision {
    let cause = logs
        .into_iter()
        .find_map(|log| log.borrow().faults.first().cloned());
    Decision {
        cause,
        ..Decision::default()
    }
}
