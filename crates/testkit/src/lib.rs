//! Builds test kernels with the pinned toolchain.
