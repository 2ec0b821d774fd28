//! The flags that choose what is recorded. Those of the APIs follow from [`rocprof_rs::apis::APIS`].
//!
//! Each is given, not given, or declined as in rocprofv3's `--hsa-trace=no`.

use std::sync::LazyLock;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use rocprof_rs::apis::{ApiId, GroupId};
use rocprof_rs::settings::Domains;

use super::dialect::Dialect;
use crate::util::prose::series;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flag {
    Sys,
    Runtime,
    Api(ApiId),
    /// rocprofv2's `--hip-api` and `--hsa-api`, which bring no kernels or copies.
    CallsAlone(ApiId),
    Kernels,
    Copies,
    Memory,
    Roctx,
    /// rocprofv3's name for [`Flag::Roctx`].
    Marker,
    Kfd,
    Kokkos,
    Group(GroupId),
}

/// The APIs that rocprof and rocprofv2 knew.
const OLD_APIS: [ApiId; 2] = [ApiId::HIP, ApiId::HSA];

/// Every flag with its long name. The widest come first, since a later one overrules.
static FLAGS: LazyLock<Vec<(Flag, String)>> = LazyLock::new(|| {
    let groups = GroupId::all().filter(|group| group.api.row().groups.len() > 1);
    [Flag::Sys, Flag::Runtime]
        .into_iter()
        .chain(ApiId::all().map(Flag::Api))
        .chain(OLD_APIS.map(Flag::CallsAlone))
        .chain([Flag::Kernels, Flag::Copies, Flag::Memory, Flag::Roctx, Flag::Marker, Flag::Kfd])
        .chain([Flag::Kokkos])
        .chain(groups.map(Flag::Group))
        .map(|flag| (flag, flag.long()))
        .collect()
});

impl Flag {
    fn long(self) -> String {
        let source = match self {
            Self::CallsAlone(api) => return format!("{}-api", api.row().name),
            Self::Sys => "sys",
            Self::Runtime => "runtime",
            Self::Api(api) => api.row().name,
            Self::Kernels => "kernel",
            Self::Copies => "memory-copy",
            Self::Memory => "memory-allocation",
            Self::Roctx => "roctx",
            Self::Marker => "marker",
            Self::Kfd => "kfd",
            Self::Kokkos => "kokkos",
            Self::Group(group) => group.row().flag,
        };
        format!("{source}-trace")
    }

    fn turns_on(self) -> Domains {
        match self {
            Self::Sys => Domains::of_sys_trace(),
            Self::Runtime => Domains::of_runtime_trace(),
            Self::Api(api) if api.row().queues_gpu_work => {
                Domains::of_api(api) | Domains::GPU | Domains::MEMORY
            }
            Self::Api(api) | Self::CallsAlone(api) => Domains::of_api(api),
            Self::Kernels => Domains::KERNELS,
            Self::Copies => Domains::COPIES,
            Self::Memory => Domains::MEMORY,
            Self::Roctx | Self::Marker => Domains::ROCTX,
            Self::Kfd => Domains::KFD,
            Self::Kokkos => Domains::KOKKOS | Domains::ROCTX,
            Self::Group(group) => Domains::of_group(group),
        }
    }

    /// The same under a tool's name. The flags of rocprofv3 each bring one source, and only that
    /// tool has a file for allocations.
    fn turns_on_for(self, tool: Option<Dialect>) -> Domains {
        match (tool, self) {
            (Some(Dialect::V3), Self::Api(api)) => Domains::of_api(api),
            (Some(Dialect::V1 | Dialect::V2), Self::Sys) => {
                Domains::HIP | Domains::HSA | Domains::GPU | Domains::ROCTX
            }
            (Some(Dialect::V1 | Dialect::V2), Self::Api(_)) => self.turns_on() - Domains::MEMORY,
            _ => self.turns_on(),
        }
    }

    /// With `=no`.
    fn turns_off(self) -> Domains {
        match self {
            Self::Sys | Self::Runtime => Domains::empty(),
            Self::Api(api) => Domains::of_api(api),
            Self::Kokkos => Domains::KOKKOS,
            _ => self.turns_on(),
        }
    }

    /// `None` for the spellings that are kept only for old scripts.
    fn help(self) -> Option<String> {
        let everything = || {
            let apis = ApiId::all().filter(|&api| self.turns_on().intersects(Domains::of_api(api)));
            let titles = Vec::from_iter(apis.map(|api| api.row().title));
            format!("Record {} calls, kernels, copies, memory and ROCTx", series(&titles, "and"))
        };
        Some(match self {
            Self::Sys => everything(),
            Self::Runtime => format!("{}. This is the default", everything()),
            Self::Api(api) if api.row().queues_gpu_work => {
                format!("Record {} calls, kernels, copies and memory", api.row().title)
            }
            Self::Api(api) => format!("Record {} calls", api.row().title),
            Self::Kernels => "Record the kernels that run on the GPU".into(),
            Self::Copies => "Record memory copies and fills".into(),
            Self::Memory => "Record the allocation and release of GPU, pinned and managed memory".into(),
            Self::Roctx => "Record the ranges and marks that the program sets with ROCTx".into(),
            Self::Kfd => {
                "Record requests to the GPU driver, and the events that it reports, such as page faults"
                    .into()
            }
            Self::Kokkos => "Record the regions and kernel labels of Kokkos as ROCTx ranges".into(),
            Self::Group(group) => {
                let (api, name) = (group.api.row(), group.row().flag);
                let part = name.strip_prefix(api.name).map_or(name, |part| part.trim_matches('-'));
                format!("Record the calls of the \"{part}\" part of {}", api.title)
            }
            Self::CallsAlone(_) | Self::Marker => return None,
        })
    }

    fn definition(self, long: &'static str) -> Arg {
        let letter = match self {
            Self::Sys => Some('s'),
            Self::Runtime => Some('r'),
            _ => None,
        };
        // `-h` must fit a screen, however many APIs there are.
        let is_common = matches!(self, Self::Sys | Self::Kernels | Self::Api(ApiId::HIP));
        let flag = Arg::new(long)
            .long(long)
            .short(letter)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("no")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true);
        match self.help() {
            Some(help) => flag.help(help).hide_short_help(!is_common),
            None => flag.hide(true),
        }
    }
}

/// The flags that record calls, as they are typed.
pub fn flags_of_calls() -> Vec<String> {
    ApiId::all().map(Flag::Api).chain([Flag::Kfd]).map(typed).collect()
}

/// One flag for each source, as it is typed.
pub fn flags_of_all_sources() -> Vec<String> {
    let others = [Flag::Roctx, Flag::Kokkos, Flag::Kernels, Flag::Copies, Flag::Memory];
    [flags_of_calls(), others.map(typed).into()].concat()
}

fn typed(flag: Flag) -> String {
    format!("--{}", flag.long())
}

/// The answer to each of [`FLAGS`].
#[derive(Clone, Debug)]
pub struct SourceFlags(Vec<Option<bool>>);

impl SourceFlags {
    fn given(&self) -> impl Iterator<Item = (Flag, bool)> {
        FLAGS.iter().zip(&self.0).filter_map(|((flag, _), answer)| Some((*flag, (*answer)?)))
    }

    fn is_on(&self, flag: Flag) -> bool {
        self.given().any(|given| given == (flag, true))
    }

    fn applied_to(&self, start: Domains, tool: Option<Dialect>) -> Domains {
        self.given().fold(start, |domains, (flag, is_on)| {
            if is_on { domains | flag.turns_on_for(tool) } else { domains - flag.turns_off() }
        })
    }

    pub(super) fn asked(&self, tool: Option<Dialect>) -> Option<Domains> {
        self.given().any(|(_, is_on)| is_on).then(|| self.applied_to(Domains::empty(), tool))
    }

    pub fn declined(&self) -> Domains {
        Domains::all() - self.applied_to(Domains::all(), None)
    }

    pub fn names_kokkos(&self) -> bool {
        self.is_on(Flag::Kokkos)
    }

    /// Whether the line asks for the GPU work that goes through this API, as rocprofv2 sees it.
    pub fn names_activity_of(&self, api: ApiId) -> bool {
        self.is_on(Flag::Api(api)) || api == ApiId::HIP && self.is_on(Flag::Sys)
    }

    pub fn names_kernels(&self) -> bool {
        self.is_on(Flag::Kernels)
    }

    pub fn names_roctx(&self) -> bool {
        self.is_on(Flag::Roctx) || self.is_on(Flag::Marker)
    }

    /// As in rocprof, if the line has none of the flags that rocprof lacked.
    pub fn implies_statistics(&self) -> bool {
        let implies = |flag| match flag {
            Flag::Api(api) => OLD_APIS.contains(&api),
            _ => matches!(flag, Flag::Sys | Flag::Roctx),
        };
        self.given().any(|(flag, _)| implies(flag))
            && self.given().all(|(flag, is_on)| is_on && (implies(flag) || flag == Flag::Kfd))
    }
}

impl Args for SourceFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(|(flag, long)| flag.definition(long)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SourceFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(vec![None; FLAGS.len()]);
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for ((_, long), answer) in FLAGS.iter().zip(&mut self.0) {
            *answer = matches.get_one(long).copied().or(*answer);
        }
        Ok(())
    }
}
