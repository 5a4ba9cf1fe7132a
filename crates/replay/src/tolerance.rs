//! Whether two buffers differ only by the rounding of floats.
//!
//! A recording does not say what type a buffer holds, and any bytes are some floats. Small integers
//! read as floats are all close to zero, and the low half of a wide float hardly counts, so a wrong
//! guess passes wrong data. Hence the width is inferred from the data, the data must look like floats
//! of that type, and a difference between two small integers never passes.

use half::{bf16, f16};
use rustc_hash::FxHashMap;

use crate::Tolerance;

/// Distinct elements to look at when inferring the width, and how many it takes to be sure.
const SAMPLE_SIZES: std::ops::Range<usize> = 8..256;

/// How two buffers that are not equal compare. Better is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Closeness {
    /// Floats within the tolerance.
    Close,
    /// Within the tolerance as floats, but the element at this offset may be an integer.
    Unclear(usize),
    /// The element at this offset is wrong.
    Different(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Float {
    F64,
    F32,
    F16,
    Bf16,
}

impl Float {
    fn width(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
        }
    }

    /// Whether the magnitude is one that computed floats have, and packed integers seldom do.
    fn is_typical(self, bits: u64) -> bool {
        let least = if self == Self::F16 { 1e-3 } else { 1e-12 };
        (least..f64::INFINITY).contains(&self.value(bits).abs())
    }

    fn is_close(self, recorded: u64, replayed: u64, tolerance: Tolerance) -> bool {
        let (want, got) = (self.value(recorded), self.value(replayed));
        if !want.is_finite() || !got.is_finite() {
            return want.is_nan() && got.is_nan();
        }
        // A double has 29 more bits than a float. One step of a 16-bit float may exceed the tolerance.
        let scale = if self == Self::F64 { 2e-9 } else { 1.0 };
        (got - want).abs() <= scale * (tolerance.absolute + tolerance.relative * want.abs())
            || (self.width() == 2 && recorded.abs_diff(replayed) == 1)
    }
}

/// Compares two buffers of one length that start at an element's boundary.
pub(crate) fn compare(recorded: &[u8], replayed: &[u8], tolerance: Tolerance) -> Closeness {
    let types = likely_types(recorded);
    // Unless they are surely 16-bit floats, two halves may be one integer.
    let integer_width = if types[0] == Float::F16 { 2 } else { 4 };
    let results = types.iter().map(|float| {
        let integer_width = integer_width.max(float.width());
        compare_as(*float, integer_width, recorded, replayed, tolerance)
    });
    results.min().expect("there is always a likely type")
}

fn compare_as(
    float: Float,
    integer_width: usize,
    recorded: &[u8],
    replayed: &[u8],
    tolerance: Tolerance,
) -> Closeness {
    let is_far = |want: &[u8], got: &[u8]| {
        want.len() < float.width() || !float.is_close(bits(want), bits(got), tolerance)
    };
    if let Some(offset) = find_difference(recorded, replayed, float.width(), is_far) {
        return Closeness::Different(offset);
    }
    let are_small = |want: &[u8], got: &[u8]| is_small_integer(want) && is_small_integer(got);
    let small_at = |width| find_difference(recorded, replayed, width, are_small);
    if looks_like(float, recorded, replayed) {
        return small_at(integer_width).map_or(Closeness::Close, Closeness::Unclear);
    }
    let first = find_difference(recorded, replayed, float.width(), |_, _| true);
    small_at(integer_width.min(4))
        .map_or(Closeness::Unclear(first.unwrap_or(0)), Closeness::Different)
}

/// The offset of the first pair of unequal elements that passes `test`.
fn find_difference(
    recorded: &[u8],
    replayed: &[u8],
    width: usize,
    test: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<usize> {
    let mut pairs = recorded.chunks(width).zip(replayed.chunks(width));
    let index = pairs.position(|(want, got)| want != got && test(want, got))?;
    Some(index * width)
}

/// Whether most elements other than zero are typical floats, and hold no small 32-bit integer.
fn looks_like(float: Float, recorded: &[u8], replayed: &[u8]) -> bool {
    let groups = [recorded, replayed].map(|bytes| bytes.chunks(float.width().max(4)));
    let (mut typical, mut all) = (0, 0);
    for group in groups.into_iter().flatten() {
        let is_integer = |word: &[u8]| word.len() == 4 && bits(word) != 0 && is_small_integer(word);
        let holds_integer = group.chunks(4).any(is_integer);
        for element in group.chunks(float.width()).map(bits).filter(|b| *b != 0) {
            all += 1;
            typical += usize::from(!holds_integer && float.is_typical(element));
        }
    }
    2 * typical > all
}

fn likely_types(bytes: &[u8]) -> &'static [Float] {
    use Float::{Bf16, F16, F32, F64};
    match (are_pairs(bytes, 8), are_pairs(bytes, 4)) {
        (_, Some(true)) => &[F16, Bf16],
        (Some(false), _) => &[F64],
        (Some(true), Some(false)) => &[F32],
        (Some(true), None) => &[F32, F16, Bf16],
        (None, Some(false)) => &[F32, F64],
        (None, None) => &[F32, F64, F16, Bf16],
    }
}

/// Whether elements of this width are really two floats each. Neighbours tend to be of like
/// magnitude, while the low half of a mantissa is like the high half one time in four.
fn are_pairs(bytes: &[u8], width: usize) -> Option<bool> {
    let magnitude = |half: &[u8]| bits(&half[half.len() - 2..]) & 0x7fff;
    // Each low half counts once: round numbers have only a few, which may well look like floats.
    let mut samples = FxHashMap::default();
    for element in bytes.chunks_exact(width) {
        let (low, high) = element.split_at(width / 2);
        if magnitude(low) != 0 && !is_small_integer(high) {
            samples.insert(magnitude(low), magnitude(high));
        }
        if samples.len() == SAMPLE_SIZES.end {
            break;
        }
    }
    let alike = samples.iter().filter(|(a, b)| a.abs_diff(**b) < 0x1000);
    (samples.len() >= SAMPLE_SIZES.start).then(|| 5 * alike.count() >= 3 * samples.len())
}

/// Below 2^8 in 16 bits, 2^23 in 32 and 2^52 in 64: as a float, at most a denormal or an odd NaN.
fn is_small_integer(bytes: &[u8]) -> bool {
    let unused = 64 - 8 * bytes.len() as u32;
    let value = (bits(bytes) << unused) as i64 >> unused;
    let limit: u64 = match bytes.len() {
        8 => 1 << 52,
        4 => 1 << 23,
        _ => 1 << 8,
    };
    value.unsigned_abs() < limit
}

fn bits(bytes: &[u8]) -> u64 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |bits, byte| bits << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wave(count: usize) -> impl Iterator<Item = f64> {
        (1..=count).map(|i| (i as f64 * 0.7).sin() * 40.0)
    }

    /// Compares `elements` with a copy in which `change` was added to the bits of one.
    fn changed(elements: &[u64], width: usize, index: usize, change: u64) -> Closeness {
        let bytes = |elements: &[u64]| -> Vec<u8> {
            let each = elements.iter().map(|e| e.to_le_bytes()[..width].to_vec());
            each.flatten().collect()
        };
        let mut other = elements.to_vec();
        other[index] = other[index].wrapping_add(change);
        compare(&bytes(elements), &bytes(&other), Tolerance::default())
    }

    fn floats(count: usize) -> [(Vec<u64>, usize); 4] {
        let of = |bits: fn(f64) -> u64| wave(count).map(bits).collect();
        [
            (of(f64::to_bits), 8),
            (of(|x| (x as f32).to_bits().into()), 4),
            (of(|x| f16::from_f64(x).to_bits().into()), 2),
            (of(|x| bf16::from_f64(x).to_bits().into()), 2),
        ]
    }

    #[test]
    fn one_step_of_any_float_type_is_close() {
        for count in [1, 3, 100] {
            for (elements, width) in floats(count) {
                for index in 0..count {
                    let result = changed(&elements, width, index, 1);
                    assert_eq!(
                        result,
                        Closeness::Close,
                        "{width} bytes, {index} of {count}"
                    );
                }
            }
        }
    }

    #[test]
    fn round_floats_are_not_taken_for_pairs_of_halves() {
        for step in [1.0, 0.5, 0.25, 0.125, 1.0 / 64.0] {
            let values = (0..500).map(|i| 256.0 + i as f32 * step);
            let elements: Vec<_> = values.map(|x| x.to_bits().into()).collect();
            assert_eq!(changed(&elements, 4, 1, 600), Closeness::Close, "{step}");
        }
    }

    #[test]
    fn a_wrong_float_does_not_pass_as_the_low_half_of_a_wider_one() {
        for (elements, width) in floats(100) {
            let result = changed(&elements, width, 2, 1 << (8 * width - 10));
            assert_eq!(result, Closeness::Different(2 * width), "{width} bytes");
        }
    }

    #[test]
    fn wrong_small_integers_are_different() {
        for first in [0, 5, 20_000, 4_000_000, -3000_i64] {
            for (count, width) in [(1, 4), (100, 4), (1, 8), (100, 8)] {
                let elements: Vec<_> = (0..count).map(|i| (first + i) as u64).collect();
                let result = changed(&elements, width, 0, 1);
                assert_eq!(result, Closeness::Different(0), "{first}, {width} bytes");
            }
        }
    }

    #[test]
    fn wrong_narrow_integers_are_not_close() {
        for (width, modulus) in [(1, 16), (2, 1000)] {
            let elements: Vec<_> = (0..400).map(|i| i * 37 % modulus).collect();
            for index in 0..elements.len() {
                assert_ne!(changed(&elements, width, index, 1), Closeness::Close);
            }
        }
    }

    #[test]
    fn a_wrong_integer_among_floats_is_not_close() {
        let [_, (mut elements, _), ..] = floats(100);
        elements[7] = 12;
        assert_eq!(changed(&elements, 4, 7, 1), Closeness::Unclear(28));
    }

    #[test]
    fn a_nan_is_not_close_to_a_number() {
        let [_, (elements, _), ..] = floats(100);
        let to_nan = 0x7fc0_0000_u64.wrapping_sub(elements[9]);
        assert_eq!(changed(&elements, 4, 9, to_nan), Closeness::Different(36));
    }
}
