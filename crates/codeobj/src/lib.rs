//! Reads AMDGPU code objects, offload bundles, kernel metadata and source lines.
