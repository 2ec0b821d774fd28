//! Tells the code of ROCm, of languages and of installed packages from the user's, by what the
//! trace holds, so that it reads the same on every machine.

use std::sync::LazyLock;

use wildmatch::WildMatch;

use super::modules::{Module, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    User,
    Library,
    /// Native code of Python itself.
    Interpreter,
    /// A library's header, whichever module it was compiled into.
    Header,
    /// It has no source of its own, so it is never anybody's line.
    Compiler,
}

/// Whether a text matches one of these globs, which have blanks between them.
macro_rules! matches_any {
    ($text:expr, $globs:literal) => {{
        static GLOBS: LazyLock<Vec<WildMatch>> =
            LazyLock::new(|| $globs.split_whitespace().map(WildMatch::new).collect());
        let text = String::from_utf8_lossy($text);
        GLOBS.iter().any(|glob| glob.matches(&text))
    }};
}

pub fn author_of_python(file: &[u8]) -> Author {
    let is_generated = matches_any!(file, "<frozen?* <eval_with_key>* <__array_function__*");
    if is_generated || is_installed(file) { Author::Library } else { Author::User }
}

pub fn author_of_native(module: &Module, source: &Source) -> Author {
    let (path, function) = (&module.build.path[..], &source.function[..]);
    let name = file_name(path);
    if matches_any!(name, "python python? python?.* libpython?.*")
        || function.starts_with(b"_PyEval_EvalFrame")
    {
        Author::Interpreter
    } else if matches_any!(function, "*__device_stub__* _start __hip_module_?tor*") {
        Author::Compiler
    } else if source.is_packaged || is_installed(&source.file) || is_header(source) {
        Author::Header
    } else if !path.starts_with(b"/")
        || module.is_packaged
        || is_installed(path)
        || is_runtime(name)
    {
        Author::Library
    } else {
        Author::User
    }
}

/// `file` holds the code object, and is empty for one in memory. So the name must tell for what a
/// library unpacks or generates, and for its templates that are compiled into their users.
pub fn is_librarys_kernel(file: &[u8], mangled: &[u8]) -> bool {
    is_installed(file)
        || is_runtime(file_name(file))
        || matches_any!(
            mangled,
            "__amd_rocclr_* Cijk_* Custom_Cijk_* MIOpen* miopen* naive_conv_* igemm_* fft_rtc_* \
             triton_???_fused* attn_fwd bwd_kernel_d* *ncclDevKernel* *ncclKernel* *rcclGenericKernel* \
             *mscclKernel* _Z??rocblas_* _ZL??rocblas_* _ZN9rocsolver* _ZN9rocsparse* _ZN12rocrand_impl* \
             _ZN7rocprim* _ZN6hipcub* _ZN6thrust* _ZN2ck* _ZN7ck_tile* _ZN5aiter* _ZN2at*"
        )
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Whatever lies there was installed or generated, be it a source file or a module.
fn is_installed(path: &[u8]) -> bool {
    matches_any!(
        path,
        "/opt/rocm* /opt/amdgpu* /opt/conda/* /bin/* /lib/* /lib64/* /nix/store/* \
         /usr/bin/* /usr/include/* /usr/lib/* /usr/lib64/* /usr/libexec/* /usr/share/* \
         /usr/local/include/* /usr/local/lib/* /usr/local/lib64/* \
         */site-packages/* */dist-packages/* */lib/python3.*/* */lib64/python3.*/* \
         */torchinductor_*/* */.triton/*"
    )
}

/// Code of a language or of ROCm that is compiled into its users, wherever that is installed.
fn is_header(source: &Source) -> bool {
    if source.file.is_empty() {
        // Not `std::`: if such a function calls HIP, the user's code was inlined into it.
        let start = source.function.split(|byte| b"<(".contains(byte)).next().unwrap_or_default();
        let name = start.rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        return matches_any!(name, "thrust::* rocprim::* hipcub::*");
    }
    matches_any!(
        &source.file,
        "*/include/c++/* */lib/gcc/* */lib/clang/*/include/* /rustc/* */.cargo/registry/* \
         */include/hip/hip_* */include/hip/amd_detail/* */include/hsa/hsa* */include/thrust/* \
         */include/rocprim/* */include/hipcub/* */include/rocrand/* */include/hiprand/* \
         */include/ck/* */include/ck_tile/*"
    )
}

/// The libraries of ROCm, of languages and of rocprof-rs, wherever they are installed.
fn is_runtime(name: &[u8]) -> bool {
    matches_any!(
        name,
        "librocprof-rs-* libamdhip64.* libamdocl64.* libamd_comgr* libamd_smi.* libhsa-* \
         libhsakmt.* libhiprtc* libhipblas* libhipfft* libhiprand* libhipsolver* libhipsparse* \
         libhiptensor* librocblas* librocfft* librocrand* librocsolver* librocsparse* \
         librocalution* librocshmem* librocdecode* librocjpeg* librocm-* librocm_* librocprofiler* \
         libroctracer* libroctx* libMIOpen* libmigraphx* librccl* libOpenCL.* \
         libmpi.* libmpi_* libmpich* libmpifort* libopen_mpi* libkokkos* libtrilinos_kokkos* \
         libc.* libc-?.* libpthread.* libpthread-?.* ld-linux* ld-?.* libstdc++.* libc++* libgcc_s* \
         libgomp* libomp.* libomptarget* libgfortran* libffi.* libffi-* _ctypes.*"
    )
}
