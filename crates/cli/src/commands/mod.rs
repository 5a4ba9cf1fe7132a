//! The commands. Each file has an `Arguments` and a `run`.

use anyhow::Result;
use clap::Subcommand;

use crate::status::Status;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {}
    }
}
