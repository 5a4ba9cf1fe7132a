//! Turns a function of one lane's values into a vectorised operation on a whole wave.

use super::{Format, Recipe};
use crate::program::{Context, Flow, Op};
use crate::simd::{Handler, Vectors};
use crate::wave::{Follow, LANES, Row, Wave};

/// The NaN that GPUs make. x86 makes another, and which payload it passes on depends on how the
/// compiler orders operands, so every float result is replaced by this one.
pub(super) const NAN_F32: u32 = 0x7fc0_0000;
const NAN_F64: u64 = 0x7ff8_0000_0000_0000;

/// A type that lane functions take.
pub(super) trait Source: Copy {
    const FORMAT: Format;
    fn get(lane: &Lane) -> Self;
}

/// All that one lane of one source can be made from. What a type does not use is never loaded.
pub(super) struct Lane {
    low: u32,
    high: u32,
    flag: u32,
    index: usize,
    parameter: u64,
}

/// The lane's number.
#[derive(Clone, Copy)]
pub(super) struct LaneId(pub u32);

/// A constant of the instruction or recipe.
#[derive(Clone, Copy)]
pub(super) struct Parameter(pub u64);

/// A 64-bit operand as its dwords, which vectorises better than a `u64`.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub low: u32,
    pub high: u32,
}

impl Pair {
    #[inline(always)]
    pub fn join(self) -> u64 {
        u64::from(self.low) | u64::from(self.high) << 32
    }

    #[inline(always)]
    pub fn split(value: u64) -> Self {
        let (low, high) = (value as u32, (value >> 32) as u32);
        Self { low, high }
    }
}

macro_rules! sources {
    ($($type:ty: $format:ident = |$lane:pat_param| $value:expr;)*) => {$(
        impl Source for $type {
            const FORMAT: Format = Format::$format;
            #[inline(always)]
            fn get($lane: &Lane) -> Self {
                $value
            }
        }
    )*};
}

sources! {
    (): None = |_| {};
    LaneId: None = |lane| LaneId(lane.index as u32);
    Parameter: None = |lane| Parameter(lane.parameter);
    bool: Flags = |lane| lane.flag != 0;
    u32: B32 = |lane| lane.low;
    i32: B32 = |lane| lane.low as i32;
    f32: F32 = |lane| f32::from_bits(lane.low);
    Pair: B64 = |&Lane { low, high, .. }| Pair { low, high };
    u64: B64 = |lane| Pair::get(lane).join();
    i64: I64 = |lane| u64::get(lane) as i64;
    f64: F64 = |lane| f64::from_bits(u64::get(lane));
}

/// A type that lane functions return: a value, a flag, or both.
pub(super) trait Output {
    const FORMAT: Format;
    const HAS_FLAG: bool = false;
    fn split(self) -> (Pair, bool);
}

macro_rules! outputs {
    ($($type:ty: $format:ident = |$value:ident| $pair:expr;)*) => {$(
        impl Output for $type {
            const FORMAT: Format = Format::$format;
            #[inline(always)]
            fn split(self) -> (Pair, bool) {
                let $value = self;
                ($pair, false)
            }
        }
    )*};
}

outputs! {
    u32: B32 = |low| Pair { low, high: 0 };
    i32: B32 = |x| Pair { low: x as u32, high: 0 };
    f32: F32 = |x| Pair { low: if x.is_nan() { NAN_F32 } else { x.to_bits() }, high: 0 };
    Pair: B64 = |pair| pair;
    u64: B64 = |x| Pair::split(x);
    i64: I64 = |x| Pair::split(x as u64);
    f64: F64 = |x| Pair::split(if x.is_nan() { NAN_F64 } else { x.to_bits() });
}

impl Output for bool {
    const FORMAT: Format = Format::None;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (Pair, bool) {
        (Pair::split(0), self)
    }
}

impl<T: Output> Output for (T, bool) {
    const FORMAT: Format = T::FORMAT;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn split(self) -> (Pair, bool) {
        (self.0.split().0, self.1)
    }
}

/// The low and high rows of a source.
#[inline(always)]
fn rows<'a, S: Source>(wave: &'a Wave, op: &Op, constants: &'a [Row], slot: usize) -> [&'a Row; 2] {
    if matches!(S::FORMAT, Format::None | Format::Flags) {
        return [&Row::ZERO; 2];
    }
    let id = op.src[slot];
    let last = id + S::FORMAT.rows() - 1;
    [
        wave.vectors.read(id, constants),
        wave.vectors.read(last, constants),
    ]
}

/// Applies `function` to every lane. All sources are read before anything is written.
#[inline(always)]
pub(super) fn map<A: Source, B: Source, C: Source, D: Source, R: Output>(
    vectors: impl Vectors,
    wave: &mut Wave,
    op: &Op,
    cx: &Context,
    follow: Follow,
    function: impl Fn(A, B, C, D) -> R,
) -> Flow {
    let formats = [A::FORMAT, B::FORMAT, C::FORMAT, D::FORMAT];
    let reads_flags =
        const { matches!(C::FORMAT, Format::Flags) || matches!(D::FORMAT, Format::Flags) };
    let flags = wave.scalars.pair(op.scalars[0]);
    let flag_lanes = match reads_flags {
        true => vectors.select(flags, &Row::splat(u32::MAX), &Row::ZERO),
        false => Row::ZERO,
    };
    let a = rows::<A>(wave, op, cx.constants, 0);
    let b = rows::<B>(wave, op, cx.constants, 1);
    let c = rows::<C>(wave, op, cx.constants, 2);

    let [mut low, mut high, mut flag] = [Row::ZERO; 3];
    for index in 0..LANES {
        let lane = |[low, high]: [&Row; 2]| Lane {
            low: low[index],
            high: high[index],
            flag: flag_lanes[index],
            index,
            parameter: op.imm[0],
        };
        let d = D::get(&lane([&Row::ZERO; 2]));
        let (value, bit) =
            function(A::get(&lane(a)), B::get(&lane(b)), C::get(&lane(c)), d).split();
        (low[index], high[index]) = (value.low, value.high);
        flag[index] = u32::from(bit).wrapping_neg();
    }

    let mask = wave.scalars.pair(op.mask);
    if R::HAS_FLAG {
        let bits = (vectors.sign_bits(&flag) ^ op.imm[1]) & mask;
        wave.scalars.set_pair(op.sdst, bits);
    }
    if !matches!(R::FORMAT, Format::None) {
        let top = op.dst + R::FORMAT.rows() - 1;
        let tops = [0, 1, 2].map(|slot| op.src[slot] + formats[slot].rows() - 1);
        wave.vectors.blend(vectors, op.dst, mask, &low);
        if top != op.dst {
            wave.vectors.blend(vectors, top, mask, &high);
        }
        wave.vectors.origins.follow(follow, top, tops, mask, flags);
        if top != op.dst {
            wave.vectors.origins.clear(op.dst, mask);
        }
    }
    Flow::Next
}

/// Reads the formats off a lane function's types.
pub(super) fn describe<A: Source, B: Source, C: Source, D: Source, R: Output>(
    core: Handler,
    _function: impl Fn(A, B, C, D) -> R,
) -> Recipe {
    let sources = [A::FORMAT, B::FORMAT, C::FORMAT, D::FORMAT];
    Recipe::new(core, sources, R::FORMAT, R::HAS_FLAG)
}

/// Makes a [`Recipe`] of a closure over one lane, with up to four typed parameters. A leading
/// `Sum(0, 1);` or other [`Follow`] says which sources a pointer can pass through.
macro_rules! lanewise {
    (|$($name:ident: $type:ty),+| $body:expr) => {
        lanewise!(Nothing; |$($name: $type),+| $body)
    };
    ($follow:ident $(($($source:literal),+))?; |$($name:ident: $type:ty),+| $body:expr) => {
        lanewise!(@pad $crate::wave::Follow::$follow $(($($source),+))?, $body,
            $([$name: $type])+ [_: ()] [_: ()] [_: ()])
    };
    (@pad $follow:expr, $body:expr, [$($a:tt)+] [$($b:tt)+] [$($c:tt)+] [$($d:tt)+] $($unused:tt)*) => {{
        #[inline(always)]
        fn lane($($a)+, $($b)+, $($c)+, $($d)+) -> impl $crate::ops::lanewise::Output {
            $body
        }
        let core = $crate::simd::handler!(|vectors, wave, op, cx| {
            $crate::ops::lanewise::map(vectors, wave, op, cx, $follow, lane)
        });
        $crate::ops::lanewise::describe(core, lane)
    }};
}
pub(super) use lanewise;
