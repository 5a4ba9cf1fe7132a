//! Runs `wavetrap run` on the ROCm runtimes that CI does not have, and under other people's code.

mod case;
mod clients;
mod programs;
mod runtime;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use wavetrap_testkit::toolchain;

use crate::cost;
use runtime::{ROCM_7_2, ROCM_7_14};

#[derive(Args)]
pub struct Arguments {
    /// Run only the cases whose titles hold all these words, such as `7.14 gfx950 bug`
    words: Vec<String>,
    /// The wavetrap to try [default: the one beside this program]
    #[arg(long)]
    wavetrap: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let wavetrap = cost::binary(arguments.wavetrap)?.canonicalize()?;
    let installed = toolchain::root().join("runtimes");
    ensure!(installed.exists(), "run scripts/install-runtimes first");
    let mut folder = tempfile::tempdir()?;

    let mut cases = clients::cases(folder.path());
    cases.extend(programs::cases(&ROCM_7_2, folder.path())?);
    let on_recorder = programs::cases(&ROCM_7_14, folder.path())?;
    cases.extend_from_slice(&on_recorder);
    // A recording does not name its GPU, and is replayed as this one.
    let recordable = on_recorder.iter().filter(|case| case.target == "gfx942");
    cases.extend(recordable.map(programs::recorded));
    cases.retain(|case| {
        let title = case.title();
        arguments.words.iter().all(|word| title.contains(word))
    });
    ensure!(!cases.is_empty(), "no case has those words in its title");

    let mut failures = 0;
    for case in &cases {
        let verdict = case.check(&wavetrap, folder.path());
        failures += usize::from(verdict.is_err());
        let verdict = verdict.unwrap_or_else(|error| format!("FAILED: {error:#}"));
        println!("{:<52}{verdict}", case.title());
    }
    // The logs of failed cases are worth reading.
    folder.disable_cleanup(failures > 0);
    ensure!(failures == 0, "{failures} of {} cases failed", cases.len());
    println!("all {} cases passed", cases.len());
    Ok(())
}
