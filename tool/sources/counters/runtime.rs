//! The HSA runtime, for the command's own child processes, which have no program to load it.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::mem::{MaybeUninit, transmute};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const FILE: &str = "libhsa-runtime64.so.1";

pub struct Runtime {
    library: *mut c_void,
    init: unsafe extern "C" fn() -> u32,
}

impl Runtime {
    /// Loads the library without initialising it. A bare file name is sought by the loader.
    pub fn open(path: &Path) -> Option<Self> {
        let name = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the names are C strings, and this is the signature of hsa_init.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY);
            let init = (!library.is_null()).then(|| libc::dlsym(library, c"hsa_init".as_ptr()))?;
            let init = transmute::<*mut c_void, Option<unsafe extern "C" fn() -> u32>>(init)?;
            Some(Self { library, init })
        }
    }

    pub fn path(&self) -> Option<PathBuf> {
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: on success, dladdr fills in the structure with the name of a loaded library.
        unsafe {
            (libc::dladdr(self.init as *const c_void, info.as_mut_ptr()) != 0).then(|| {
                OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into()
            })
        }
    }

    /// Whether it, or a preloaded library on its behalf, can offer its table to the SDK.
    pub fn has_handshake(&self) -> bool {
        let name = c"rocprofiler_register_library_api_table";
        [self.library, libc::RTLD_DEFAULT]
            .into_iter()
            // SAFETY: both are valid handles, and the name is a C string.
            .any(|scope| !unsafe { libc::dlsym(scope, name.as_ptr()) }.is_null())
    }

    /// Undoes `initialize`.
    pub fn shut_down(&self) {
        // SAFETY: the name is a C string, and this is the function's signature.
        unsafe {
            let function = libc::dlsym(self.library, c"hsa_shut_down".as_ptr());
            transmute::<*mut c_void, Option<unsafe extern "C" fn() -> u32>>(function).map(|f| f());
        }
    }

    /// The error is an `hsa_status_t`.
    pub fn initialize(&self) -> Result<(), u32> {
        // SAFETY: hsa_init has no preconditions.
        match unsafe { (self.init)() } {
            0 => Ok(()),
            status => Err(status),
        }
    }
}
