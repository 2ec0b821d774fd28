//! The small library that Kokkos loads as its tool. It turns regions and kernel labels into ROCTx
//! ranges, which the tracer records.
//!
//! Kokkos loads only one tool, so this one loads the user's and passes every callback on. It is apart
//! from the tracer, whose exports would take the place of that tool's own functions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Names the user's tool.
pub const NEXT_TOOL: &CStr = c"ROCPROF_RS_KOKKOS_TOOL";

static PUSH: AtomicUsize = AtomicUsize::new(0);
static POP: AtomicUsize = AtomicUsize::new(0);
static NEXT_LIBRARY: AtomicUsize = AtomicUsize::new(0);

#[cfg(preload)]
#[used]
// SAFETY: the section holds pointers to functions that need no arguments.
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

/// Our own symbols become global only after this, so the user's tool binds to its own.
pub extern "C" fn start() {
    // SAFETY: all arguments are C strings, and a failed `dlopen` has a message.
    unsafe {
        PUSH.store(libc::dlsym(libc::RTLD_DEFAULT, c"roctxRangePushA".as_ptr()) as usize, Relaxed);
        POP.store(libc::dlsym(libc::RTLD_DEFAULT, c"roctxRangePop".as_ptr()) as usize, Relaxed);
        let path = libc::getenv(NEXT_TOOL.as_ptr());
        if path.is_null() || *path == 0 {
            return;
        }
        let library = libc::dlopen(path, libc::RTLD_NOW | libc::RTLD_GLOBAL);
        if library.is_null() {
            let reason = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            let text =
                format!("rocprof-rs: cannot load your Kokkos tool: {}\n", reason.escape_debug());
            libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
            return;
        }
        NEXT_LIBRARY.store(library as usize, Relaxed);
        for (name, next) in CALLBACKS {
            next.store(libc::dlsym(library, name.as_ptr().cast()) as usize, Relaxed);
        }
    }
}

/// Calls a function that takes no more than three integers, if there is one.
///
/// # Safety
/// The arguments must be the function's.
unsafe fn call(function: &AtomicUsize, [a, b, c]: [usize; 3]) {
    type Function = unsafe extern "C-unwind" fn(usize, usize, usize);
    // SAFETY: by the caller's promise.
    unsafe {
        if let Some(function) =
            std::mem::transmute::<usize, Option<Function>>(function.load(Relaxed))
        {
            function(a, b, c);
        }
    }
}

macro_rules! callbacks {
    (begins: $($begin:ident)*; ends: $($end:ident)*; passed_on: $($other:ident)*; own: $($own:ident)*) => {
        #[allow(non_upper_case_globals, reason = "each is named after its callback")]
        mod next {
            use super::AtomicUsize;

            $(pub static $begin: AtomicUsize = AtomicUsize::new(0);)*
            $(pub static $end: AtomicUsize = AtomicUsize::new(0);)*
            $(pub static $other: AtomicUsize = AtomicUsize::new(0);)*
            $(pub static $own: AtomicUsize = AtomicUsize::new(0);)*
        }

        static CALLBACKS: &[(&str, &AtomicUsize)] = &[
            $((concat!(stringify!($begin), "\0"), &next::$begin),)*
            $((concat!(stringify!($end), "\0"), &next::$end),)*
            $((concat!(stringify!($other), "\0"), &next::$other),)*
            $((concat!(stringify!($own), "\0"), &next::$own),)*
        ];

        $(
            /// The id is the other tool's to fill, since our ranges nest. A region has only the label.
            ///
            /// # Safety
            /// The arguments must be as Kokkos documents them.
            #[cfg_attr(preload, unsafe(no_mangle))]
            pub unsafe extern "C-unwind" fn $begin(label: *const c_char, device: usize, id: usize) {
                // SAFETY: by the caller's promise.
                unsafe {
                    call(&PUSH, [label as usize, 0, 0]);
                    call(&next::$begin, [label as usize, device, id]);
                }
            }
        )*
        $(
            /// # Safety
            /// The argument must be as Kokkos documents it.
            #[cfg_attr(preload, unsafe(no_mangle))]
            pub unsafe extern "C-unwind" fn $end(id: usize) {
                // SAFETY: by the caller's promise.
                unsafe {
                    call(&next::$end, [id, 0, 0]);
                    call(&POP, [0; 3]);
                }
            }
        )*
        $(
            /// A jump leaves the arguments where they are, some of which are structures on the stack.
            #[cfg_attr(preload, unsafe(no_mangle))]
            #[unsafe(naked)]
            pub extern "C" fn $other() {
                std::arch::naked_asm!(
                    "mov rax, [rip + {}]", "test rax, rax", "jz 2f", "jmp rax", "2:", "ret",
                    sym next::$other,
                )
            }
        )*
    };
}

callbacks! {
    begins: kokkosp_begin_parallel_for kokkosp_begin_parallel_reduce kokkosp_begin_parallel_scan
        kokkosp_push_profile_region;
    ends: kokkosp_end_parallel_for kokkosp_end_parallel_reduce kokkosp_end_parallel_scan
        kokkosp_pop_profile_region;
    passed_on: kokkosp_init_library kokkosp_finalize_library kokkosp_parse_args kokkosp_print_help
        kokkosp_begin_fence kokkosp_end_fence kokkosp_allocate_data kokkosp_deallocate_data
        kokkosp_begin_deep_copy kokkosp_end_deep_copy kokkosp_dual_view_sync kokkosp_dual_view_modify
        kokkosp_create_profile_section kokkosp_start_profile_section kokkosp_stop_profile_section
        kokkosp_destroy_profile_section kokkosp_profile_event kokkosp_declare_metadata
        kokkosp_provide_tool_programming_interface kokkosp_declare_input_type
        kokkosp_declare_output_type kokkosp_request_values kokkosp_begin_context kokkosp_end_context
        kokkosp_declare_optimization_goal;
    own: kokkosp_request_tool_settings
}

/// Kokkos would wait for the GPU around every kernel and region, unless its tool declines that.
///
/// # Safety
/// `settings` must be Kokkos's, which begin with that switch.
#[cfg_attr(preload, unsafe(no_mangle))]
pub unsafe extern "C-unwind" fn kokkosp_request_tool_settings(count: usize, settings: *mut c_void) {
    // SAFETY: by the caller's promise.
    unsafe {
        if NEXT_LIBRARY.load(Relaxed) == 0 {
            settings.cast::<bool>().write(false);
        }
        call(&next::kokkosp_request_tool_settings, [count, settings as usize, 0]);
    }
}
