//! The messages that wavetrap knows. A new one is a row in a table here and a line in `cases.txt`.
//!
//! A row is its name, the needles of which a line must hold one, its class, its [`Part`] in an
//! event, its explanation and its pattern. Named groups of the pattern fill in the details
//! (`sighting.rs`); the groups `reason`, `status`, `error` and `code` also select a row of
//! [`codes`], whose class replaces the message's unless it is of a later tier.
//!
//! A line is one message: the first row that matches, in the order of [`all`].

use wavetrap_finding::FaultClass;

use crate::Explanation;
use crate::pattern::Pattern;
use crate::read::Hit;
use crate::sighting::Sighting;

macro_rules! messages {
    ($($name:literal $needles:tt $class:ident $part:ident $explanation:ident
        $pattern:literal $(unless $unless:literal)? $(until $until:literal)? $(then $then:path)?;)*) => {
        pub(super) static MESSAGES: [super::Message; [$($name),*].len()] = [$(super::Message {
            name: $name,
            needles: &$needles,
            class: wavetrap_finding::FaultClass::$class,
            part: super::Part::$part,
            explanation: &super::meanings::$explanation,
            pattern: crate::pattern::Pattern::new($pattern),
            unless: messages!(@option $(crate::pattern::Pattern::new($unless))?),
            until: messages!(@option $(crate::pattern::Pattern::new($until))?),
            then: messages!(@option $($then)?),
        }),*];
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
}

pub(crate) mod codes;
mod frameworks;
mod launchers;
mod linux;
pub(crate) mod meanings;
mod playback;
mod runtime;
#[cfg(test)]
mod tests;

/// One row.
pub(crate) struct Message {
    pub name: &'static str,
    pub needles: &'static [&'static str],
    /// `NoGpuFault` makes it a remark, unless its code says otherwise.
    pub class: FaultClass,
    pub part: Part,
    pub explanation: &'static Explanation,
    pub pattern: Pattern,
    /// A line that matches this is not the message.
    pub unless: Option<Pattern>,
    /// What the whole message matches, for one that may be wrapped over several lines.
    pub until: Option<Pattern>,
    /// Reads what the pattern cannot, such as the rest of a block.
    pub then: Option<fn(&Hit, &mut Sighting)>,
}

/// What a line is to the event that it reports. An earlier part tells more, and its details win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// The runtime's own report, with its reason.
    Report,
    /// HIP's bracket, with an address and a kernel.
    Bracket,
    /// The text of a failed assertion.
    Assertion,
    /// The error that stopped a queue.
    Queue,
    /// A wave that the debug agent stopped.
    Wave,
    /// A page fault in the kernel log, read as a whole from its first line.
    Record,
    /// Any other line of the kernel log.
    Driver,
    /// An error that a call returned, in the caller's words. These turn up quoted in source code.
    Call,
    /// A later line that repeats or sums up.
    Echo,
    /// Sent to every process on the GPU, whichever was at fault.
    Broadcast,
    /// A packet dump: it names a kernel but no cause.
    Dump,
    /// Follows any stopped queue, and names no cause.
    Aftermath,
    /// A launcher or signal handler on a task that aborted.
    Exit,
}

impl Part {
    pub fn is_from_kernel_log(self) -> bool {
        matches!(self, Self::Record | Self::Driver)
    }

    pub fn names_no_cause(self) -> bool {
        matches!(self, Self::Dump | Self::Aftermath)
    }
}

/// Every row, in the order in which they are tried.
pub(crate) fn all() -> impl Iterator<Item = &'static Message> {
    let tables: [&[Message]; 5] = [
        &playback::MESSAGES,
        &runtime::MESSAGES,
        &linux::MESSAGES,
        &frameworks::MESSAGES,
        &launchers::MESSAGES,
    ];
    tables.into_iter().flatten()
}

/// The lowest tier present wins. Whatever can stop a process by itself shares tier 3.
pub(crate) fn tier(class: FaultClass) -> u8 {
    use FaultClass::*;
    match class {
        ArchiveVersionMismatch => 1,
        HardwareError => 2,
        ReadOnlyPageFault | IllegalMemoryAccess | DeviceAssert | IllegalInstruction
        | MissingCodeObject | OutOfMemory | ReplayOom | Hang => 3,
        CollectiveTimeout | CollectiveError | CollectiveMismatch => 4,
        ReplayFatalApi | RuntimeAbort => 5,
        NanInfDivergence | UninitializedUse | DataRace => 6,
        ReplayAborted | ReplayCrashed => 7,
        Inconclusive => 8,
        ReplayPass => 9,
        NoGpuFault => 10,
    }
}
