//! The memory that describes one launch to its kernel.
//!
//! One block holds the dispatch packet, the queue, the grid barrier and the arguments, so that a
//! launch costs one write, and launches in flight together share nothing.

use std::collections::HashMap;

use wavetrap_codeobj::{ArgumentKind, Hidden};
use wavetrap_engine::{AddressSpace, Dispatch, PRIVATE_APERTURE, SHARED_APERTURE};

use crate::addresses::{ABSENT, Region};
use crate::{Error, Kernel, Launch};

const PACKET: usize = 0;
const GRID_BARRIER: usize = 128;
const QUEUE: usize = 256;
const ARGUMENTS: usize = 512;
/// The widest scalar load may start at the last argument.
const PADDING: usize = 64;

/// HIP launches every grid as three-dimensional.
const DIMENSIONS: u16 = 3;

/// Blocks that no launch is using, by size.
#[derive(Debug, Default)]
pub(crate) struct Pool(HashMap<usize, Vec<u64>>);

/// A launch's block, and a copy of what the launch starts with.
#[derive(Debug)]
pub(crate) struct Block {
    address: u64,
    bytes: Vec<u8>,
}

/// Where the runtime's services lie for one launch; 0 for those that its kernel does not ask for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Services {
    pub hostcall: u64,
    pub printf: u64,
    pub heap: u64,
}

impl Pool {
    pub fn take(
        &mut self,
        kernarg_bytes: usize,
        memory: &mut AddressSpace,
        region: &mut Region,
    ) -> Result<Block, Error> {
        let size = (ARGUMENTS + kernarg_bytes + PADDING).next_power_of_two();
        let address = match self.0.get_mut(&size).and_then(Vec::pop) {
            Some(address) => address,
            None => region.allocate(memory, size as u64)?,
        };
        Ok(Block {
            address,
            bytes: vec![0; size],
        })
    }

    pub fn give_back(&mut self, block: &Block) {
        self.0
            .entry(block.bytes.len())
            .or_default()
            .push(block.address);
    }
}

impl Block {
    /// The arguments as they were at launch.
    pub fn arguments(&self) -> &[u8] {
        &self.bytes[ARGUMENTS..]
    }

    /// Fills the block and writes it to device memory. The group size must have been checked.
    pub fn describe(
        &mut self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        services: Services,
        id: u64,
        memory: &AddressSpace,
    ) -> Result<Dispatch, Error> {
        let dispatch = Dispatch {
            target: kernel.module().target(),
            kernel_object: kernel.descriptor().address,
            kernarg: self.address + ARGUMENTS as u64,
            packet: self.address + PACKET as u64,
            queue: self.address + QUEUE as u64,
            id,
            grid: launch.grid,
            group: launch.group,
            lds_bytes: kernel.lds_bytes(launch),
            private_bytes: kernel.private_bytes(launch),
        };
        self.put_packet(&dispatch);
        self.put_queue();
        if launch.cooperative {
            self.put_grid_barrier(launch);
        }
        self.put(ARGUMENTS, launch.arguments);
        for argument in &kernel.metadata().arguments {
            if let ArgumentKind::Hidden(hidden) = &argument.kind {
                let value = self.hidden_value(hidden, launch, services)?.to_le_bytes();
                let width = value.len().min(argument.size as usize);
                self.put(ARGUMENTS + argument.offset as usize, &value[..width]);
            }
        }
        memory.write(self.address, &self.bytes)?;
        Ok(dispatch)
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// `hsa_kernel_dispatch_packet_t`.
    fn put_packet(&mut self, dispatch: &Dispatch) {
        const KERNEL_DISPATCH: u16 = 2;
        self.put(PACKET, &KERNEL_DISPATCH.to_le_bytes());
        self.put(PACKET + 2, &DIMENSIONS.to_le_bytes());
        self.put(
            PACKET + 4,
            dispatch.group.map(u16::to_le_bytes).as_flattened(),
        );
        self.put(
            PACKET + 12,
            dispatch.grid.map(u32::to_le_bytes).as_flattened(),
        );
        self.put(PACKET + 24, &dispatch.private_bytes.to_le_bytes());
        self.put(PACKET + 28, &dispatch.lds_bytes.to_le_bytes());
        self.put(PACKET + 32, &dispatch.kernel_object.to_le_bytes());
        self.put(PACKET + 40, &dispatch.kernarg.to_le_bytes());
    }

    /// `amd_queue_t`, of which compiled code reads only the apertures.
    fn put_queue(&mut self) {
        self.put(QUEUE + 64, &SHARED_APERTURE.to_le_bytes()[4..]);
        self.put(QUEUE + 68, &PRIVATE_APERTURE.to_le_bytes()[4..]);
    }

    /// The device library's `mg_info` for a launch on one GPU, and after it the counter that it points to.
    fn put_grid_barrier(&mut self, launch: &Launch<'_>) {
        let groups = (0..3).map(|axis| launch.grid[axis].div_ceil(launch.group[axis].into()));
        let groups = groups.fold(1, u32::saturating_mul);
        let work_items = launch
            .grid
            .into_iter()
            .map(u64::from)
            .fold(1, u64::saturating_mul);
        let (counter, grids) = (self.address + GRID_BARRIER as u64 + 64, 1u32);
        self.put(GRID_BARRIER, &counter.to_le_bytes());
        self.put(GRID_BARRIER + 12, &grids.to_le_bytes());
        self.put(GRID_BARRIER + 24, &work_items.to_le_bytes());
        self.put(GRID_BARRIER + 40, &groups.to_le_bytes());
    }

    fn hidden_value(
        &self,
        hidden: &Hidden,
        launch: &Launch<'_>,
        services: Services,
    ) -> Result<u64, Error> {
        let grid = launch.grid.map(u64::from);
        let group = launch.group.map(u64::from);
        Ok(match *hidden {
            Hidden::BlockCount(axis) => grid[axis] / group[axis],
            Hidden::GroupSize(axis) => group[axis],
            Hidden::Remainder(axis) => grid[axis] % group[axis],
            Hidden::GridDims => DIMENSIONS.into(),
            Hidden::DynamicLdsSize => launch.dynamic_lds_bytes.into(),
            Hidden::PrivateBase => PRIVATE_APERTURE >> 32,
            Hidden::SharedBase => SHARED_APERTURE >> 32,
            Hidden::Queue => self.address + QUEUE as u64,
            Hidden::PrintfBuffer => services.printf,
            Hidden::HostcallBuffer => services.hostcall,
            Hidden::Heap => services.heap,
            Hidden::MultigridSync if launch.cooperative => self.address + GRID_BARRIER as u64,
            Hidden::MultigridSync | Hidden::GlobalOffset(_) | Hidden::Unused => 0,
            // Unoptimised kernels all list these, so only using one can be refused.
            Hidden::DefaultQueue | Hidden::CompletionAction => ABSENT.start.midpoint(ABSENT.end),
            Hidden::Unknown(ref name) => {
                return Err(Error::Unsupported(format!("the argument {name}")));
            }
        })
    }
}
