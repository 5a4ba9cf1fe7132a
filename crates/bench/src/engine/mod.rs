//! Times six kernels on the engine, on Oclgrind and on PoCL.
//!
//! A time is the least process CPU time of several launches on one thread, from enqueue to
//! completion. The output is reset before each launch and verified after it.

mod device;
mod peers;
mod workloads;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use peers::{Host, OCLGRIND, POCL};
use workloads::Kernel;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");

/// How many times faster than Oclgrind the engine must be.
const TARGET_EACH: f64 = 100.0;
const TARGET_MEAN: f64 = 300.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kernels to time [default: all]
    kernels: Vec<Kernel>,
    /// Time the engine alone
    #[arg(long)]
    no_peers: bool,
    /// Launches of each kernel on the engine
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    launches: u32,
    /// Use the engine's portable path instead of the best SIMD of this processor
    #[arg(long)]
    portable: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let kernels = match arguments.kernels.as_slice() {
        [] => Kernel::value_variants(),
        chosen => chosen,
    };
    let host = (!arguments.no_peers).then(Host::build).transpose()?;
    print!("kernel     wave-instructions  ns each  engine ms");
    if host.is_some() {
        print!("  PoCL ms  engine/PoCL  Oclgrind ms  Oclgrind/engine  target");
    }
    println!();

    let mut speedups = Vec::new();
    for &kernel in kernels {
        speedups.extend(print_row(kernel, arguments, host.as_ref())?);
    }
    let mut met = speedups.iter().all(|&speedup| speedup >= TARGET_EACH);
    if arguments.kernels.is_empty() && host.is_some() {
        let logarithms: f64 = speedups.iter().map(|speedup| speedup.ln()).sum();
        let mean = (logarithms / speedups.len() as f64).exp();
        println!("{:<85}{}", "geometric mean", verdict(mean, TARGET_MEAN));
        met &= mean >= TARGET_MEAN;
    }
    ensure!(met, "the engine missed a target");
    Ok(())
}

/// Times one kernel. With peers, returns how many times faster than Oclgrind the engine was.
fn print_row(kernel: Kernel, arguments: &Arguments, host: Option<&Host>) -> Result<Option<f64>> {
    let workload = kernel.workload();
    let name = workload.name;
    let (time, instructions) = device::time(&workload, arguments).context(name)?;
    let engine = time.as_secs_f64() * 1e3;
    let each = engine * 1e6 / instructions as f64;
    let row = format!("{name:<10} {instructions:>17} {each:>8.1} {engine:>10.3}");
    let Some(host) = host else {
        println!("{row}");
        return Ok(None);
    };
    let pocl = host.time(&POCL, &workload).context(name)?.as_secs_f64() * 1e3;
    let oclgrind = host.time(&OCLGRIND, &workload).context(name)?.as_secs_f64() * 1e3;
    let (slowdown, speedup) = (engine / pocl, oclgrind / engine);
    let verdict = verdict(speedup, TARGET_EACH);
    println!("{row} {pocl:>8.3} {slowdown:>12.1} {oclgrind:>12.0}  {verdict}");
    Ok(Some(speedup))
}

fn verdict(speedup: f64, target: f64) -> String {
    let word = if speedup >= target { "met" } else { "MISSED" };
    format!("{speedup:>15.0}  {target} {word}")
}
