//! What encodings add to an operation: modifiers, sub-dword addressing and constants.

use std::f64::consts::TAU;

use super::case::{A, Case, SINCE_GFX942};
use super::lanewise::{Half, scalar, tame, vector};
use crate::numbers::mask;

/// A NaN clamps to 0.
fn clamp(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

#[rustfmt::skip]
pub fn arithmetic() -> Vec<Case> {
    vec![
        vector("v_mul_f32 D, -A, |B|", |a: f32, b: f32| -a * b.abs()),
        vector("v_fma_f32 D, -|A|, B, -C", |a: f32, b: f32, c: f32| (-a.abs()).mul_add(b, -c)),
        vector("v_add_f64 D2, -A2, -|B2|", |a: f64, b: f64| -a - b.abs()),
        vector("v_mul_f16 D, |A|, -B", |Half(a), Half(b)| Half(a.abs() * -b)),
        vector("v_cvt_f64_f32 D2, -|A|", |a: f32| f64::from(-a.abs())),
        vector("v_cvt_i32_f64 D, -A2", |a: f64| -a as i32),
        vector("v_ldexp_f32 D, -A, 1", |a: f32| -a * 2.0),
        vector("v_cmp_lt_f32 vcc, |A|, -B", |a: f32, b: f32| a.abs() < -b),
        vector("v_cmp_class_f32 vcc, -A, 0x3c", |a: f32| !a.is_nan() && a.is_sign_positive()),
        vector("v_cndmask_b32 D, -A, |B|, vcc", |a: u32, b: u32, vcc: bool| if vcc { b & !(1 << 31) } else { a ^ (1 << 31) }),
        // Adding 0 hides the sign of a zero, which is not documented.
        vector("v_mul_f32 D, A, B clamp; v_add_f32 D, 0, D", |a: f32, b: f32| clamp((a * b).into()) as f32),
        vector("v_add_f64 D2, A2, B2 clamp; v_add_f64 D2, 0, D2", |a: f64, b: f64| clamp(a + b)),
        vector("v_mul_f16 D, A, B clamp; v_add_f16 D, 0, D", |Half(a), Half(b)| Half(clamp(a * b))),
        // IEEE mode ignores the output multiplier.
        tame("v_add_f32 D, A, B mul:2", |a: f32, b: f32| a + b),
    ]
}

/// Each selector with the position and width of its field.
const SELECTORS: [(&str, u32, u32); 7] = [
    ("BYTE_0", 0, 8),
    ("BYTE_1", 8, 8),
    ("BYTE_2", 16, 8),
    ("BYTE_3", 24, 8),
    ("WORD_0", 0, 16),
    ("WORD_1", 16, 16),
    ("DWORD", 0, 32),
];

#[rustfmt::skip]
pub fn sdwa() -> Vec<Case> {
    let mut cases = vec![
        vector("v_cvt_f32_f16_sdwa D, -A src0_sel:WORD_1", |a: [Half; 2]| -a[1].0 as f32),
        vector("v_cvt_f32_i32_sdwa D, sext(A) src0_sel:BYTE_1", |a: [i8; 2]| f32::from(a[1])),
        vector("v_mul_f16_sdwa D, A, |B| dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:WORD_1", |a: [Half; 2], b: [Half; 2]| [Half(0.0), Half(a[1].0 * b[1].0.abs())]),
        vector("v_add_u16_sdwa D, A, B clamp src0_sel:WORD_1 src1_sel:BYTE_0", |a: [u16; 2], b: u8| a[1].saturating_add(b.into())),
        vector("v_lshlrev_b32_sdwa D, 3, A src1_sel:BYTE_2", |a: [u8; 4]| u32::from(a[2]) << 3),
        vector("v_or_b32_sdwa D, S, B src0_sel:BYTE_3", |a: [u8; 4], b: u32| u32::from(a[3]) | b).given(|wave, _, _| wave.v[A] = [wave.v[A][0]; _]),
        vector("v_cmp_lt_i32_sdwa vcc, sext(A), B src0_sel:BYTE_0 src1_sel:WORD_1", |a: i8, b: [u16; 2]| i32::from(a) < i32::from(b[1])),
        vector("v_cmp_gt_f16_sdwa S2, A, B src0_sel:WORD_1; s_mov_b64 vcc, S2", |a: [Half; 2], b: Half| a[1] > b),
        vector("v_add_co_u32_sdwa D, vcc, A, sext(B) src1_sel:WORD_0", |a: u32, b: i16| a.overflowing_add(b as u32)),
        vector("v_cndmask_b32_sdwa D, A, B, vcc src0_sel:WORD_1 src1_sel:BYTE_1", |a: [u16; 2], b: [u8; 2], vcc: bool| if vcc { b[1].into() } else { a[1] }),
    ];
    for (name, at, width) in SELECTORS {
        let field = (mask(width) << at) as u32;
        let unsigned = move |value: u32| (value & field) >> at;
        let signed = move |value: u32| ((unsigned(value) << (32 - width)) as i32 >> (32 - width)) as u32;
        let write = |unused| format!("v_mov_b32 D, B; v_not_b32_sdwa D, A dst_sel:{name} dst_unused:UNUSED_{unused}");
        cases.extend([
            vector(&format!("v_sub_u32_sdwa D, A, sext(B) src0_sel:{name} src1_sel:{name}"), move |a: u32, b: u32| unsigned(a).wrapping_sub(signed(b))),
            vector(&write("PAD"), move |a: u32| (!a << at) & field),
            vector(&write("SEXT"), move |a: u32| signed(!a << at) << at),
            vector(&write("PRESERVE"), move |a: u32, b: u32| (!a << at) & field | b & !field),
        ]);
    }
    cases
}

#[rustfmt::skip]
pub fn constants() -> Vec<Case> {
    let mut cases = vec![
        vector("v_add_u32 D, 64, A", |a: u32| a.wrapping_add(64)),
        vector("v_add_u32 D, -16, A", |a: u32| a.wrapping_sub(16)),
        vector("v_xor_b32 D, 0x89abcdef, A", |a: u32| a ^ 0x89ab_cdef),
        vector("v_add_u16 D, -3, A", |a: u16| a.wrapping_sub(3)),
        vector("v_add_u16 D, 0x1234, A", |a: u16| a.wrapping_add(0x1234)),
        vector("v_lshlrev_b64 D2, A, -2", |a: u32| -2i64 << (a % 64)),
        vector("v_cmp_lt_i64 vcc, -2, A2", |a: i64| -2 < a),
        vector("v_mov_b64 D2, 1.0", |_: u32| 1f64.to_bits()).on(SINCE_GFX942),
        vector("v_mov_b64 D2, 0x89abcdef", |_: u32| 0x89ab_cdefu64).on(SINCE_GFX942),
        scalar("s_mov_b64 D2, -16", |_: u32| -16i64),
        scalar("s_mov_b64 D2, 0x89abcdef", |_: u32| 0x89ab_cdefu64),
        scalar("s_mov_b32 D, src_scc", |scc: bool| u32::from(scc)),
        // An integer constant in a float operand is raw bits.
        vector("v_add_f32 D, 1, A", |a: f32| f32::from_bits(1) + a),
        vector("v_add_f16 D, 2, A", |Half(a)| Half(2f64.powi(-23) + a)),
        vector("v_add_f16 D, 0x4248, A", |Half(a)| Half(3.140625 + a)),
        // A literal is the high dword of an f64.
        vector("v_cmp_lt_f64 vcc, 0x40090000, A2", |a: f64| 3.125 < a),
        vector("v_floor_f64 D2, 0xc0090000", |_: u32| -4f64),
        // A constant fills only the low half of a packed 16-bit operand.
        vector("v_pk_add_f16 D, A, 1.0", |a: [Half; 2]| [Half(a[0].0 + 1.0), Half(a[1].0 + 0.0)]),
        vector("v_pk_add_f16 D, A, 1.0 op_sel_hi:[1,0]", |a: [Half; 2]| a.map(|Half(a)| Half(a + 1.0))),
        vector("v_pk_add_u16 D, A, 5", |a: [u16; 2]| [a[0].wrapping_add(5), a[1]]),
        vector("v_pk_add_u16 D, A, -2", |a: [u16; 2]| [a[0].wrapping_sub(2), a[1].wrapping_sub(1)]),
        vector("v_pk_mul_f32 D2, A2, 2.0 op_sel_hi:[1,0]", |a: [f32; 2]| a.map(|a| a * 2.0)),
        vector("v_fma_mix_f32 D, A, 2.0, B op_sel_hi:[1,0,0]", |Half(a), b: f32| (a as f32).mul_add(2.0, b)),
        vector("v_fma_mix_f32 D, A, 1.0, B op_sel_hi:[1,1,0]", |Half(a), b: f32| a as f32 + b),
    ];
    // The hardware's 1/(2 pi) is one unit below the nearest f64.
    for constant in [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, TAU.recip().next_down()] {
        cases.extend([
            vector(&format!("v_mul_f16 D, {constant:?}, 1.0"), move |_: u32| Half(constant)),
            vector(&format!("v_mul_f32 D, {constant:?}, A"), move |a: f32| constant as f32 * a),
            vector(&format!("v_mul_f64 D2, {constant:?}, A2"), move |a: f64| constant * a),
        ]);
    }
    cases
}
