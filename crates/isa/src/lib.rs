//! Decodes and prints AMDGPU instructions.
//!
//! [`decode`] turns bytes into an [`Instruction`], whose form is the same for every GPU family, and
//! [`Instruction::display`] spells it as LLVM does. Each family's module knows where the fields of its
//! encodings lie. What a particular opcode makes of those fields is in its `Shape`, a row of the
//! generated tables.

mod gfx9;
mod instruction;
mod opcodes;
mod operand;
mod print;
mod shape;
mod target;

pub use instruction::*;
pub use operand::*;
pub use target::Target;

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// The target has no such instruction.
    #[error("invalid instruction")]
    Invalid,
    /// An instruction that the hardware may well execute, but that is not decoded. That includes a
    /// known opcode with reserved bits set or a forbidden operand, as its effect is not documented.
    #[error("unsupported encoding: {0}")]
    Unsupported(&'static str),
}

/// Decodes the instruction at the start of `bytes`.
pub fn decode(target: Target, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    match target {
        Target::Gfx90a | Target::Gfx942 | Target::Gfx950 => gfx9::decode(target, bytes),
    }
}

/// Every [`Instruction::mnemonic`] of the target, once each and in alphabetical order.
pub fn mnemonics(target: Target) -> impl Iterator<Item = &'static str> {
    let names: std::collections::BTreeSet<_> = match target {
        Target::Gfx90a | Target::Gfx942 | Target::Gfx950 => gfx9::mnemonics(target).collect(),
    };
    names.into_iter()
}
