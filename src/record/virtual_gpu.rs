//! The simulated GPU that a program can be given.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// For what is `None`, the library has a default.
#[derive(Clone)]
pub struct VirtualGpu {
    pub count: Option<i64>,
    pub kernel_time: Option<Duration>,
    pub log: Option<PathBuf>,
}

impl VirtualGpu {
    pub fn environment(&self) -> std::io::Result<Vec<(String, OsString)>> {
        let settings = [
            ("GPUS", self.count.map(|count| count.to_string().into())),
            ("KERNEL_NS", self.kernel_time.map(|time| time.as_nanos().to_string().into())),
            ("LOG", self.log.as_ref().map(std::path::absolute).transpose()?.map(OsString::from)),
        ];
        Ok(settings
            .into_iter()
            .filter_map(|(name, value)| Some((format!("ROCPROF_RS_VGPU_{name}"), value?)))
            .collect())
    }
}
