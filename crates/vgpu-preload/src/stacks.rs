//! Host call stacks: taken as addresses on every allocation and launch, and named only for a report.

use std::collections::HashMap;
use std::ptr;
use std::sync::Mutex;

use crate::images::Image;
use crate::lock;

/// The id of a stack that is not known.
pub const NO_STACK: u64 = u64::MAX;

const DEEPEST: usize = 48;

/// The libraries between a program and us.
const RUNTIME: [&str; 3] = ["libhsa-runtime64", "libamdhip64", "/proc/"];

#[derive(Default)]
pub struct Stacks(Mutex<HashMap<Box<[usize]>, u64>>);

impl Stacks {
    /// The id of the caller's stack.
    pub fn capture(&self) -> u64 {
        let (mut frames, mut depth) = ([0; DEEPEST], 0);
        backtrace::trace(|frame| {
            frames[depth] = frame.ip().expose_provenance();
            depth += 1;
            depth < DEEPEST
        });
        let mut known = lock(&self.0);
        let next = known.len() as u64;
        let id = known.get(&frames[..depth]).copied();
        id.unwrap_or_else(|| *known.entry(frames[..depth].into()).or_insert(next))
    }

    /// The program's frames of a stack, innermost first, down to `main`.
    pub fn describe(&self, id: u64) -> Vec<String> {
        let frames = lock(&self.0)
            .iter()
            .find(|(_, known)| **known == id)
            .map(|(frames, _)| frames.clone());
        let images = Image::all();
        let placed = frames.iter().flatten().filter_map(|&address| {
            Some((address, images.iter().find(|image| image.holds(address))?))
        });
        let mut lines = Vec::new();
        for (address, image) in placed.skip_while(|(_, image)| is_runtime(image)) {
            let place = format!("{}+{:#x}", image.file_name(), address - image.bias);
            let before = lines.len();
            let mut is_main = false;
            backtrace::resolve(ptr::with_exposed_provenance_mut(address), |symbol| {
                let Some(name) = symbol.name().and_then(|name| name.as_str()) else {
                    return;
                };
                let source = symbol.filename().zip(symbol.lineno());
                let source = source.map(|(file, line)| format!("{}:{line}", file.display()));
                is_main |= name == "main";
                lines.push(format!(
                    "{} at {}",
                    wavetrap_finding::readable_name(name),
                    source.as_ref().unwrap_or(&place)
                ));
            });
            if lines.len() == before {
                lines.push(place);
            }
            if is_main {
                break;
            }
        }
        lines
    }
}

fn is_runtime(image: &Image) -> bool {
    let path = image.path.to_string_lossy();
    RUNTIME.iter().any(|part| path.contains(part))
}
