//! Dot products of the small values packed in a dword.

use super::Format::Halves;
use super::Recipe;
use super::integer::saturate;
use super::lanewise::lanewise;
use super::real::single;

pub(super) fn recipe(name: &str) -> Option<Recipe> {
    macro_rules! signed {
        ($bits:literal) => {
            lanewise!(|a: u32, b: u32, c: i32| (dot::<$bits, true>(a, b) as i32).wrapping_add(c))
                .saturating(lanewise!(|a: u32, b: u32, c: i32| saturate(
                    dot::<$bits, true>(a, b) + i64::from(c)
                )))
        };
    }
    macro_rules! unsigned {
        ($bits:literal) => {
            lanewise!(|a: u32, b: u32, c: u32| (dot::<$bits, false>(a, b) as u32).wrapping_add(c))
                .saturating(lanewise!(|a: u32, b: u32, c: u32| {
                    (dot::<$bits, false>(a, b) + i64::from(c)).min(u32::MAX.into()) as u32
                }))
        };
    }
    Some(match name {
        "dot2_i32_i16" => signed!(16),
        "dot4_i32_i8" => signed!(8),
        "dot8_i32_i4" => signed!(4),
        "dot2_u32_u16" => unsigned!(16),
        "dot4_u32_u8" => unsigned!(8),
        "dot8_u32_u4" => unsigned!(4),
        "dot2_f32_f16" => {
            lanewise!(|a: u32, b: u32, c: f32| float_dot(f16_halves(a), f16_halves(b), c))
                .reading(&[Halves; 2])
                .approximate()
        }
        "dot2_f32_bf16" => {
            lanewise!(|a: u32, b: u32, c: f32| float_dot(bf16_halves(a), bf16_halves(b), c))
                .reading(&[Halves; 2])
                .approximate()
        }
        _ => {
            let (length, types) = name.split_once("c_").filter(|_| name.starts_with("dot"))?;
            recipe(&format!("{length}_{types}"))?.accumulating()
        }
    })
}

#[inline(always)]
fn dot<const BITS: u32, const SIGNED: bool>(a: u32, b: u32) -> i64 {
    let item = |x: u32, index: u32| {
        let at_top = x << (32 - BITS * (index + 1));
        match SIGNED {
            true => i64::from(at_top as i32 >> (32 - BITS)),
            false => i64::from(at_top >> (32 - BITS)),
        }
    };
    let mut sum = 0;
    for index in 0..32 / BITS {
        sum += item(a, index) * item(b, index);
    }
    sum
}

#[inline(always)]
fn float_dot(a: [f32; 2], b: [f32; 2], c: f32) -> f32 {
    a[1].mul_add(b[1], a[0].mul_add(b[0], c))
}

/// The two f16 of a dword. Unlike a library's conversion, this has no branches and vectorises.
#[inline(always)]
pub(crate) fn f16_halves(bits: u32) -> [f32; 2] {
    #[inline(always)]
    fn widen(half: u32) -> f32 {
        let code = half & 0x7fff;
        let rebias = if code >= 0x7c00 { 255 - 31 } else { 127 - 15 };
        let normal = (code << 13) + (rebias << 23);
        let denormal = (code as i32 as f32 * single::power_of_two(-24)).to_bits();
        f32::from_bits((if code < 0x400 { denormal } else { normal }) | (half & 0x8000) << 16)
    }
    [widen(bits), widen(bits >> 16)]
}

#[inline(always)]
pub(crate) fn bf16_halves(bits: u32) -> [f32; 2] {
    [
        f32::from_bits(bits << 16),
        f32::from_bits(bits & 0xffff_0000),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_f16_widens_as_in_the_half_crate() {
        for bits in 0..=u16::MAX {
            let expected = half::f16::from_bits(bits).to_f32();
            let [low, high] = super::f16_halves(u32::from(bits) * 0x1_0001);
            for actual in [low, high] {
                assert!(
                    actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan()
                );
            }
        }
    }
}
