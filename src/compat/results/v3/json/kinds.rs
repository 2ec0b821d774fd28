//! The two numbers that say what a record is, and the table in which readers look them up.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::render::sdk::{ALLOCATIONS, COPIES, MARKERS, kinds};

/// In the order of the SDK's numbers, which some readers have built in.
const KINDS: &str = "NONE HSA_CORE_API HSA_AMD_EXT_API HSA_IMAGE_EXT_API HSA_FINALIZE_EXT_API \
    HIP_RUNTIME_API HIP_COMPILER_API MARKER_CORE_API MARKER_CONTROL_API MARKER_NAME_API MEMORY_COPY \
    KERNEL_DISPATCH SCRATCH_MEMORY CORRELATION_ID_RETIREMENT RCCL_API OMPT MEMORY_ALLOCATION \
    RUNTIME_INITIALIZATION ROCDECODE_API ROCJPEG_API HIP_STREAM HIP_RUNTIME_API_EXT \
    HIP_COMPILER_API_EXT ROCDECODE_API_EXT KFD_EVENT_PAGE_MIGRATE KFD_EVENT_PAGE_FAULT KFD_EVENT_QUEUE \
    KFD_EVENT_UNMAP_FROM_GPU KFD_EVENT_DROPPED_EVENTS KFD_PAGE_MIGRATE KFD_PAGE_FAULT KFD_QUEUE \
    MARKER_CORE_RANGE_API";
pub const KERNEL_ENDED: &str = "KERNEL_DISPATCH_COMPLETE";

#[derive(Serialize)]
pub struct Kind {
    kind: String,
    operations: Vec<String>,
    #[serde(skip)]
    numbers: FxHashMap<String, usize>,
}

impl Kind {
    fn named(name: &str) -> Self {
        Self { kind: name.into(), operations: Vec::new(), numbers: FxHashMap::default() }
    }
}

/// The functions of an API are numbered as they first appear, and so are kinds that the SDK lacks.
#[derive(Serialize)]
pub struct Kinds(Vec<Kind>);

impl Kinds {
    pub fn new() -> Self {
        let mut all = Self(KINDS.split(' ').map(Kind::named).collect());
        let fixed: [(&str, &[&str]); 4] = [
            (kinds::COPY, &COPIES.map(|(name, _)| name)),
            (kinds::KERNEL, &["KERNEL_DISPATCH_NONE", "KERNEL_DISPATCH_ENQUEUE", KERNEL_ENDED]),
            (kinds::ALLOCATION, &ALLOCATIONS),
            (kinds::MARKER, &MARKERS),
        ];
        for (kind, operations) in fixed {
            operations.iter().for_each(|operation| _ = all.numbers(kind, operation));
        }
        all
    }

    pub fn numbers(&mut self, kind: &str, operation: &str) -> [usize; 2] {
        let place = self.0.iter().position(|known| known.kind == kind).unwrap_or_else(|| {
            self.0.push(Kind::named(kind));
            self.0.len() - 1
        });
        let Kind { operations, numbers, .. } = &mut self.0[place];
        if !numbers.contains_key(operation) {
            numbers.insert(operation.into(), operations.len());
            operations.push(operation.into());
        }
        [place, numbers[operation]]
    }
}
