//! The device library's host-call buffer: a free stack and a ready stack of packets.
//!
//! A stack holds tagged indices: the low bits pick a packet, and 0 ends the stack.

use std::sync::atomic::Ordering;

use wavetrap_engine::{AddressSpace, MemoryError};

use crate::Error;
use crate::addresses::Region;

/// One lane's arguments, and then its results.
pub(super) type Slots = [u64; 8];

/// A wave pops the free stack without looking whether it is empty, so there must be a packet for
/// each wave that can be resident: 9,728 on the largest GPU.
const PACKETS: u64 = 1 << 14;

// The buffer starts with six words: headers, payloads, doorbell, free stack, ready stack, index mask.
const READY_STACK: u64 = 32;
/// An `amd_signal_t`: kind, value, and the mailbox without which a wave raises no interrupt.
const DOORBELL: u64 = 64;
const MAILBOX: u64 = 128;
/// A header is three words: the next packet, the active lanes, and the service beside a control word.
const HEADERS: u64 = 256;
const HEADER_BYTES: u64 = 24;
/// Where in its header a wave waits for zero.
const CONTROL: u64 = 20;
const PAYLOADS: u64 = (HEADERS + PACKETS * HEADER_BYTES).next_multiple_of(PAYLOAD_BYTES);
const PAYLOAD_BYTES: u64 = 64 * size_of::<Slots>() as u64;

pub(super) struct HostcallBuffer {
    pub address: u64,
}

impl HostcallBuffer {
    pub fn new(memory: &mut AddressSpace, region: &mut Region) -> Result<Self, Error> {
        let address = region.allocate(memory, PAYLOADS + PACKETS * PAYLOAD_BYTES)?;
        Ok(Self { address })
    }

    /// Makes every packet free.
    pub fn reset(&self, memory: &AddressSpace) -> Result<(), MemoryError> {
        const USER_SIGNAL: u64 = 1;
        let base = self.address;
        write(
            memory,
            base,
            &[
                base + HEADERS,
                base + PAYLOADS,
                base + DOORBELL,
                1,
                0,
                PACKETS - 1,
            ],
        )?;
        write(memory, base + DOORBELL, &[USER_SIGNAL, 0, base + MAILBOX])?;
        let headers = (0..PACKETS).flat_map(|index| [(index + 1) % PACKETS, 0, 0]);
        write(memory, base + HEADERS, &headers.collect::<Vec<_>>())
    }

    /// Passes each lane of each ready packet to `serve`, with the packet's service, and lets its wave
    /// go on. Stops at the first call that `serve` refuses.
    pub fn answer(
        &self,
        memory: &AddressSpace,
        mut serve: impl FnMut(u32, &mut Slots) -> Result<(), String>,
    ) -> Result<(), String> {
        let ready = memory
            .atomic_u64(self.address + READY_STACK)
            .ok_or_else(damaged)?;
        let mut top = ready.swap(0, Ordering::AcqRel);
        for _ in 0..PACKETS {
            if top == 0 {
                return Ok(());
            }
            let header = self.address + HEADERS + top % PACKETS * HEADER_BYTES;
            let payload = self.address + PAYLOADS + top % PACKETS * PAYLOAD_BYTES;
            let [next, lanes, service] = read(memory, header)?;
            for lane in (0..64).filter(|lane| lanes >> lane & 1 == 1) {
                let address = payload + lane * size_of::<Slots>() as u64;
                let mut slots = read(memory, address)?;
                serve(service as u32, &mut slots)?;
                write(memory, address, &slots).map_err(|_| damaged())?;
            }
            let control = memory.atomic_u32(header + CONTROL).ok_or_else(damaged)?;
            control.store(0, Ordering::Release);
            top = next;
        }
        Err(damaged())
    }
}

fn damaged() -> String {
    "a host call through a damaged buffer".into()
}

fn read<const N: usize>(memory: &AddressSpace, address: u64) -> Result<[u64; N], String> {
    let mut words = [0; N];
    memory
        .read(address, bytemuck::cast_slice_mut(&mut words))
        .map_err(|_| damaged())?;
    Ok(words)
}

fn write(memory: &AddressSpace, address: u64, words: &[u64]) -> Result<(), MemoryError> {
    memory.write(address, bytemuck::cast_slice(words))
}
