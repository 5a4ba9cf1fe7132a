//! Reads logs, and finds the GPU faults that they show.

pub mod read;
