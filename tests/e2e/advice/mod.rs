//! `analyze` on programs with a planted fault, and on their clean twins.

mod device;
mod pacing;
mod transfers;

use serde_json::Value;

use crate::support::Run;

pub fn analyzed(run: &Run) -> Value {
    serde_json::from_str(&run.then().words("analyze out --format json").run().stdout).unwrap()
}

#[track_caller]
pub fn finding(run: &Run, rule: &str) -> Value {
    let advice = analyzed(run);
    let found = advice["findings"].as_array().unwrap().iter().find(|it| it["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {advice:#}")).clone()
}

#[track_caller]
pub fn assert_clean(run: &Run) {
    let advice = analyzed(run);
    assert_eq!(advice["findings"], Value::Array(Vec::new()), "{advice:#}");
}
