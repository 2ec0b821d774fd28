//! What one pass collects, and its way from the launcher to the traced processes.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::filter::Filter;
use super::name::CounterName;

/// Lines of `key=value`. Its presence is what switches counters on.
const REQUEST: &str = "ROCPROF_RS_COUNTERS";
const ROCM_ROOT: &str = "ROCPROF_RS_ROCM_ROOT";
const SDK_TOOL: &str = "ROCPROF_RS_SDK_TOOL";

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub counters: Vec<CounterName>,
    /// The time between samples of the device. Without it, each kernel is counted.
    pub interval: Option<Duration>,
    /// Empty for all.
    pub gpus: Vec<u32>,
    pub filter: Filter,
    pub rocm_root: Option<PathBuf>,
    /// The library that exports `rocprofiler_configure`.
    pub sdk_tool: PathBuf,
}

impl Request {
    /// No filter may hold a line break.
    pub fn to_environment(&self) -> Vec<(String, OsString)> {
        fn lines(key: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
            values.into_iter().map(|value| format!("{key}={}\n", value.to_string())).collect()
        }
        let request = [
            lines("counter", &self.counters),
            lines("interval", self.interval.map(|interval| interval.as_nanos())),
            lines("gpu", &self.gpus),
            lines("dispatches", self.filter.dispatches),
            lines("kernel", &self.filter.kernels),
            lines("include", &self.filter.include),
            lines("exclude", &self.filter.exclude),
            lines("iterations", [&self.filter.iterations]),
        ];
        vec![
            (REQUEST.into(), request.concat().into()),
            (ROCM_ROOT.into(), self.rocm_root.clone().unwrap_or_default().into()),
            (SDK_TOOL.into(), self.sdk_tool.clone().into()),
        ]
    }

    /// Keeps a run without counters from inheriting those of an outer run.
    pub fn none_in_environment() -> Vec<(String, OsString)> {
        env::var_os(REQUEST).map(|_| (REQUEST.into(), OsString::new())).into_iter().collect()
    }

    /// `None` if no counters were asked for.
    pub fn from_environment() -> Option<Result<Self, String>> {
        let text = env::var(REQUEST).ok().filter(|text| !text.is_empty())?;
        let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let sdk_tool = path(SDK_TOOL).unwrap_or_default();
        let mut request = Self { rocm_root: path(ROCM_ROOT), sdk_tool, ..Self::default() };
        let damaged = text.lines().find(|line| request.read_line(line).is_none());
        Some(damaged.map_or(Ok(request), |line| Err(format!("{REQUEST} is damaged at {line:?}"))))
    }

    fn read_line(&mut self, line: &str) -> Option<()> {
        fn parse<T: FromStr>(value: &str) -> Option<T> {
            value.parse().ok()
        }
        let (key, value) = line.split_once('=')?;
        match key {
            "counter" => self.counters.push(parse(value)?),
            "interval" => self.interval = Some(Duration::from_nanos(parse(value)?)),
            "gpu" => self.gpus.push(parse(value)?),
            "dispatches" => self.filter.dispatches = Some(parse(value)?),
            "kernel" => self.filter.kernels.push(value.into()),
            "include" => self.filter.include = Some(parse(value)?),
            "exclude" => self.filter.exclude = Some(parse(value)?),
            "iterations" => self.filter.iterations = parse(value)?,
            _ => return None,
        }
        Some(())
    }
}
