//! `wavetrap info`: what a recording holds, and what it lacks.

use anyhow::Result;
use clap::Args;
use wavetrap_hrr::{Process, Summary};

use crate::info::{Info, json, text};
use crate::output::{Format, Output};
use crate::source::Source;
use crate::status::Status;
use crate::terminal;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// List every event with its fields
    #[arg(long)]
    events: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: Arguments) -> Result<Status> {
    let Arguments {
        source,
        events,
        output,
    } = arguments;
    let archive = source.open()?;
    output.destination.spare(&source.path)?;
    for process in &archive.processes {
        output
            .destination
            .spare(&process.path().join("manifest.json"))?;
    }
    let info = Info {
        path: &source.path,
        processes: summarise(&archive.processes)?,
        unreadable: &archive.unreadable,
        lists_events: events,
    };
    output.destination.write(|out| match output.format {
        Format::Text => text::write(out, &info),
        Format::Json => json::write(out, &info),
    })?;
    archive.unreadable.iter().for_each(terminal::complain);
    Ok(if archive.unreadable.is_empty() {
        Status::Clean
    } else {
        Status::Failed
    })
}

fn summarise(processes: &[Process]) -> Result<Vec<(&Process, Summary)>> {
    let sizes = processes.iter().map(Process::events_size);
    let bar = terminal::byte_progress(sizes.fold(0, u64::saturating_add));
    let summaries = processes.iter().map(|process| {
        let done = bar.position();
        Ok((
            process,
            Summary::of(process, |position| bar.set_position(done + position))?,
        ))
    });
    summaries.collect()
}
