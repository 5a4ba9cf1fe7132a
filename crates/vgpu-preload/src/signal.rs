//! HSA signals, as a GPU sees them: a handle is the address of this structure.

use std::sync::atomic::Ordering;

use crate::driver::Driver;
use crate::gpu::{Gpu, ticks};
use crate::queue;

pub const KIND: usize = 0;
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;
/// Of a doorbell: the queue that it belongs to.
pub const QUEUE: usize = 48;

pub fn value(gpu: &Gpu, signal: u64) -> Option<i64> {
    gpu.load(signal.wrapping_add(VALUE))
        .map(|value| value as i64)
}

/// Says that a packet, begun at `started`, is done.
pub fn complete(driver: &Driver, gpu: &Gpu, signal: u64, started: u64) {
    if signal != 0 {
        gpu.store(signal.wrapping_add(START_TIME), started);
        gpu.store(signal.wrapping_add(END_TIME), ticks());
        change(driver, gpu, signal, |value| value.wrapping_sub(1));
    }
}

/// Changes the value, and wakes whoever waits for it.
pub fn change(driver: &Driver, gpu: &Gpu, signal: u64, new: impl Fn(u64) -> u64) {
    // Read first: the waiter may reuse the signal as soon as it sees the value.
    let mailbox = gpu
        .load(signal.wrapping_add(MAILBOX))
        .filter(|&mailbox| mailbox != 0);
    let event = gpu.load(signal.wrapping_add(EVENT)).unwrap_or(0) as u32;
    if let Some(value) = gpu.memory().atomic_u64(signal.wrapping_add(VALUE)) {
        value.update(Ordering::SeqCst, Ordering::SeqCst, new);
    }
    if let Some(mailbox) = mailbox {
        gpu.store(mailbox, event.into());
        driver.events.set(event);
    }
    queue::wake_waiting(driver);
}
