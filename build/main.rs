//! Build script: builds the libraries that the command embeds.

mod libraries;

use std::env;
use std::path::PathBuf;

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed=build");
    if env::var_os("CARGO_FEATURE_CLI").is_some() {
        libraries::build_all(&out);
    }
}
