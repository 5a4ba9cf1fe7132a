//! The address space, as the host uses it.

use wavetrap_engine::{AddressSpace, Backing, MemoryError};

const BASE: u64 = 0x7f00_0000_0000;
const MIB: u64 = 1 << 20;

fn space(size: u64) -> AddressSpace {
    let mut memory = AddressSpace::default();
    memory.allocate(BASE, size, 1).unwrap();
    memory
}

fn read(memory: &AddressSpace, address: u64, size: u64) -> Vec<u8> {
    let mut bytes = vec![0xee; size as usize];
    memory.read(address, &mut bytes).unwrap();
    bytes
}

#[test]
fn an_allocation_larger_than_the_host_can_be_written_and_cleared() {
    let size = 1 << 40;
    let memory = space(size);
    memory.write(BASE + size - 2, &[1, 2]).unwrap();
    assert_eq!(read(&memory, BASE + size - 3, 3), [0, 1, 2]);
    memory.fill(BASE + 1, size - 2, &[0]).unwrap();
    assert_eq!(read(&memory, BASE + size - 3, 3), [0, 0, 2]);
    let refused = memory.fill(BASE, size, &[1]);
    assert!(matches!(refused, Err(MemoryError::TooLarge(_))));
}

#[test]
fn a_write_that_leaves_mapped_memory_changes_nothing() {
    let memory = space(4);
    let refused = memory.write(BASE + 2, &[7; 3]);
    assert!(matches!(refused, Err(MemoryError::Unmapped(at)) if at == BASE + 4));
    assert_eq!(read(&memory, BASE, 4), [0; 4]);
}

#[test]
fn a_pattern_keeps_its_phase_through_a_long_fill() {
    let memory = space(MIB);
    memory.fill(BASE, MIB, &[1, 2, 3]).unwrap();
    let expected: Vec<u8> = (0..MIB).map(|at| (at % 3 + 1) as u8).collect();
    assert_eq!(read(&memory, BASE, MIB), expected);
}

#[test]
fn overlapping_copies_move_the_old_bytes() {
    for (to, from) in [(5, 0), (0, 5)] {
        let memory = space(MIB + 5);
        let in_hole = |at| (200_000..700_000).contains(&at);
        let byte = |at| if in_hole(at) { 0 } else { (at % 251) as u8 };
        let mut expected: Vec<u8> = (0..MIB + 5).map(byte).collect();
        memory.write(BASE, &expected).unwrap();
        memory.copy(BASE + to, BASE + from, MIB).unwrap();
        expected.copy_within(from as usize..(from + MIB) as usize, to as usize);
        assert_eq!(read(&memory, BASE, MIB + 5), expected);
    }
}

#[test]
fn aliases_share_bytes_when_one_is_split() {
    let (mut memory, backing) = (AddressSpace::default(), Backing::new(MIB).unwrap());
    memory.map(BASE, MIB, &backing, 0).unwrap();
    memory.map(BASE + 2 * MIB, 64, &backing, 8192).unwrap();
    memory.unmap(BASE, 4096, 2);
    memory.write(BASE + 8193, &[9]).unwrap();
    assert_eq!(read(&memory, BASE + 2 * MIB, 2), [0, 9]);
}

#[test]
fn absurd_ranges_are_errors() {
    let mut memory = AddressSpace::default();
    for (base, size) in [
        (BASE, 0),
        (BASE, u64::MAX),
        (u64::MAX, 2),
        (1, u64::MAX - 1),
        (BASE, 1 << 60),
    ] {
        assert!(
            memory.allocate(base, size, 1).is_err(),
            "{base:#x} + {size:#x}"
        );
    }
    assert!(
        memory
            .map(BASE, 8192, &Backing::new(4096).unwrap(), 0)
            .is_err()
    );
}
