//! Sets of named switches, which the environment carries as lists with commas.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bitflags::{Flags, bitflags};

use crate::apis::{ApiId, GroupId};

bitflags! {
    /// What is recorded. The bits above the named ones stand for the groups of the APIs' functions.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Domains: u64 {
        const ROCTX = 1;
        const KFD = 1 << 1;
        const KERNELS = 1 << 2;
        const COPIES = 1 << 3;
        const MEMORY = 1 << 4;
        const KOKKOS = 1 << 5;
        const _ = ((1 << GroupId::COUNT) - 1) << FIRST_GROUP_BIT;
    }

    /// The ways to reach a runtime's functions. `ROCPROF_RS_ROUTES` narrows them, to find a fault.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Routes: u32 {
        const REGISTER = 1;
        const ONLOAD = 1 << 1;
        const SCAN = 1 << 2;
        const SYMBOLS = 1 << 3;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Options: u32 {
        const NO_LANE_LABELS = 1;
        const NO_INTERCEPT = 1 << 1;
        const COPY_MEMORY_OBJECTS = 1 << 2;
        const COPY_FILE_OBJECTS = 1 << 3;
        const PYTHON_STACKS = 1 << 4;
        const NATIVE_STACKS = 1 << 5;
        const STARTS_PAUSED = 1 << 6;
    }
}

impl Options {
    pub const STACKS: Self = Self::PYTHON_STACKS.union(Self::NATIVE_STACKS);
}

const FIRST_GROUP_BIT: usize = 6;

impl Domains {
    pub const HIP: Self = Self::of_api(ApiId::HIP);
    pub const HIP_RUNTIME: Self = Self::of_group(GroupId::HIP_RUNTIME);
    pub const HSA: Self = Self::of_api(ApiId::HSA);
    pub const HSA_CORE: Self = Self::of_group(GroupId::HSA_CORE);
    pub const GPU: Self = Self::KERNELS.union(Self::COPIES);

    pub const fn of_group(group: GroupId) -> Self {
        Self::from_bits_retain(1 << (FIRST_GROUP_BIT + group.number()))
    }

    pub const fn of_api(api: ApiId) -> Self {
        let first = Self::of_group(GroupId { api, index: 0 }).bits();
        Self::from_bits_retain((first << api.row().groups.len()) - first)
    }

    /// What `--runtime-trace` records, as does a command line on which no flag chooses.
    pub fn of_runtime_trace() -> Self {
        let groups = GroupId::all().filter(|group| group.row().is_default);
        groups.map(Self::of_group).chain([Self::GPU, Self::MEMORY, Self::ROCTX]).collect()
    }

    pub fn of_sys_trace() -> Self {
        let apis = ApiId::all().filter(|api| api.row().is_in_sys_trace);
        apis.map(Self::of_api).chain([Self::GPU, Self::MEMORY, Self::ROCTX]).collect()
    }
}

/// The words that stand for a set's switches. `NO_INTERCEPT` is `no-intercept`.
pub trait Words: Flags + Copy {
    /// The switches that have no constant, and their words.
    fn unnamed() -> Vec<(Self, &'static str)> {
        Vec::new()
    }

    fn words(self) -> Vec<String> {
        vocabulary().filter(|(one, _)| self.intersects(*one)).map(|(_, word)| word).collect()
    }

    /// Words that it does not know are left out.
    fn parse(list: &OsStr) -> Self {
        let listed = list.as_bytes().split(|&byte| byte == b',');
        let known =
            vocabulary().filter(|(_, word)| listed.clone().any(|one| one == word.as_bytes()));
        known.fold(Self::empty(), |set, (one, _)| set.union(one))
    }
}

fn vocabulary<T: Words>() -> impl Iterator<Item = (T, String)> {
    let named = T::FLAGS.iter().filter(|flag| flag.is_named());
    let named =
        named.map(|flag| (*flag.value(), flag.name().to_ascii_lowercase().replace('_', "-")));
    T::unnamed().into_iter().map(|(one, word)| (one, word.to_owned())).chain(named)
}

impl Words for Routes {}

impl Words for Options {}

impl Words for Domains {
    fn unnamed() -> Vec<(Self, &'static str)> {
        GroupId::all().map(|group| (Self::of_group(group), group.row().word)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_words_stay() {
        let released =
            "hip,hip-compiler,hsa-core,hsa-amd,hsa-image,hsa-finalizer,roctx,kfd,kernels,copies";
        assert_eq!(Domains::parse(released.as_ref()).words().join(","), released);
        assert_eq!(Domains::HIP.words(), ["hip", "hip-compiler"]);
        assert_eq!(Domains::HSA_CORE.words(), ["hsa-core"]);
        assert_eq!(Routes::all().words(), ["register", "onload", "scan", "symbols"]);
    }
}
