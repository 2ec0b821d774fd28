//! What a walk reads, and how much care it takes.

use super::class::Class;
use super::domain::Domain;
use super::record::Record;

bitflags::bitflags! {
    /// Each of these makes a walk slower.
    #[derive(Clone, Copy)]
    pub struct Extras: u8 {
        /// Also read the APIs that launch GPU work, so that an operation knows its launch. Their
        /// calls are visited only if their class is among the walk's.
        const LAUNCHES = 1;
        /// Keep the arguments of calls.
        const ARGUMENTS = 1 << 1;
        /// Visit calls in step with everything else, and not a packet ahead. With `Roctx` among
        /// the classes, calls and operations then know their range.
        const IN_STEP = 1 << 2;
        /// Give operations their streams, stacks and graphs. Calls get their stacks if they are in step.
        const CONTEXTS = 1 << 3;
    }
}

/// It is asked once for each function, with its name and the arguments of its first call.
pub type FunctionChoice = fn(&str, Record) -> bool;

#[derive(Clone)]
pub struct Walk {
    /// Files of other classes are not opened.
    pub classes: Vec<Class>,
    pub extras: Extras,
    /// If set, the calls of other functions are passed over.
    pub functions: Option<FunctionChoice>,
}

impl Walk {
    pub fn of_classes(classes: &[Class]) -> Self {
        Self { classes: classes.to_vec(), extras: Extras::empty(), functions: None }
    }

    /// Finds the things of these domains with their launches and ranges, and whatever else is in
    /// the same files.
    pub fn of_domains(domains: &[Domain]) -> Self {
        let mut walk = Self::of_classes(&[]);
        for domain in domains {
            let classes: &[Class] = match *domain {
                Domain::Kernel | Domain::Copy => &[Class::Operations, Class::Roctx],
                Domain::Counter => &[Class::Operations, Class::Roctx, Class::Samples],
                Domain::Api(api) => &[Class::Calls(api), Class::Roctx],
                Domain::Roctx => &[Class::Roctx],
                Domain::Memory => &[Class::Memory],
                Domain::Driver => &[Class::Driver],
                Domain::Process => &[
                    Class::Process,
                    Class::Context,
                    Class::Stacks,
                    Class::Communication,
                    Class::Unknown,
                ],
            };
            walk.classes.extend(classes);
        }
        walk.extras.set(Extras::LAUNCHES, walk.classes.contains(&Class::Operations));
        walk
    }

    pub fn with(self, extras: Extras) -> Self {
        Self { extras: self.extras | extras, ..self }
    }
}
