//! `wavetrap hip-worker`, the process in which `--device gpu` runs HIP.

use anyhow::{Context, Result};

use crate::status::Status;

pub fn run() -> Result<Status> {
    // SAFETY: this process does nothing else.
    unsafe { wavetrap_rocm::serve() }.context("this command is for wavetrap's own use")?;
    Ok(Status::Clean)
}
