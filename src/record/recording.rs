//! All that there is to know about one run of the program.

use std::path::PathBuf;

use rocprof_rs::settings::{Domains, Settings};
use rocprof_rs::sources::counters::request::Request;

use super::program::Program;
use super::schedule::Schedule;
use super::virtual_gpu::VirtualGpu;
use crate::folder::claim::Destination;

#[derive(Clone)]
pub struct Recording {
    pub program: Program,
    pub destination: Destination,
    /// If false, the program runs without the tracer, and nothing is written.
    pub is_traced: bool,
    /// What the tracer is to do. The path of the trace is filled in once the folder is claimed.
    pub settings: Settings,
    pub chosen: Chosen,
    pub schedule: Schedule,
    pub starts_paused: bool,
    /// With no counter in it, the run only traces.
    pub request: Request,
    /// The request's list of GPUs was written for any machine, so it may name some that are absent.
    pub may_lack_gpus: bool,
    pub virtual_gpu: Option<VirtualGpu>,
    /// Further libraries for the program.
    pub preload: Vec<PathBuf>,
    pub quiet: bool,
    /// `file:line`, if an input file asked for the run.
    pub origin: Option<String>,
}

/// The sources that the user chose, and so will miss if the trace lacks them.
#[derive(Clone, Copy, Default)]
pub struct Chosen {
    /// `None` if the choice was left to the default.
    pub domains: Option<Domains>,
    /// Most programs make no ROCTx call, so it is missed only if it had a flag of its own.
    pub roctx_by_name: bool,
}

impl Recording {
    /// Records `domains` from start to end, with no counters.
    pub fn new(program: Program, destination: Destination, domains: Domains) -> Self {
        Self {
            program,
            destination,
            is_traced: true,
            settings: Settings { domains, ..Settings::default() },
            chosen: Chosen { domains: Some(domains), roctx_by_name: false },
            schedule: Schedule::default(),
            starts_paused: false,
            request: Request::default(),
            may_lack_gpus: false,
            virtual_gpu: None,
            preload: Vec::new(),
            quiet: false,
            origin: None,
        }
    }

    pub fn has_counters(&self) -> bool {
        !self.request.counters.is_empty()
    }
}

pub fn counts_kernels(request: &Request) -> bool {
    !request.counters.is_empty() && request.interval.is_none()
}

pub fn counter_names(request: &Request) -> Vec<String> {
    request.counters.iter().map(ToString::to_string).collect()
}

/// Points an error at the line of an input file, if one asked for the run.
pub fn blame(origin: Option<&str>, error: anyhow::Error) -> anyhow::Error {
    match origin {
        Some(origin) => error.context(origin.to_owned()),
        None => error,
    }
}
