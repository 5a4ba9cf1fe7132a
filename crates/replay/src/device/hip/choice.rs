//! Which GPU to replay on.

use std::cmp::Reverse;

use wavetrap_rocm::Request;

use super::{Hip, Link, Memory};
use crate::code::{Library, serves};
use crate::device::{Cpu, Device, executes};
use crate::survey::Survey;
use crate::{Error, GpuOptions};

/// A GPU that has the recording's architecture, and room for it.
pub(crate) struct Choice<'a> {
    options: &'a GpuOptions,
    gpu: wavetrap_rocm::Device,
    /// The worker that listed the GPUs, until the first pass takes it.
    link: Option<Link>,
}

impl<'a> Choice<'a> {
    pub fn make(
        options: &'a GpuOptions,
        library: &mut Library<'_>,
        survey: &Survey,
    ) -> Result<Self, Error> {
        let mut link = Link::start(options)?;
        let gpus = link.set_up(&Request::Devices)?;
        let gpu = choose(
            gpus,
            options.ordinal,
            &library.fitting_processors(),
            survey.peak_bytes,
        )
        .map_err(Error::NoGpu)?;
        library.prefer(&gpu.processor);
        Ok(Self {
            options,
            gpu,
            link: Some(link),
        })
    }

    /// The GPU in a process that has not used it yet.
    pub fn open(&mut self, layout: Cpu) -> Result<Box<dyn Device>, Error> {
        let mut link = self
            .link
            .take()
            .map_or_else(|| Link::start(self.options), Ok)?;
        let ordinal = self.gpu.ordinal;
        link.set_up::<u64>(&Request::Select { ordinal })?;
        Ok(Box::new(Hip {
            layout,
            memory: Memory::new(&mut link),
            link,
            gpu: self.gpu.clone(),
            modules: Default::default(),
            is_ordered: Default::default(),
            timings: Default::default(),
        }))
    }
}

fn choose(
    mut gpus: Vec<wavetrap_rocm::Device>,
    ordinal: Option<u32>,
    targets: &[String],
    needed_bytes: u64,
) -> Result<wavetrap_rocm::Device, String> {
    let shown = Vec::from_iter(
        gpus.iter()
            .map(|gpu| format!("gpu:{} is a {}", gpu.ordinal, gpu.processor)),
    )
    .join(", ");
    gpus.retain(|gpu| ordinal.is_none_or(|ordinal| ordinal == gpu.ordinal));
    if gpus.is_empty() {
        return Err(format!("HIP shows no such GPU ({shown})"));
    }
    gpus.retain(|gpu| {
        targets.is_empty() || targets.iter().any(|target| serves(target, &gpu.processor))
    });
    let Some(gpu) = gpus.into_iter().min_by_key(|gpu| Reverse(gpu.memory.free)) else {
        return Err(format!(
            "the recording is for {}, and {shown}",
            targets.join(" or ")
        ));
    };
    if !executes(&gpu.processor) {
        return Err(format!("wavetrap cannot read code for {}", gpu.processor));
    }
    if gpu.memory.free < needed_bytes {
        let [needed, free, total] =
            [needed_bytes, gpu.memory.free, gpu.memory.total].map(|bytes| bytes >> 20);
        let ordinal = gpu.ordinal;
        return Err(format!(
            "the recording needs {needed} MiB, and gpu:{ordinal} has {free} of {total} MiB free"
        ));
    }
    Ok(gpu)
}
