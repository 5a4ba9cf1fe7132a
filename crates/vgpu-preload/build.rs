//! Keeps the library's threads away from the dynamic loader's lock.
//!
//! glibc takes that lock to register a thread-local destructor, and holds it while `dlopen` runs a
//! constructor, which may be waiting for a kernel. With the weak symbol renamed to one that nothing
//! defines, the standard library keeps its own list of destructors.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__cxa_thread_atexit_impl");
    println!("cargo::rerun-if-changed=build.rs");
}
