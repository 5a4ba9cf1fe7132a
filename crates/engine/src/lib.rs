//! Runs AMDGPU machine code on the CPU and checks every access.

mod dispatch;
mod report;

pub use dispatch::{Dispatch, Refusal};
pub use report::*;
