//! Reads logs, and finds the GPU faults that they show.

pub mod read;

mod decide;
mod examine;
mod fault;
mod log;

pub use decide::{Decision, Group, decide};
pub use examine::examine;
pub use fault::{Details, Explanation, Fault, Owner, Quote};
pub use log::{Environment, Launch, Log, Playback, Pointer};
