//! The events of the HIP and HSA functions, generated from `metadata/*.api`.

use super::schema::{Class, Fields, Type};

pub struct Function {
    pub class: Class,
    /// Its number within the class. The begin event has twice this id, the end event the next.
    pub cid: u16,
    pub name: &'static str,
    pub begin: Fields<'static>,
    pub end: Fields<'static>,
}

pub struct Enumeration {
    /// Its type name in the metadata.
    pub name: &'static str,
    /// In ascending order of value.
    pub labels: &'static [(&'static str, i32)],
}

// Defines FUNCTIONS and ENUMERATIONS.
include!(concat!(env!("OUT_DIR"), "/api_schema.rs"));
