//! The table of the APIs whose calls can be recorded.
//!
//! An API is one row here and a description of its functions in `metadata/NAME.api`. The wrappers,
//! the events, the streams and the command's flags all follow from those two. The build script
//! reads this file too, so it imports nothing.

pub const APIS: &[Api] = &[
    Api {
        name: "hip",
        title: "HIP",
        stream_class: 2,
        suffixes: ["Begin", "End"],
        groups: &[
            Group { table: "hip", word: "hip", flag: "hip-runtime", is_default: true },
            Group::optional("hip_compiler", "hip-compiler"),
        ],
        reach: Reach::HipTables,
        queues_gpu_work: true,
        is_in_sys_trace: true,
        records_own_calls: false,
    },
    Api {
        name: "hsa",
        title: "HSA",
        stream_class: 3,
        suffixes: ["_begin", "_end"],
        groups: &[
            Group::optional("core", "hsa-core"),
            Group::optional("amd", "hsa-amd"),
            Group::optional("image", "hsa-image"),
            Group::optional("finalizer", "hsa-finalizer"),
        ],
        reach: Reach::HsaTables,
        queues_gpu_work: true,
        is_in_sys_trace: true,
        records_own_calls: true,
    },
    Api {
        name: "rccl",
        title: "RCCL",
        stream_class: 13,
        suffixes: ["_begin", "_end"],
        groups: &[Group { table: "rccl", word: "rccl", flag: "rccl", is_default: true }],
        reach: Reach::Symbols(&["ncclAllReduce", "ncclCommInitRank", "ncclCommCuDevice"]),
        queues_gpu_work: true,
        is_in_sys_trace: true,
        records_own_calls: false,
    },
    Api {
        name: "mpi",
        title: "MPI",
        stream_class: 14,
        suffixes: ["_begin", "_end"],
        groups: &[Group::optional("mpi", "mpi")],
        // Other tools define only the names without the P.
        reach: Reach::Symbols(&["PMPI_Init", "PMPI_Comm_rank", "PMPI_Type_size_x"]),
        queues_gpu_work: false,
        is_in_sys_trace: false,
        records_own_calls: false,
    },
];

pub struct Api {
    /// Gives the flag `--NAME-trace`, the stream `NAME_api`, and the domain that readers show.
    pub name: &'static str,
    /// The name in a sentence.
    pub title: &'static str,
    /// The CTF id of its streams, which is part of the trace format. 0 to 15 are taken.
    pub stream_class: u8,
    /// What follows a function's name in its begin event and in its end event.
    pub suffixes: [&'static str; 2],
    pub groups: &'static [Group],
    pub reach: Reach,
    /// Whether its flag also records kernels and copies.
    pub queues_gpu_work: bool,
    pub is_in_sys_trace: bool,
    /// Whether a call is recorded while the thread is inside another call of the same API.
    pub records_own_calls: bool,
}

/// Functions of one API that are switched on together.
pub struct Group {
    /// The value of `table=` in the description.
    pub table: &'static str,
    /// Its name in the settings.
    pub word: &'static str,
    /// If the API has several groups, `--FLAG-trace` records this one alone.
    pub flag: &'static str,
    /// Whether it is recorded by `--runtime-trace`, and when no flag chooses.
    pub is_default: bool,
}

impl Group {
    pub const fn optional(table: &'static str, word: &'static str) -> Self {
        Self { table, word, flag: word, is_default: false }
    }
}

/// How our wrappers get between the program and the library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// HIP's dispatch tables, or its symbols where it has none.
    HipTables,
    /// The table that HSA hands to its tools.
    HsaTables,
    /// The symbols of the library that defines all of these functions. A file's name would not do,
    /// since Python wheels rename their libraries.
    Symbols(&'static [&'static str]),
}

/// A row of [`APIS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ApiId(pub u8);

impl ApiId {
    // Other code has more to say about these.
    pub const HIP: Self = Self(0);
    pub const HSA: Self = Self(1);
    pub const RCCL: Self = Self(2);
    pub const MPI: Self = Self(3);

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..APIS.len() as u8).map(Self)
    }

    #[inline(always)]
    pub const fn row(self) -> &'static Api {
        &APIS[self.0 as usize]
    }

    pub fn groups(self) -> impl Iterator<Item = GroupId> + Clone {
        (0..self.row().groups.len() as u8).map(move |index| GroupId { api: self, index })
    }

    /// Its stream files are `<pid>_<this>_<n>`.
    pub fn stream_name(self) -> String {
        format!("{}_api", self.row().name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupId {
    pub api: ApiId,
    pub index: u8,
}

impl GroupId {
    pub const HIP_RUNTIME: Self = Self { api: ApiId::HIP, index: 0 };
    pub const HIP_COMPILER: Self = Self { api: ApiId::HIP, index: 1 };
    pub const HSA_CORE: Self = Self { api: ApiId::HSA, index: 0 };
    pub const HSA_AMD: Self = Self { api: ApiId::HSA, index: 1 };
    pub const HSA_IMAGE: Self = Self { api: ApiId::HSA, index: 2 };
    pub const HSA_FINALIZER: Self = Self { api: ApiId::HSA, index: 3 };

    pub const COUNT: usize = Self::before(APIS.len());

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        ApiId::all().flat_map(ApiId::groups)
    }

    pub const fn row(self) -> &'static Group {
        &self.api.row().groups[self.index as usize]
    }

    /// Its place among the groups of all APIs.
    pub const fn number(self) -> usize {
        Self::before(self.api.0 as usize) + self.index as usize
    }

    const fn before(api: usize) -> usize {
        if api == 0 { 0 } else { Self::before(api - 1) + APIS[api - 1].groups.len() }
    }
}
