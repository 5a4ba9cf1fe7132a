//! Faults that a virtual GPU acts out, for testing tools and monitors.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A way to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// A launch raises a memory fault.
    PageFault,
    /// A launch never ends.
    Hang,
    /// A launch meets an uncorrectable memory error.
    Ecc,
    /// A bit flips in VRAM that a launch has written.
    BitFlip,
    /// A launch gets float products wrong.
    WrongResult,
    /// An allocation of VRAM fails.
    FailedAllocation,
    /// The driver cannot be opened.
    FailedStart,
}

const NAMES: [(&str, Fault); 7] = [
    ("page-fault", Fault::PageFault),
    ("hang", Fault::Hang),
    ("ecc", Fault::Ecc),
    ("bit-flip", Fault::BitFlip),
    ("wrong-result", Fault::WrongResult),
    ("failed-allocation", Fault::FailedAllocation),
    ("failed-start", Fault::FailedStart),
];

impl Fault {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }
}

/// A fault, and when it strikes. Each process counts its own launches and allocations on each GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Injection {
    /// What happens.
    pub fault: Fault,
    /// The one GPU that it happens on, or all.
    pub gpu: Option<u32>,
    /// How many occasions pass unharmed first.
    pub after: u64,
    /// How many are struck, or all that follow.
    pub times: Option<u64>,
}

impl Injection {
    /// Whether it strikes a GPU's occasion with this number, counted from 0.
    pub fn strikes(&self, gpu: u32, occasion: u64) -> bool {
        let struck_before = occasion.checked_sub(self.after);
        self.gpu.is_none_or(|only| only == gpu)
            && struck_before.is_some_and(|count| self.times.is_none_or(|times| count < times))
    }
}

/// Reads `FAULT[,gpu=N][,after=N][,times=N]`.
impl FromStr for Injection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let Some(&(_, fault)) = NAMES.iter().find(|(known, _)| *known == name) else {
            return Err(format!(
                "expected one of {}",
                NAMES.map(|(name, _)| name).join(", ")
            ));
        };
        let mut injection = Self {
            fault,
            gpu: None,
            after: 0,
            times: None,
        };
        for part in parts {
            let setting = part
                .split_once('=')
                .map(|(key, value)| (key, value.parse::<u32>()));
            match setting {
                _ if fault == Fault::FailedStart => {
                    return Err(format!("{name} takes no settings"));
                }
                Some(("gpu", Ok(index))) => injection.gpu = Some(index),
                Some(("after", Ok(count))) => injection.after = count.into(),
                Some(("times", Ok(count))) => injection.times = Some(count.into()),
                _ => return Err(format!("expected gpu=N, after=N or times=N, not {part}")),
            }
        }
        Ok(injection)
    }
}
