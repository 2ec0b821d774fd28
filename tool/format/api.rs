//! The events of the APIs' functions, generated from `metadata/*.api`.

use super::exchange::Exchange;
use super::payload::{Field, Type};
use super::schema::Fields;
use crate::apis::ApiId;

pub struct Function {
    pub api: ApiId,
    /// Its number within the API. The begin event has twice this id, the end event the next.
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
