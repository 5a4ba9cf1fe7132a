//! Atomics. A model takes what memory held, then `B` and `C`, and gives what memory will hold.

use wavetrap_testkit::TARGETS;

use super::assembly::Frame;
use super::case::{A, B, C, Case, D, GFX90A, LANES, SINCE_GFX942, lanes};
use super::lanewise::{Brain, Half, Lane, Model, Value};
use super::memory::{FORMS, address, addressed};

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Lanes have cells of their own, and get the old value in this register.
    Returning(usize),
    /// Lanes share a few cells, so the operation must not depend on their order.
    Contended,
}

fn case<P, M: Model<P>>(text: &str, frame: Frame, offset: isize, usage: Use, model: M) -> Case {
    let operands = M::operands();
    let (bits, size) = (operands[0].bits(), operands[0].bits() as usize / 8);
    let case = Case::new(text, move |wave| {
        for index in lanes(wave.exec) {
            let at = address(wave, index, offset);
            let operands = [
                wave.load(at, size),
                wave.pair(B, index),
                wave.pair(C, index),
            ];
            let mut lane = Lane {
                operands,
                result: 0,
                flag: false,
            };
            model.apply(&mut lane);
            wave.store(at, size, lane.result);
            if let Use::Returning(register) = usage {
                wave.set_low(register, index, bits, operands[0]);
            }
        }
    });
    addressed(case, frame, size).given(move |wave, number, rng| {
        for lane in 0..LANES {
            if usage == Use::Contended {
                wave.v[A][lane] = wave.v[A][lane % 8];
            }
            for (position, kind) in operands.iter().enumerate() {
                let sample = match kind.is_float() {
                    true => kind.tame_sample(rng),
                    false => kind.sample(number * LANES + lane, position, rng),
                };
                match position {
                    0 => wave.store(address(wave, lane, offset), size, sample),
                    _ => wave.set_low([B, C][position - 1], lane, kind.bits(), sample),
                }
            }
        }
    })
}

/// The cases of one operation, gathered under its names in memory and in LDS.
struct Table(Vec<Case>);

impl Table {
    fn memory<P, M: Model<P> + Copy>(&mut self, name: &str, targets: &'static [&str], model: M) {
        let bits: Vec<u32> = M::operands().iter().map(|kind| kind.bits() / 32).collect();
        let (width, data) = (bits[0], format!("B{}", bits[1..].iter().sum::<u32>()));
        let is_float = M::operands()[0].is_float();
        // Flat float atomics came with gfx942, and buffers got bf16 later still.
        let forms = FORMS.iter().filter(|form| match form.prefix {
            "flat" => form.frame != Frame::Scratch && !is_float,
            "buffer" => !name.ends_with("bf16"),
            prefix => prefix == "global",
        });
        for form in forms {
            let (instruction, operands) = (
                format!("{}_atomic_{name}", form.prefix),
                form.with_data(&data),
            );
            let (result, register) = match form.prefix {
                "buffer" => (String::new(), B),
                _ => (format!("D{width}, "), D),
            };
            let mut push = |text: String, usage, targets| {
                self.0
                    .push(case(&text, form.frame, form.offset, usage, model).on(targets));
            };
            let returning = format!("{instruction} {result}{operands}");
            push(
                format!("{returning} sc0"),
                Use::Returning(register),
                SINCE_GFX942,
            );
            if targets.contains(&"gfx90a") {
                push(format!("{returning} glc"), Use::Returning(register), GFX90A);
            }
            if commutes(name) {
                push(format!("{instruction} {operands}"), Use::Contended, targets);
            }
        }
    }

    fn lds<P, M: Model<P> + Copy>(&mut self, name: &str, targets: &'static [&str], model: M) {
        let width = M::operands()[0].bits() / 32;
        let data = [format!("B{width}"), format!("C{width}")][..M::operands().len() - 1].join(", ");
        let (operation, suffix) = name.rsplit_once('_').expect("a type suffix");
        let text = format!("ds_{operation}_rtn_{suffix} D{width}, A, {data} offset:8");
        self.0
            .push(case(&text, Frame::Lds, 8, Use::Returning(D), model).on(targets));
        if commutes(name) {
            let text = format!("ds_{name} A, {data} offset:8");
            self.0
                .push(case(&text, Frame::Lds, 8, Use::Contended, model).on(targets));
        }
    }

    fn both<P, M: Model<P> + Copy>(&mut self, in_memory: &str, in_lds: &str, model: M) {
        self.memory(in_memory, &TARGETS, model);
        self.lds(in_lds, &TARGETS, model);
    }
}

fn commutes(name: &str) -> bool {
    ["add", "sub", "min", "max", "and", "or"]
        .iter()
        .any(|operation| name.contains(operation))
}

fn swap<T: Value>(_old: T, new: T) -> T {
    new
}

fn swap_if<T: PartialEq>(old: T, expected: T, new: T) -> T {
    if old == expected { new } else { old }
}

#[rustfmt::skip]
pub fn all() -> Vec<Case> {
    let mut table = Table(Vec::new());
    table.both("add", "add_u32", u32::wrapping_add);
    table.both("sub", "sub_u32", u32::wrapping_sub);
    table.both("smin", "min_i32", <i32 as Ord>::min);
    table.both("smax", "max_i32", <i32 as Ord>::max);
    table.both("umin", "min_u32", <u32 as Ord>::min);
    table.both("umax", "max_u32", <u32 as Ord>::max);
    table.both("and", "and_b32", |old: u32, b: u32| old & b);
    table.both("or", "or_b32", |old: u32, b: u32| old | b);
    table.both("xor", "xor_b32", |old: u32, b: u32| old ^ b);
    table.both("inc", "inc_u32", |old: u32, limit: u32| if old >= limit { 0 } else { old + 1 });
    table.both("dec", "dec_u32", |old: u32, limit: u32| if old == 0 || old > limit { limit } else { old - 1 });
    table.both("swap", "wrxchg_b32", swap::<u32>);
    table.both("add_x2", "add_u64", u64::wrapping_add);
    table.both("smin_x2", "min_i64", <i64 as Ord>::min);
    table.both("umax_x2", "max_u64", <u64 as Ord>::max);
    table.both("swap_x2", "wrxchg_b64", swap::<u64>);
    table.both("add_f32", "add_f32", |old: f32, b: f32| old + b);
    table.both("add_f64", "add_f64", |old: f64, b: f64| old + b);
    table.both("min_f64", "min_f64", f64::min);
    table.both("max_f64", "max_f64", f64::max);
    table.lds("max_f32", &TARGETS, f32::max);

    // Memory takes the new value first, LDS the expected one.
    table.memory("cmpswap", &TARGETS, |old: u32, [new, expected]: [u32; 2]| swap_if(old, expected, new));
    table.memory("cmpswap_x2", &TARGETS, |old: u64, new: u64, expected: u64| swap_if(old, expected, new));
    table.lds("cmpst_b32", &TARGETS, swap_if::<u32>);
    table.lds("cmpst_b64", &TARGETS, swap_if::<u64>);

    let add_halves = |old: [Half; 2], b: [Half; 2]| [0, 1].map(|i| Half(old[i].0 + b[i].0));
    let add_brains = |old: [Brain; 2], b: [Brain; 2]| [0, 1].map(|i| Brain(old[i].0 + b[i].0));
    table.memory("pk_add_f16", &TARGETS, add_halves);
    table.memory("pk_add_bf16", SINCE_GFX942, add_brains);
    table.lds("pk_add_f16", SINCE_GFX942, add_halves);
    table.lds("pk_add_bf16", SINCE_GFX942, add_brains);
    table.0
}
