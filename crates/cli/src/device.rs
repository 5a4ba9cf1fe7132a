//! The options that say where to replay.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use wavetrap_replay::GpuOptions;

pub const WORKER_COMMAND: &str = "hip-worker";
const WATCHDOG_SECONDS: u32 = 60;

#[derive(Args)]
pub struct DeviceChoice {
    /// Where to replay: cpu, gpu (the one with the most free memory) or gpu:N. A fault can reset a GPU
    #[arg(long, default_value = "cpu", value_parser = device)]
    device: Device,
    /// On a GPU, do not wait for each launch. A fault then has no event or kernel
    #[arg(long, conflicts_with = "timing")]
    no_sync: bool,
    /// On a GPU, do not put allocations at their recorded addresses
    #[arg(long)]
    no_placement: bool,
    /// On a GPU, call a launch hung after this long; 0 is never [default: 60]
    #[arg(long, value_name = "SECONDS")]
    watchdog: Option<u32>,
    /// On a GPU, report how long each kernel took
    #[arg(long)]
    timing: bool,
}

#[derive(Clone, Copy)]
enum Device {
    Cpu,
    Gpu(Option<u32>),
}

impl DeviceChoice {
    /// `None` for the CPU.
    pub fn gpu(&self) -> Result<Option<GpuOptions>> {
        let Device::Gpu(ordinal) = self.device else {
            let given = [
                ("--no-sync", self.no_sync),
                ("--no-placement", self.no_placement),
                ("--watchdog", self.watchdog.is_some()),
                ("--timing", self.timing),
            ];
            if let Some((flag, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
                bail!("{flag} needs --device gpu");
            }
            return Ok(None);
        };
        let program = std::env::current_exe().context("cannot find wavetrap's own file")?;
        let seconds = self.watchdog.unwrap_or(WATCHDOG_SECONDS);
        Ok(Some(GpuOptions {
            worker: (program, vec![WORKER_COMMAND.into()]),
            ordinal,
            synchronizes: !self.no_sync,
            places: !self.no_placement,
            times: self.timing,
            watchdog: (seconds > 0).then(|| Duration::from_secs(seconds.into())),
        }))
    }
}

fn device(name: &str) -> Result<Device, &'static str> {
    match (name, name.strip_prefix("gpu:").map(str::parse)) {
        ("cpu", _) => Ok(Device::Cpu),
        ("gpu", _) => Ok(Device::Gpu(None)),
        (_, Some(Ok(ordinal))) => Ok(Device::Gpu(Some(ordinal))),
        _ => Err("expected cpu, gpu or gpu:N"),
    }
}
