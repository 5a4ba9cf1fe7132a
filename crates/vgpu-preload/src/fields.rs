//! Reading and writing the structures of the driver's interface by offset.

use bytemuck::Pod;

/// The structures grow from version to version, so a field past the end reads as 0 and is not written.
pub trait Fields {
    fn field<T: Pod>(&self, at: usize) -> T;
    fn set<T: Pod>(&mut self, at: usize, value: T);

    fn u32(&self, at: usize) -> u32 {
        self.field(at)
    }

    fn u64(&self, at: usize) -> u64 {
        self.field(at)
    }
}

impl Fields for [u8] {
    fn field<T: Pod>(&self, at: usize) -> T {
        self.get(at..at + size_of::<T>())
            .map_or(T::zeroed(), bytemuck::pod_read_unaligned)
    }

    fn set<T: Pod>(&mut self, at: usize, value: T) {
        if let Some(place) = self.get_mut(at..at + size_of::<T>()) {
            place.copy_from_slice(bytemuck::bytes_of(&value));
        }
    }
}

/// Memory that the ROCm runtime has handed over by address.
///
/// # Safety
/// The range must be valid, and not otherwise used, for as long as the result is.
pub unsafe fn callers_bytes<'a>(address: u64, length: usize) -> &'a mut [u8] {
    if address == 0 {
        return &mut [];
    }
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut(address as usize),
            length,
        )
    }
}
