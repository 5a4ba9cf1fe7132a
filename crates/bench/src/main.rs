//! Measures wavetrap beside its peers.

use clap::Parser;

/// Measures wavetrap beside its peers. Build it with --release.
#[derive(Parser)]
enum Command {}

fn main() -> anyhow::Result<()> {
    match Command::try_parse()? {}
}
