//! The arguments of a call as text.

use serde::Serialize;

use crate::trace::rows::CallRow;
use crate::trace::{Record, Value};
use crate::util::format::text;

#[derive(Serialize)]
pub struct Argument<'a> {
    /// The trace has no C types, so this says only what sort of value it is.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub name: &'a str,
    pub value: String,
}

/// A structure that is passed by value has one for each member.
pub fn arguments<'a>(call: &'a CallRow) -> impl Iterator<Item = Argument<'a>> {
    let fields = call.arguments().into_iter().flat_map(Record::fields);
    fields.filter(|(name, _)| *name != "correlation_id").map(|(name, value)| {
        let kind = match value {
            Value::Unsigned(_) => "unsigned long",
            Value::Signed(_) => "long",
            Value::Address(_) => "void*",
            Value::Float(_) => "double",
            Value::Text(_) => "char const*",
            Value::Label(..) => "enum",
            Value::List(_) => "array",
        };
        let value = value.text().map_or_else(|| value.to_string(), |bytes| text(bytes).into());
        Argument { kind, name, value }
    })
}
