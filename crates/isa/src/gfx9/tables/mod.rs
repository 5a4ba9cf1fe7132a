//! The generated opcode tables, one for each encoding.

use crate::opcodes::Opcodes;

#[rustfmt::skip] mod buffer_generated;
#[rustfmt::skip] mod dpp_generated;
#[rustfmt::skip] mod flat_generated;
#[rustfmt::skip] mod lds_generated;
#[rustfmt::skip] mod long_generated;
#[rustfmt::skip] mod packed_generated;
#[rustfmt::skip] mod scalar_generated;
#[rustfmt::skip] mod scalar_memory_generated;
#[rustfmt::skip] mod sdwa_generated;
#[rustfmt::skip] mod short_generated;

pub use self::{
    buffer_generated::*, dpp_generated::*, flat_generated::*, lds_generated::*, long_generated::*,
    packed_generated::*, scalar_generated::*, scalar_memory_generated::*, sdwa_generated::*,
    short_generated::*,
};

/// The tables that between them hold every mnemonic; DPP and SDWA add none.
pub static BASIC: [&Opcodes; 17] = [
    &SOP2, &SOPK, &SOP1, &SOPC, &SOPP, &VOP2, &VOP1, &VOPC, &VOP3, &VOP3P, &SMEM, &DS, &MUBUF,
    &MTBUF, &FLAT, &SCRATCH, &GLOBAL,
];
