//! Decodes and prints AMDGPU instructions.

mod instruction;
mod operand;
mod target;

pub use instruction::*;
pub use operand::*;
pub use target::Target;
