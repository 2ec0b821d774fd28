//! What the ranks of a job exchange through MPI and RCCL.

mod steps;

pub use rocprof_rs::format::exchange::{Exchange, Form, Pattern, WORLD};

pub use self::steps::{Part, Seat, Stage, Step, Steps, is_poll};
pub use super::services::Service;
use super::{ApiName, Class, Extras, Trace, Walk};

impl ApiName {
    pub fn communicates(self) -> bool {
        self == Self::MPI || self == Self::RCCL
    }
}

impl Walk {
    /// Finds all that [`Steps`] needs for these APIs.
    pub fn of_communication(trace: &Trace, apis: impl IntoIterator<Item = ApiName>) -> Self {
        let mut classes = Vec::from_iter(apis.into_iter().map(Class::Calls));
        let has_kernels =
            classes.contains(&Class::Calls(ApiName::RCCL)) && trace.has_calls(ApiName::RCCL);
        classes.extend(
            [Class::Communication].into_iter().chain(has_kernels.then_some(Class::Operations)),
        );
        let contexts =
            if has_kernels || trace.has_stacks() { Extras::CONTEXTS } else { Extras::empty() };
        Self::of_classes(&classes).with(Extras::ARGUMENTS | Extras::IN_STEP | contexts)
    }
}

impl Trace {
    pub fn has_calls(&self, api: ApiName) -> bool {
        self.files().iter().any(|file| file.class == Class::Calls(api))
    }

    pub fn communicates(&self) -> bool {
        self.has_calls(ApiName::MPI) || self.has_calls(ApiName::RCCL)
    }

    /// Visits the steps of both APIs, each when it ends.
    pub fn steps<'t>(&'t self, mut visit: impl FnMut(Step<'t, '_>)) {
        if self.communicates() {
            let (walk, mut steps) =
                (Walk::of_communication(self, ApiName::COMMUNICATING), Steps::new(self));
            self.for_each(&walk, |item| steps.add(item, &mut visit));
        }
    }
}
