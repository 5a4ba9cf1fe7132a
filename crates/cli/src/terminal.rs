//! What goes to stderr: complaints and progress.

use std::fmt::Display;
use std::io::{self, Write as _};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use wavetrap_finding::Printable;

/// Prints an error or a warning to stderr.
pub fn complain(message: impl Display) {
    // With stderr closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "wavetrap: {}", Printable(message));
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn byte_progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}");
    ProgressBar::new(total)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}
