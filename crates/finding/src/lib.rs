//! What an investigation found, and the forms in which people and programs read it.
//!
//! A [`Finding`] is one verdict, a [`FaultClass`], with what it rests on. The engine's contribution
//! is a list of [`Violation`]s. Field names are the JSON keys, which are a contract: see
//! `docs/finding.md`.

mod class;
mod finding;
mod number;
mod violation;

pub use class::{FaultClass, Outcome};
pub use finding::{Completeness, Evidence, Finding, Lead, Position};
pub use number::{Address, Dimensions, Offset};
pub use violation::{
    Access, Allocation, Attribution, HostStacks, Kind, OtherAccess, SourceLine, Violation,
};
