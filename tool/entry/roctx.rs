//! ROCTx's functions, for programs that are linked against one of its libraries or look them up.

use std::ffi::c_int;

use crate::sources::roctx::{self, EXPORTS};

macro_rules! exports {
    ($($name:ident -> $result:ty = $wrapper:ident;)*) => {$(
        #[cfg_attr(preload, unsafe(no_mangle))]
        #[allow(non_snake_case, reason = "the library's name")]
        pub extern "C-unwind" fn $name(argument: usize) -> $result {
            roctx::$wrapper::<EXPORTS>(argument)
        }
    )*};
}

exports! {
    roctxMarkA -> () = mark;
    roctxRangePushA -> c_int = push;
    roctxRangePop -> c_int = pop;
    roctxRangeStartA -> u64 = start;
    roctxRangeStop -> () = stop;
    roctxProfilerPause -> c_int = pause;
    roctxProfilerResume -> c_int = resume;
    roctxNameOsThread -> c_int = name_thread;
}
