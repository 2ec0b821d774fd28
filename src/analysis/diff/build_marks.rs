//! The parts of a kernel's name that say how it was built, and not which kernel it is.

use std::sync::LazyLock;

use regex_lite::Regex;
use rocprof_rs::text::demangle;

use crate::util::format::text;

/// What compilers append to make a file's own kernel unique in a program: clang with `-fgpu-rdc`
/// (`intern`, and before that `anon` and `static`), ThinLTO, `-funique-internal-linkage-names`, and
/// GCC's LTO. A demangler may have put `] [clone ` before any dot.
static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(intern|anon|static|llvm|__uniq|lto_priv)";
    let hash = r"[0-9a-f]+(_[0-9a-f]+)*\b";
    Regex::new(&format!(r"[.$]{word}(\] \[clone )?[.$]{hash}")).unwrap()
});

/// Clang names an OpenMP target region after the device and the inode of its source file, and then
/// its function, its line, and its number among the regions of that line.
static SOURCE_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^__omp_offloading_[0-9a-f]+_[0-9a-f]+_").unwrap());
static TARGET_REGION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^(__omp_offloading_.+)_l([0-9]+)(?:_([0-9]+))?$").unwrap());

pub struct Unmarked {
    /// The name without them.
    pub name: String,
    /// The same for all builds of a kernel, and for few others.
    pub family: String,
    /// Where an OpenMP target region is in its function. An edit above it changes that.
    pub place: Option<[u64; 2]>,
}

impl Unmarked {
    pub fn of(marked: &str) -> Self {
        let name = without_marks(marked);
        let Some(region) = TARGET_REGION.captures(&name) else {
            // Two compilers can mangle one kernel differently, and our demanglers differ in blanks.
            let family = text(&demangle(name.as_bytes())).replace(" >", ">");
            return Self { name, family, place: None };
        };
        let number = |group| region.get(group).and_then(|digits| digits.as_str().parse().ok());
        let (family, place) =
            (region[1].to_owned(), [2, 3].map(|group| number(group).unwrap_or(0)));
        Self { name, family, place: Some(place) }
    }
}

pub fn without_marks(name: &str) -> String {
    let name = SOURCE_FILE.replace(name, "__omp_offloading_");
    // Most names have no suffix, and long ones would be slow to search.
    if !name.contains(['.', '$']) {
        return name.into_owned();
    }
    SUFFIX.replace_all(&name, "").replace(" [clone ]", "")
}
