//! Data for the page's scripts.

use serde::Serialize;

/// JSON that cannot end the `<script>` around it.
pub fn script_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("the page's data has only text for keys");
    json.replace('<', "\\u003c")
}
