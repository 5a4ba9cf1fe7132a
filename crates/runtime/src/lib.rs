//! Loads code objects into the engine, launches their kernels and answers their host calls.
