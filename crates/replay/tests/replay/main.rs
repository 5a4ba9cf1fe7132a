//! Replays of ROCm's own recordings, and of recordings written here over compiled kernels.

mod rocm;
