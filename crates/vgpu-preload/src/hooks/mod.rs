//! The functions that we export in place of other libraries'.

mod drm;
mod files;
mod runtime;

use std::ffi::{c_int, c_void};
use std::io;

use crate::images::Image;
pub use runtime::list_of_loaded_code;

/// The function that a hook stands in front of, looked up on first use.
macro_rules! next {
    ($name:ident: $type:ty, in $library:expr) => {{
        use std::sync::atomic::{AtomicPtr, Ordering};
        static FOUND: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        let mut found = FOUND.load(Ordering::Relaxed);
        if found.is_null() {
            found = $crate::hooks::find(concat!(stringify!($name), "\0"), $library);
            FOUND.store(found, Ordering::Relaxed);
        }
        // SAFETY: the symbol is a function of this type, as its library's header declares.
        unsafe { std::mem::transmute::<*mut std::ffi::c_void, Option<$type>>(found) }
    }};
}
use next;

/// A library that was opened privately, as Python opens them, is out of `RTLD_NEXT`'s reach.
fn find(symbol: &str, library: &str) -> *mut c_void {
    // SAFETY: the symbol ends with a NUL, and `open_loaded` gives a valid handle or `RTLD_NEXT`.
    unsafe {
        let found = libc::dlsym(libc::RTLD_NEXT, symbol.as_ptr().cast());
        match found.is_null() {
            true => libc::dlsym(open_loaded(library), symbol.as_ptr().cast()),
            false => found,
        }
    }
}

/// A handle of the loaded library whose file name holds `part`.
fn open_loaded(part: &str) -> *mut c_void {
    let is_it = |image: &Image| !image.path.is_empty() && image.file_name().contains(part);
    let image = Image::all().into_iter().find(is_it);
    image.map_or(libc::RTLD_NEXT, |image| {
        // SAFETY: the path is a C string, and nothing new is loaded.
        unsafe { libc::dlopen(image.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }
    })
}

/// A result as a system call gives it.
fn with_errno(outcome: io::Result<c_int>) -> c_int {
    outcome.unwrap_or_else(|error| {
        // SAFETY: it is this thread's `errno`.
        unsafe { *libc::__errno_location() = error.raw_os_error().unwrap_or(libc::EIO) };
        -1
    })
}
