//! One pass over one log.

use std::io::Read;

use crate::Log;
use crate::read::{self, Error, Needles};

/// Reads a log, which `source` names in the evidence.
pub fn examine(source: &str, input: impl Read) -> Result<Log, Error> {
    let summary = read::scan(input, &Needles::new(["Memory access fault"]), |_| {})?;
    Ok(Log {
        source: source.to_owned(),
        line_count: summary.line_count,
        cut_off: summary.cut_off,
        ..Log::default()
    })
}
