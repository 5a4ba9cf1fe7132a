//! What to look at, given a violation.

use thousands::Separable;

use crate::{Attribution, Kind, Violation};

impl Violation {
    /// The first thing to check, as a sentence.
    pub fn advice(&self) -> String {
        let place = match (&self.source, self.pc) {
            (Some(source), _) => source.to_string(),
            (None, Some(pc)) => format!("{pc:+}"),
            (None, None) => "that instruction".to_owned(),
        };
        let what = match self.kind {
            Kind::OutOfBounds | Kind::Unmapped => match (self.allocation, element(self)) {
                (_, Some(element)) => return format!("Check the index at {place}: {element}."),
                (Some(_), None) => "the index, and the size of the buffer,",
                (None, None) => {
                    "where the pointer comes from (an allocation that failed, a host pointer) and \
                 the index"
                }
            },
            Kind::UseAfterFree => "who still holds the freed pointer that is used",
            Kind::ReadOnly => "why constant or protected memory is written",
            Kind::LdsOutOfBounds => "the launch's dynamic shared memory size, and the index",
            Kind::ScratchOutOfBounds => "the depth of recursion, and the index into a local array",
            Kind::Uninitialized => "what should have written the value that is read",
            Kind::Race => "what should order the two accesses",
            Kind::Nan => "the operands",
            Kind::Trap => "the condition that is asserted",
            Kind::IllegalInstruction => {
                "the target that the code was built for, and any function pointer that leads to \
             the code"
            }
            Kind::Hang => "what should end the wait",
        };
        format!("Check {what} at {place}.")
    }
}

/// The access as an index into its buffer, when it surely is one.
fn element(violation: &Violation) -> Option<String> {
    if violation.attribution != Some(Attribution::Pointer) {
        return None;
    }
    let (buffer, size) = (violation.allocation?, i128::from(violation.size?));
    let offset = i128::from(violation.address?.0) - i128::from(buffer.base.0);
    let length = i128::from(buffer.size);
    (offset.checked_rem(size)? == 0 && length % size == 0).then(|| {
        format!(
            "counted in {size}-byte elements from the start of the buffer, it is {}, and \
             the buffer holds {}",
            (offset / size).separate_with_commas(),
            (length / size).separate_with_commas(),
        )
    })
}
