//! The MPI library of the process: which of three binary interfaces it has, and our questions to it.
//!
//! No question communicates. None may fail either, since an error in MPI ends the job.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::capture::notice;
use crate::format::exchange::{NO_PEER, NOBODY};
use crate::sys::elf::{self, Object};
use crate::sys::thread::as_guest;

#[derive(Clone, Copy)]
pub enum Question {
    TypeSizeX,
    GetCount,
    GetElementsX,
    TestCancelled,
    CommRank,
    CommSize,
    CommTestInter,
    CommRemoteSize,
    CommGroup,
    CommRemoteGroup,
    GroupTranslateRanks,
    GroupFree,
    TopoTest,
    CartdimGet,
    GraphNeighborsCount,
    DistGraphNeighborsCount,
    AbiGetVersion,
}

const NAMES: [&str; 17] = [
    "PMPI_Type_size_x",
    "PMPI_Get_count",
    "PMPI_Get_elements_x",
    "PMPI_Test_cancelled",
    "PMPI_Comm_rank",
    "PMPI_Comm_size",
    "PMPI_Comm_test_inter",
    "PMPI_Comm_remote_size",
    "PMPI_Comm_group",
    "PMPI_Comm_remote_group",
    "PMPI_Group_translate_ranks",
    "PMPI_Group_free",
    "PMPI_Topo_test",
    "PMPI_Cartdim_get",
    "PMPI_Graph_neighbors_count",
    "PMPI_Dist_graph_neighbors_count",
    "PMPI_Abi_get_version",
];

static ADDRESSES: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];

pub fn prepare(library: &Object) {
    for (name, address) in NAMES.iter().zip(&ADDRESSES) {
        address.store(library.function(name).unwrap_or(0), Relaxed);
    }
}

impl Question {
    /// Further arguments than the function has do no harm.
    ///
    /// # Safety
    /// The arguments must be valid ones of the function.
    #[inline(always)]
    pub unsafe fn ask(self, [a, b, c, d, e]: [u64; 5]) -> Option<()> {
        type Function = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64) -> i32;
        let address = ADDRESSES[self as usize].load(Relaxed);
        // SAFETY: the address is 0 or the function's, and the caller answers for the arguments.
        let status =
            unsafe { std::mem::transmute::<usize, Option<Function>>(address)?(a, b, c, d, e) };
        (status == 0).then_some(())
    }

    /// For a function whose one result follows its other arguments. An `int` is in the low half.
    ///
    /// # Safety
    /// As for [`Self::ask`].
    #[inline(always)]
    pub unsafe fn answer<const N: usize>(self, arguments: [u64; N]) -> Option<u64> {
        let mut result = 0u64;
        let place = &raw mut result as u64;
        let words = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(place));
        // SAFETY: passed on to the caller; no result is larger than a word.
        unsafe { self.ask(words) }.map(|()| result)
    }
}

/// The constants of one `mpi.h`.
pub struct Interface {
    /// In bytes, also in arrays.
    pub handle_size: usize,
    pub world: u64,
    pub own: u64,
    pub null_comm: u64,
    null_type: u64,
    byte: u64,
    pub in_place: u64,
    pub status_ignore: u64,
    any_source: i32,
    proc_null: i32,
    pub status_size: usize,
    source_offset: usize,
    /// `MPI_CART`, `MPI_GRAPH` and `MPI_DIST_GRAPH`.
    pub topologies: [i32; 3],
}

/// No status is larger.
pub type Status = [u64; 4];

const MPICH: Interface = Interface {
    handle_size: 4,
    world: 0x4400_0000,
    own: 0x4400_0001,
    null_comm: 0x0400_0000,
    null_type: 0x0c00_0000,
    byte: 0x4c00_010d,
    in_place: u64::MAX,
    status_ignore: 1,
    any_source: -2,
    proc_null: -1,
    status_size: 20,
    source_offset: 8,
    topologies: [2, 1, 3],
};

/// That of MPI 5.
const STANDARD: Interface = Interface {
    handle_size: 8,
    world: 0x101,
    own: 0x102,
    null_comm: 0x100,
    null_type: 0x200,
    byte: 0x247,
    in_place: 1,
    status_ignore: 0,
    any_source: -1,
    proc_null: -3,
    status_size: 32,
    source_offset: 0,
    topologies: [211, 212, 213],
};

impl Interface {
    /// Asked at the first call, since the library has run no constructor when it is hooked.
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Interface>> = OnceLock::new();
        FOUND.get_or_init(|| as_guest(Self::find)?).as_ref()
    }

    #[cold]
    fn find() -> Option<Self> {
        let library = elf::containing(ADDRESSES[Question::CommRank as usize].load(Relaxed))?;
        let mut version = [0i32; 2];
        let [major, minor] = version.each_mut().map(|number| &raw mut *number as u64);
        // SAFETY: it stores two numbers, at any time. MPICH's own interface answers -1.
        unsafe { Question::AbiGetVersion.ask([major, minor, 0, 0, 0]) };
        let found = match version[0] {
            1 => Some(STANDARD),
            2.. => None,
            // MPICH's interface promises this function, and so do the libraries that share it.
            _ if library.function("MPIR_Dup_fn").is_some() => Some(MPICH),
            _ => Self::of_open_mpi(),
        };
        if found.is_none() {
            let text = "this MPI has neither Open MPI's binary interface, nor MPICH's, nor the \
                standard one, so its calls are not recorded";
            notice("mpi", true, text);
        }
        found
    }

    /// Its handles are the addresses of variables. A C program has copies of those, and comes first.
    fn of_open_mpi() -> Option<Self> {
        let address = |name| Some(elf::find_map(|object| object.variable(name))? as u64);
        Some(Self {
            world: address("ompi_mpi_comm_world")?,
            own: address("ompi_mpi_comm_self")?,
            null_comm: address("ompi_mpi_comm_null")?,
            null_type: address("ompi_mpi_datatype_null")?,
            byte: address("ompi_mpi_byte")?,
            proc_null: -2,
            status_size: 24,
            topologies: [1, 2, 3],
            ..STANDARD
        })
    }

    #[inline(always)]
    pub fn handle(&self, word: u64) -> u64 {
        if self.handle_size == 4 { word & 0xffff_ffff } else { word }
    }

    /// # Safety
    /// `array` must be null, which gives 0, or have that element.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: u64, index: usize) -> u64 {
        // SAFETY: by the caller's promise.
        unsafe { element(array, index, self.handle_size == 8) }
    }

    /// A rank stays as it is. `MPI_ROOT` too becomes [`NOBODY`].
    #[inline(always)]
    pub fn peer(&self, rank: i32) -> i32 {
        match rank {
            0.. => rank,
            _ if rank == self.any_source => NO_PEER,
            _ => NOBODY,
        }
    }

    #[inline(always)]
    pub fn is_proc_null(&self, rank: i32) -> bool {
        rank == self.proc_null
    }

    /// 0 for a handle that the program's own call will be refused for, perhaps without ending the job.
    ///
    /// # Safety
    /// MPI must be about to use the type.
    #[inline(always)]
    pub unsafe fn size_of(&self, datatype: u64) -> u64 {
        let datatype = self.handle(datatype);
        // MPICH's handles say what they are in their top six bits.
        let is_other = self.handle_size == 4 && (datatype >> 26 & 0xf != 3 || datatype >> 30 == 0);
        if datatype == 0 || datatype == self.null_type || is_other {
            return 0;
        }
        // SAFETY: by the caller's promise.
        unsafe { Question::TypeSizeX.answer([datatype]) }
            .map_or(0, |size| (size as i64).max(0) as u64)
    }

    /// The source and the bytes of a message.
    ///
    /// # Safety
    /// MPI must have filled the status.
    #[inline(always)]
    pub unsafe fn arrival(&self, status: u64) -> (i32, u64) {
        // SAFETY: by the caller's promise. Past 2 GiB the first answer is `MPI_UNDEFINED`.
        unsafe {
            let source = ((status as usize + self.source_offset) as *const i32).read_unaligned();
            let few =
                Question::GetCount.answer([status, self.byte]).map(|count| i64::from(count as i32));
            let many = || Question::GetElementsX.answer([status, self.byte]).map(u64::cast_signed);
            (
                self.peer(source),
                few.filter(|&count| count >= 0).or_else(many).unwrap_or(0).max(0) as u64,
            )
        }
    }
}

/// Of an array of 32-bit or 64-bit elements.
///
/// # Safety
/// `array` must be null, which gives 0, or have that element.
#[inline(always)]
pub unsafe fn element(array: u64, index: usize, is_wide: bool) -> u64 {
    // SAFETY: by the caller's promise.
    unsafe {
        match (array, is_wide) {
            (0, _) => 0,
            (_, true) => (array as *const u64).add(index).read_unaligned(),
            (_, false) => (array as *const u32).add(index).read_unaligned().into(),
        }
    }
}
