//! What goes to stderr, and how strangers' text is made safe for a terminal.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};

/// Shows a value on one line, with the characters that would steer a terminal spelled out.
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for character in self.0.to_string().chars() {
            match character {
                '\\' | '\'' | '"' => text.push(character),
                _ => write!(text, "{}", character.escape_debug())?,
            }
        }
        formatter.pad(&text)
    }
}

/// Prints an error or a warning to stderr.
pub fn complain(message: impl Display) {
    // With stderr closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "wavetrap: {}", Printable(message));
}
