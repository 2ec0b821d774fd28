//! Makes the traced process a tool of the SDK.
//!
//! The SDK takes any loaded library that exports `rocprofiler_configure` as a reason to parse them
//! all, and rocprofiler-register aborts if it sees that name and no SDK. So a small library of its
//! own exports it and forwards to us, and it is named only once the SDK has been loaded.

use std::env;
use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::request::Request;
use super::sdk::{Result, Sdk};
use super::{NO_HANDSHAKE, abi, dispatch, gpus, locate, report_failure, sampler};
use crate::capture::Process;
use crate::format::events::Runtime;
use crate::settings::settings;
use crate::sys::elf;
use crate::sys::thread::as_guest;

struct Client {
    sdk: Sdk,
    request: &'static Request,
}

static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
static INITIALIZED: AtomicBool = AtomicBool::new(false);
static HSA_OFFERED: AtomicBool = AtomicBool::new(false);

fn request() -> Option<&'static Request> {
    static REQUEST: OnceLock<Option<Request>> = OnceLock::new();
    let read = || settings().and(Request::from_environment())?.map_err(|e| report_failure(&e)).ok();
    REQUEST.get_or_init(read).as_ref()
}

/// Whether the SDK has started for our sake.
pub fn is_running() -> bool {
    INITIALIZED.load(Relaxed)
}

fn client() -> Option<&'static Client> {
    CLIENT.get()?.as_ref()
}

/// Call this before a runtime's handshake is passed on: the first one starts the SDK's tools.
pub fn before_handshake() {
    CLIENT
        .get_or_init(|| load(request()?).map_err(|error| report_failure(&error.to_string())).ok());
}

fn load(request: &'static Request) -> Result<Client> {
    let runtime = elf::find_map(|library| library.function("hsa_init").map(|_| library.path));
    let runtime = runtime.map(|path| Path::new(OsStr::from_bytes(path.to_bytes())));
    let path = locate::find(request.rocm_root.as_deref(), runtime)?;
    // The SDK would abort the program over this.
    if !request.sdk_tool.is_file() {
        return Err(format!("no counters: {} is gone", request.sdk_tool.display()).into());
    }
    let sdk = Sdk::open(&path)?;
    name_our_tool(&request.sdk_tool, &path);
    if let Some(process) = Process::get() {
        let (path, version) = (path.as_os_str().as_bytes(), sdk.version.as_bytes());
        process.fact(&Runtime { name: b"sdk", path, version, route: b"register" });
    }
    Ok(Client { sdk, request })
}

#[expect(unsafe_code)]
fn name_our_tool(tool: &Path, sdk: &Path) {
    let theirs = env::var_os("ROCP_TOOL_LIBRARIES").unwrap_or_default();
    let mut tools: Vec<PathBuf> = env::split_paths(&theirs).collect();
    tools.retain(|other| other != tool && !other.as_os_str().is_empty());
    // SDK 1.0 drops the last entry of a list, so that one is empty.
    tools.extend([tool.into(), PathBuf::new()]);
    // SAFETY: another thread could be reading the environment, but there is no other way to name a
    // tool beside the program's own, and the SDK sets variables at this same point.
    unsafe {
        env::set_var("ROCP_TOOL_LIBRARIES", env::join_paths(tools).unwrap_or_else(|_| tool.into()));
        // A child that inherits the list, but not us, aborts unless it can find the SDK.
        env::set_var("ROCPROFILER_REGISTER_LIBRARY", sdk);
    }
}

/// Call this once the HSA runtime's handshake has been passed on.
pub fn after_hsa_handshake() {
    let again = HSA_OFFERED.swap(true, Relaxed);
    let Some(client) = client() else { return };
    if !INITIALIZED.load(Relaxed) {
        report_failure(
            "no counters: rocprofiler-sdk did not start our tool. Either the program started the SDK \
             before us, or ROCPROFILER_REGISTER_ENABLED or ROCPROFILER_REGISTER_FORCE_LOAD is 0",
        );
    } else if again {
        report_failure(
            "the HSA runtime was started again, and rocprofiler-sdk may not count there",
        );
    } else if let Some(interval) = client.request.interval {
        sampler::start(interval);
    }
}

/// At exit, before the GPU's work is written out.
pub fn finish() {
    if request().is_some()
        && crate::sources::gpu::Gpu::get().is_some()
        && !HSA_OFFERED.load(Relaxed)
    {
        report_failure(NO_HANDSHAKE);
    }
    dispatch::finish();
}

/// Introduces us to the SDK, if counters are wanted.
pub fn introduce(id: &mut abi::ClientId) -> Option<&'static abi::ConfigureResult> {
    static TOOL: abi::ConfigureResult = abi::ConfigureResult {
        size: size_of::<abi::ConfigureResult>(),
        initialize: Some(initialize),
        finalize: Some(finalize),
        tool_data: 0,
    };
    client()?;
    id.name = c"rocprof-rs".as_ptr();
    Some(&TOOL)
}

extern "C" fn initialize(_finalizer: *const c_void, _data: usize) -> c_int {
    INITIALIZED.store(true, Relaxed);
    as_guest(|| {
        if let Some(Err(error)) =
            client().zip(Process::get()).map(|(client, process)| configure(client, process))
        {
            report_failure(&format!("no counters: {error}"));
        }
    });
    0
}

fn configure(Client { sdk, request }: &'static Client, process: &'static Process) -> Result<()> {
    let gpus = gpus::Gpu::select(sdk, &request.gpus)?;
    gpus::define_events(sdk, &gpus, &request.counters)?;
    match request.interval {
        Some(_) => sampler::create(sdk, &gpus, &request.counters, process),
        None => dispatch::start(sdk, &gpus, request),
    }
}

extern "C" fn finalize(_data: usize) {
    as_guest(sampler::stop);
}
