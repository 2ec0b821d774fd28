//! Compiles `tool/` into the shared libraries that the command carries inside itself.
//!
//! Cargo installs only executables and drops nested packages from a `.crate`, so the one library
//! target is built again here, with `--cfg preload="NAME"` choosing what it holds and exports.

use std::env;
use std::fs;
use std::hash::Hasher;
use std::path::Path;
use std::process::Command;

use rustc_hash::FxHasher;

const LIBRARIES: [&str; 5] = ["tracer", "first_tool", "sdk_tool", "kokkos_tool", "virtual_gpu"];

/// Further linker arguments, one a line, with which `scripts/package` links against an old glibc.
/// `RUSTFLAGS` would also reach the build scripts, and have every dependency compiled again.
const LINK_ARGUMENTS: &str = "ROCPROF_RS_LINK_ARGUMENTS";

/// Leaves `libNAME.so` in `out` for every library, and its hash in `ROCPROF_RS_HASH_NAME`.
pub fn build_all(out: &Path) {
    for input in ["tool", "metadata", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed={LINK_ARGUMENTS}");
    for argument in link_arguments() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    let target = env::var("TARGET").expect("cargo sets TARGET");
    assert!(
        target.starts_with("x86_64-") && target.ends_with("-linux-gnu"),
        "rocprof-rs supports x86-64 Linux with glibc, as ROCm does, and not {target}"
    );
    // OUT_DIR is PROFILE/build/PACKAGE-HASH/out, and the hash differs between `check`, `build` and
    // `test`. One folder beside those lets them share the work.
    let shared = out.ancestors().nth(2).unwrap_or(out).join("rocprof-rs-preload");
    for name in LIBRARIES {
        let folder = shared.join(name);
        // `cargo install` ignores the lock file, so the locked versions may not be downloaded yet.
        if compile(name, &target, &folder, true).is_err()
            && let Err(log) = compile(name, &target, &folder, false)
        {
            panic!("cannot build the {name} library:\n{log}");
        }
        let built = folder.join(&target).join("preload/librocprof_rs.so");
        let bytes = fs::read(&built)
            .and_then(|bytes| fs::write(out.join(format!("lib{name}.so")), &bytes).map(|()| bytes))
            .unwrap_or_else(|error| panic!("cannot copy {}: {error}", built.display()));
        let mut hash = FxHasher::default();
        hash.write(&bytes);
        println!("cargo::rustc-env=ROCPROF_RS_HASH_{name}={:016x}", hash.finish());
    }
}

fn link_arguments() -> Vec<String> {
    env::var(LINK_ARGUMENTS).unwrap_or_default().lines().map(String::from).collect()
}

fn compile(name: &str, target: &str, folder: &Path, offline: bool) -> Result<(), String> {
    let output = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"))
        .args(["rustc", "--lib", "--crate-type=cdylib", "--no-default-features"])
        .args(["--profile=preload", "--locked", "--target", target])
        .args(offline.then_some("--offline"))
        .args(["--", "--cfg=preload", &format!("--cfg=preload=\"{name}\"")])
        .args(link_arguments().iter().map(|argument| format!("-Clink-arg={argument}")))
        .env("CARGO_TARGET_DIR", folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        // The first is clippy; the second would make the inner build script recurse.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_FEATURE_CLI")
        .output()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
