//! The flags that choose what is recorded.

use clap::Args;
use clap::builder::BoolishValueParser;
use rocprof_rs::settings::Domains;

/// Declares flags that are given, not given, or declined as in rocprofv3's `--hsa-trace=no`.
macro_rules! source_flags {
    ($($(#[$attribute:meta])* $name:ident,)*) => {
        #[derive(Args, Clone, Debug, Default)]
        pub struct SourceFlags {$(
            $(#[$attribute])*
            #[arg(
                long, num_args = 0..=1, require_equals = true, default_missing_value = "true",
                value_name = "no", value_parser = BoolishValueParser::new(), hide_possible_values = true
            )]
            pub $name: Option<bool>,
        )*}
    };
}

source_flags! {
    /// Record HIP calls, kernels and copies
    hip_trace,
    /// Record HSA calls, kernels and copies
    hsa_trace,
    /// Record HIP and HSA calls, kernels, copies and ROCTx
    #[arg(short = 's')]
    sys_trace,
    /// Record kernels
    kernel_trace,
    /// Record copies and fills
    #[arg(hide_short_help = true)]
    memory_copy_trace,
    /// Record ROCTx ranges and marks
    #[arg(hide_short_help = true)]
    roctx_trace,
    /// Record the driver's requests and its own events, such as page faults
    #[arg(hide_short_help = true)]
    kfd_trace,
    /// Record HIP calls, kernels, copies and ROCTx, which is the default
    #[arg(short = 'r', hide_short_help = true)]
    runtime_trace,
    #[arg(hide = true)] marker_trace,
    #[arg(hide = true)] hip_api,
    #[arg(hide = true)] hsa_api,
    #[arg(hide = true)] hip_runtime_trace,
    #[arg(hide = true)] hip_compiler_trace,
    #[arg(hide = true)] hsa_core_trace,
    #[arg(hide = true)] hsa_amd_trace,
    #[arg(hide = true)] hsa_image_trace,
    #[arg(hide = true)] hsa_finalizer_trace,
}

impl SourceFlags {
    /// Each flag, with what it turns on and what its `=no` turns off. A later one overrules.
    fn widest_first(&self) -> [(Option<bool>, Domains, Domains); 17] {
        let exactly = |flag, domains| (flag, domains, domains);
        [
            (self.sys_trace, Domains::all().difference(Domains::KFD), Domains::empty()),
            (self.runtime_trace, Domains::of_runtime_trace(), Domains::empty()),
            (self.hip_trace, Domains::HIP.union(Domains::GPU), Domains::HIP),
            (self.hsa_trace, Domains::HSA.union(Domains::GPU), Domains::HSA),
            exactly(self.hip_api, Domains::HIP),
            exactly(self.hsa_api, Domains::HSA),
            exactly(self.kernel_trace, Domains::KERNELS),
            exactly(self.memory_copy_trace, Domains::COPIES),
            exactly(self.roctx_trace, Domains::ROCTX),
            exactly(self.marker_trace, Domains::ROCTX),
            exactly(self.kfd_trace, Domains::KFD),
            exactly(self.hip_runtime_trace, Domains::HIP_RUNTIME),
            exactly(
                self.hip_compiler_trace,
                Domains::of_group(rocprof_rs::apis::GroupId::HIP_COMPILER),
            ),
            exactly(self.hsa_core_trace, Domains::HSA_CORE),
            exactly(self.hsa_amd_trace, Domains::of_group(rocprof_rs::apis::GroupId::HSA_AMD)),
            exactly(self.hsa_image_trace, Domains::of_group(rocprof_rs::apis::GroupId::HSA_IMAGE)),
            exactly(
                self.hsa_finalizer_trace,
                Domains::of_group(rocprof_rs::apis::GroupId::HSA_FINALIZER),
            ),
        ]
    }

    fn applied_to(&self, start: Domains) -> Domains {
        self.widest_first().into_iter().fold(start, |domains, (flag, on, off)| match flag {
            Some(true) => domains.union(on),
            Some(false) => domains.difference(off),
            None => domains,
        })
    }

    /// What the flags name; `None` if none turns anything on.
    pub fn asked(&self) -> Option<Domains> {
        let any = self.widest_first().iter().any(|(flag, ..)| *flag == Some(true));
        any.then(|| self.applied_to(Domains::empty()))
    }

    pub fn domains(&self) -> Domains {
        self.asked().unwrap_or_else(|| self.applied_to(Domains::of_runtime_trace()))
    }

    pub fn declined(&self) -> Domains {
        Domains::all().difference(self.applied_to(Domains::all()))
    }

    pub fn names_roctx(&self) -> bool {
        [self.roctx_trace, self.marker_trace].contains(&Some(true))
    }

    /// As in rocprof, if the line has none of the flags that rocprof lacked.
    pub fn implies_statistics(&self) -> bool {
        let on = |flags: &[Option<bool>]| flags.iter().filter(|it| **it == Some(true)).count();
        let implying = on(&[self.hip_trace, self.hsa_trace, self.sys_trace, self.roctx_trace]);
        let given = self.widest_first().iter().filter(|(flag, ..)| flag.is_some()).count();
        implying > 0 && given == implying + on(&[self.kfd_trace])
    }
}
