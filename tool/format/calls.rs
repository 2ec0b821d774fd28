//! The stream classes that hold calls: those of the APIs, and that of the driver's requests.

use super::events::FunctionName;
use super::packet::Packer;
use super::schema::Class;
use super::{api, ioctls};

/// The id, in each such class, of the event that marks the next end as made up by us. It is far
/// above those of the functions, but no further, since readers keep a table as long as the highest.
pub const ABANDONED_ID: u16 = 4094;
pub const ABANDONED_NAME: &str = "call_abandoned";

/// What the metadata says of such a class, so that a reader need not know it beforehand.
pub struct CallClass {
    pub class: Class,
    pub name: &'static str,
    pub title: &'static str,
    /// Trace Compass draws a call of HIP or HSA only with the suffixes that it expects.
    pub suffixes: [&'static str; 2],
}

impl CallClass {
    pub fn of(class: Class) -> Option<Self> {
        let (name, title, suffixes) = match class {
            Class::Api(api) => (api.row().name, api.row().title, api.row().suffixes),
            Class::Kfd => ("kfd", "KFD", ["_begin", "_end"]),
            _ => return None,
        };
        Some(Self { class, name, title, suffixes })
    }

    /// In the order of their ids.
    pub fn all() -> impl Iterator<Item = Self> {
        Class::all().into_iter().filter_map(Self::of)
    }

    /// The id of its `NAME_function_name` event. Those of layout 1 are 0 to 2.
    pub fn name_event_id(&self) -> u16 {
        u16::from(self.class.id()) - 2
    }

    fn function_names(&self) -> Vec<String> {
        match self.class {
            Class::Api(id) => {
                let functions = api::FUNCTIONS.iter().filter(|function| function.api == id);
                functions.map(|function| function.name.to_owned()).collect()
            }
            _ => ioctls::REQUESTS.iter().map(ioctls::Request::function).collect(),
        }
    }
}

/// The packets that give the name of every function that a trace can hold.
pub fn function_names(time: u64) -> Vec<u8> {
    let mut table = Packer::new(Class::Strings, [0; 3], time);
    for calls in CallClass::all() {
        for (cid, name) in (0..).zip(calls.function_names()) {
            table.push_as(calls.name_event_id(), &FunctionName { cid, name: name.as_bytes() });
        }
    }
    table.finish()
}
