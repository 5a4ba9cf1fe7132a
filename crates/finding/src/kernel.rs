//! What a kernel's name says.

use std::fmt;

/// Substitutions let a short symbol expand exponentially. Real names stay far below this.
const MAX_DEMANGLED_BYTES: usize = 32 << 10;

/// The name as it reads in the source, or as it is when it is no C++ symbol.
pub fn readable_name(symbol: &str) -> String {
    demangle(symbol).unwrap_or_else(|| symbol.to_owned())
}

fn demangle(symbol: &str) -> Option<String> {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let symbol = Some(symbol.trim_end_matches(".kd")).filter(|name| name.starts_with("_Z"))?;
    let mut name = Bounded::default();
    cpp_demangle::Symbol::new(symbol)
        .ok()?
        .structured_demangle(&mut name, &Default::default())
        .ok()?;
    Some(name.0)
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// The library that a name points to, spelled as AMD's triage scripts spell it.
pub(crate) fn family(symbol: &str) -> String {
    if symbol.starts_with("Cijk_") {
        tensile_family(symbol)
    } else if symbol.starts_with("_ZN2at6native") || symbol.contains("at::native::") {
        "pytorch_kernel".to_owned()
    } else {
        "other".to_owned()
    }
}

fn tensile_family(symbol: &str) -> String {
    let is_tile = |part: &&str| {
        part.strip_prefix("MT")
            .is_some_and(|sides| sides.split('x').all(|side| side.parse::<u32>().is_ok()))
    };
    let stream_k = symbol.split('_').find_map(|part| match part {
        "SK3" => Some("streamk"),
        "SK2" => Some("streamk_variant"),
        _ => None,
    });
    let parts = [
        Some("hipblaslt_gemm"),
        symbol.split('_').find(is_tile),
        stream_k,
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cpp_symbols_are_demangled() {
        assert_eq!(readable_name("_Z5scalePfi.kd"), "scale(float*, int)");
        for name in ["f", "triton_", "_Z90cut_short"] {
            assert_eq!(readable_name(name), name);
        }
    }

    #[test]
    fn a_name_that_doubles_with_each_argument_stays_mangled() {
        let doublings = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
            .chars()
            .map(|last| format!("S_IS{last}_S{last}_E"));
        let pieces = Vec::from_iter(std::iter::once("_Z1f1PIiiE".to_owned()).chain(doublings));
        assert_eq!(
            readable_name(&pieces[..2].concat()),
            "f(P<int, int>, P<P<int, int>, P<int, int> >)"
        );
        assert_eq!(readable_name(&pieces.concat()), pieces.concat());
    }

    #[test]
    fn families_follow_the_name() {
        for (symbol, expected) in [
            (
                "Cijk_Alik_Bljk_BBS_MT128x192x128_SK3_WS64",
                "hipblaslt_gemm/MT128x192x128/streamk",
            ),
            (
                "Cijk_Ailk_Bljk_SB_MT64x64x8_SK0_WS64",
                "hipblaslt_gemm/MT64x64x8",
            ),
            ("_ZN2at6native13reduce_kernelEv", "pytorch_kernel"),
            ("_ZN4vllm15rms_norm_kernelEv", "other"),
        ] {
            assert_eq!(family(symbol), expected);
        }
    }
}
