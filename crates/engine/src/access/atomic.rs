//! The read-modify-write operations of every address space.

use half::{bf16, f16};

/// How an atomic combines the old value with its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Atomic {
    Swap,
    CompareSwap,
    CompareSwapFloat,
    Add,
    Subtract,
    SubtractReversed,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    MaskOr,
    Increment,
    Decrement,
    FloatAdd,
    FloatMin,
    FloatMax,
    PackedF16Add,
    PackedBf16Add,
}

impl Atomic {
    /// Whether the order of these changes how the sum rounds.
    pub fn rounds(self) -> bool {
        matches!(
            self,
            Self::FloatAdd | Self::PackedF16Add | Self::PackedBf16Add
        )
    }

    /// The new value, of which the low `size` bytes count. `second` is what a compare-and-swap
    /// expects, or the bits that a mask-or sets.
    #[inline]
    pub fn apply(self, size: u8, old: u64, data: u64, second: u64) -> u64 {
        let is_wide = size == 8;
        let signed = |x: u64| if is_wide { x as i64 } else { (x as i32).into() };
        let float = |x: u64| {
            if is_wide {
                f64::from_bits(x)
            } else {
                f32::from_bits(x as u32).into()
            }
        };
        let data_if = |condition: bool| if condition { data } else { old };
        match self {
            Self::Swap => data,
            Self::CompareSwap => data_if(old == second),
            Self::CompareSwapFloat => data_if(float(old) == float(second)),
            Self::Add => old.wrapping_add(data),
            Self::Subtract => old.wrapping_sub(data),
            Self::SubtractReversed => data.wrapping_sub(old),
            Self::SignedMin => data_if(signed(data) < signed(old)),
            Self::SignedMax => data_if(signed(data) > signed(old)),
            Self::UnsignedMin => old.min(data),
            Self::UnsignedMax => old.max(data),
            Self::And => old & data,
            Self::Or => old | data,
            Self::Xor => old ^ data,
            Self::MaskOr => old & !data | second,
            Self::Increment if old >= data => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > data => data,
            Self::Decrement => old - 1,
            Self::FloatAdd if is_wide => (float(old) + float(data)).to_bits(),
            Self::FloatAdd => ((float(old) + float(data)) as f32).to_bits().into(),
            Self::FloatMin => data_if(float(data) < float(old) || float(old).is_nan()),
            Self::FloatMax => data_if(float(data) > float(old) || float(old).is_nan()),
            Self::PackedF16Add => halves(old, data, |a, b| {
                (f16::from_bits(a) + f16::from_bits(b)).to_bits()
            }),
            Self::PackedBf16Add => halves(old, data, |a, b| {
                (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()
            }),
        }
    }
}

fn halves(a: u64, b: u64, combine: impl Fn(u16, u16) -> u16) -> u64 {
    let half = |at: u32| u64::from(combine((a >> at) as u16, (b >> at) as u16)) << at;
    half(0) | half(16)
}
