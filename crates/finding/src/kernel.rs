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

/// Whether a name that a log printed, perhaps demangled, wrapped or cut short, can be this symbol's.
pub fn is_same_kernel(printed: &str, symbol: &str) -> bool {
    // Demanglers disagree on how to write types, so only the function's own name is compared.
    let stem = |name: &str| {
        let name = readable_name(name).replace("(anonymous namespace)", "");
        let name = name.trim_start_matches("void ").trim_end_matches(".kd");
        name.split(['<', '('])
            .next()
            .unwrap_or_default()
            .replace(' ', "")
    };
    match printed.split_once("...").or(printed.split_once('…')) {
        Some((head, _)) => symbol.starts_with(head) || stem(symbol).starts_with(&stem(head)),
        None => stem(printed) == stem(symbol),
    }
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
    fn a_printed_name_is_known_in_any_spelling() {
        for (printed, is_same) in [
            ("_Z5scalePfi.kd", true),
            ("scale(float*, int)", true),
            ("_Z5sca...", true),
            ("sca…", true),
            ("scale_rows(float*, int)", false),
            ("_Z6gat...", false),
        ] {
            assert_eq!(is_same_kernel(printed, "_Z5scalePfi"), is_same, "{printed}");
        }
    }
}
