//! What the mnemonics of memory instructions say.

use crate::access::{Action, Atomic, Transfer};

/// A transfer, and the half of the register that it uses if it is a `d16` form.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub transfer: Transfer,
    pub half: Option<u8>,
}

/// Sizes as flat and buffer instructions and as DS instructions spell them: bytes, and signedness.
const SIZES: [(&[&str], u8, bool); 10] = [
    (&["byte", "ubyte", "b8", "u8"], 1, false),
    (&["sbyte", "i8"], 1, true),
    (&["short", "ushort", "b16", "u16"], 2, false),
    (&["sshort", "i16"], 2, true),
    (&["dword", "b32"], 4, false),
    (&["dwordx2", "b64"], 8, false),
    (&["dwordx3", "b96"], 12, false),
    (&["dwordx4", "b128"], 16, false),
    (&["dwordx8"], 32, false),
    (&["dwordx16"], 64, false),
];

/// Reads `load_dword`, `store_short_d16_hi`, `read_u8` or `atomic_add_x2`.
pub(super) fn parse(name: &str) -> Option<Named> {
    let (verb, rest) = name.split_once('_')?;
    let (rest, half) = match rest.split_once("_d16") {
        Some((size, high)) => (size, Some(u8::from(high == "_hi"))),
        None => (rest, None),
    };
    if verb == "atomic" {
        let (rest, is_wide) = rest
            .strip_suffix("_x2")
            .map_or((rest, false), |rest| (rest, true));
        return atomic(rest, is_wide);
    }
    let &(_, size, signed) = SIZES.iter().find(|(names, ..)| names.contains(&rest))?;
    let action = match verb {
        "load" | "read" if signed => Action::LoadSigned,
        "load" | "read" => Action::Load,
        "store" | "write" => Action::Store,
        _ => return None,
    };
    Some(named(action, size, half))
}

/// Reads a DS atomic such as `min_i32`, from which `_rtn` has been taken out.
pub(super) fn parse_lds_atomic(name: &str) -> Option<Named> {
    let (operation, kind) = name.rsplit_once('_')?;
    let name = match (operation, &kind[..1]) {
        ("min" | "max", "i") => format!("s{operation}"),
        ("min" | "max", "u") => format!("u{operation}"),
        (_, "f") | ("pk_add", _) => name.to_string(),
        _ => operation.to_string(),
    };
    atomic(&name, kind.ends_with("64"))
}

fn atomic(name: &str, is_wide: bool) -> Option<Named> {
    let atomic = match name {
        "swap" | "wrxchg" => Atomic::Swap,
        "cmpswap" | "cmpst" => Atomic::CompareSwap,
        "cmpst_f32" | "cmpst_f64" => Atomic::CompareSwapFloat,
        "add" => Atomic::Add,
        "sub" => Atomic::Subtract,
        "rsub" => Atomic::SubtractReversed,
        "smin" => Atomic::SignedMin,
        "smax" => Atomic::SignedMax,
        "umin" => Atomic::UnsignedMin,
        "umax" => Atomic::UnsignedMax,
        "and" => Atomic::And,
        "or" => Atomic::Or,
        "xor" => Atomic::Xor,
        "mskor" => Atomic::MaskOr,
        "inc" => Atomic::Increment,
        "dec" => Atomic::Decrement,
        "add_f32" | "add_f64" => Atomic::FloatAdd,
        "min_f32" | "min_f64" => Atomic::FloatMin,
        "max_f32" | "max_f64" => Atomic::FloatMax,
        "pk_add_f16" => Atomic::PackedF16Add,
        "pk_add_bf16" => Atomic::PackedBf16Add,
        _ => return None,
    };
    let size = if is_wide || name.ends_with("f64") {
        8
    } else {
        4
    };
    Some(named(Action::Atomic(atomic), size, None))
}

fn named(action: Action, size: u8, half: Option<u8>) -> Named {
    let transfer = Transfer {
        action,
        size,
        is_coherent: false,
    };
    Named { transfer, half }
}
