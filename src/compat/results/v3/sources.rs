//! rocprofv3's names for the domains.

use crate::trace::Domain;

/// As in the names of files, and of the lists of JSON but for kernels.
pub fn name(domain: Domain) -> String {
    match domain {
        Domain::Kernel => "kernel".into(),
        Domain::Copy => "memory_copy".into(),
        Domain::Memory => "memory_allocation".into(),
        Domain::Roctx => "marker_api".into(),
        api => format!("{}_api", api.name()),
    }
}

/// Such as `KERNEL_DISPATCH`.
pub fn title(domain: Domain) -> String {
    name(domain).to_uppercase() + if domain == Domain::Kernel { "_DISPATCH" } else { "" }
}
