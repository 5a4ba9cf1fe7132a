//! Measures wavetrap beside its peers.

mod info;

use clap::Parser;

/// Measures wavetrap beside its peers. Build it with --release.
#[derive(Parser)]
enum Command {
    /// `wavetrap info` on a generated recording of 13 million events, beside `cat`
    Info(info::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Info(arguments) => info::run(arguments),
    }
}
