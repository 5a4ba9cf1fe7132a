//! Vector compares.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::case::{A, B, Case, lanes};
use super::lanewise::{Half, Value, vector, with_scalar_operand};
use crate::numbers::F32;

type Holds = fn(Ordering) -> bool;

pub const ORDERS: [(&str, Holds); 6] = [
    ("lt", Ordering::is_lt),
    ("le", Ordering::is_le),
    ("eq", Ordering::is_eq),
    ("ne", Ordering::is_ne),
    ("ge", Ordering::is_ge),
    ("gt", Ordering::is_gt),
];

/// Each name, the name of its negation, and the orders for which it holds.
const FLOAT_ORDERS: [(&str, &str, &[Ordering]); 7] = [
    ("lt", "nlt", &[Less]),
    ("le", "nle", &[Less, Equal]),
    ("eq", "neq", &[Equal]),
    ("lg", "nlg", &[Less, Greater]),
    ("ge", "nge", &[Equal, Greater]),
    ("gt", "ngt", &[Greater]),
    ("o", "u", &[Less, Equal, Greater]),
];

fn text<T: Value>(name: &str, suffix: &str) -> String {
    let operands = if T::TYPE.bits() == 64 {
        "A2, B2"
    } else {
        "A, B"
    };
    format!("v_cmp_{name}_{suffix} vcc, {operands}")
}

fn integer<T: Value + Ord>(suffix: &str) -> Vec<Case> {
    with_scalar_operand(
        ORDERS.map(|(name, holds)| {
            vector(&text::<T>(name, suffix), move |a: T, b: T| holds(a.cmp(&b)))
        }),
    )
}

pub fn integers() -> Vec<Case> {
    let narrows_exec = Case::new("v_cmpx_lt_u32 vcc, A, B", |wave| {
        let chosen = lanes(wave.exec).filter(|&lane| wave.v[A][lane] < wave.v[B][lane]);
        wave.vcc = chosen.map(|lane| 1 << lane).sum();
        wave.exec = wave.vcc;
    });
    let to_sgprs = "v_cmp_gt_i32 S2, A, B; v_cndmask_b32 D, 0, 1, S2";
    [
        integer::<i16>("i16"),
        integer::<u16>("u16"),
        integer::<i32>("i32"),
        integer::<u32>("u32"),
        integer::<i64>("i64"),
        integer::<u64>("u64"),
        vec![
            narrows_exec,
            vector(to_sgprs, |a: i32, b: i32| u32::from(a > b)),
        ],
    ]
    .concat()
}

fn float<T: Value + PartialOrd>(suffix: &str) -> Vec<Case> {
    with_scalar_operand(
        FLOAT_ORDERS
            .into_iter()
            .flat_map(|(name, negation, orders)| {
                let holds = move |a: T, b: T| {
                    a.partial_cmp(&b)
                        .is_some_and(|order| orders.contains(&order))
                };
                [
                    vector(&text::<T>(name, suffix), holds),
                    vector(&text::<T>(negation, suffix), move |a: T, b: T| !holds(a, b)),
                ]
            }),
    )
}

/// The bits of `classes` go from signalling and quiet NaN, then from -infinity up to +infinity.
fn in_class(value: f64, least_normal: f64, classes: u32) -> bool {
    let bounds = [f64::from_bits(1), least_normal, f64::INFINITY];
    let size = bounds.iter().filter(|&&bound| value.abs() >= bound).count() as u64;
    let class = match value.is_sign_negative() {
        _ if value.is_nan() => (value.to_bits() >> 51) & 1,
        true => 5 - size,
        false => 6 + size,
    };
    (classes >> class) & 1 == 1
}

#[rustfmt::skip]
pub fn floats() -> Vec<Case> {
    let classes = with_scalar_operand([
        vector("v_cmp_class_f16 vcc, A, B", |Half(a), b: u32| in_class(a, 2f64.powi(-14), b)),
        vector("v_cmp_class_f32 vcc, A, B", |a: f32, b: u32| in_class(F32.decode(a.encode()), f32::MIN_POSITIVE.into(), b)),
        vector("v_cmp_class_f64 vcc, A2, B", |a: f64, b: u32| in_class(a, f64::MIN_POSITIVE, b)),
    ]);
    [float::<Half>("f16"), float::<f32>("f32"), float::<f64>("f64"), classes].concat()
}
