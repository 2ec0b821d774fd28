//! What the launcher asks of the library. It travels in the environment, so children inherit it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::job::{Job, RankSet};

/// Declares a set of named switches, written in the environment as a list with commas.
macro_rules! switches {
    ($(#[$doc:meta])* $set:ident { $($name:ident = $bit:literal $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $set(u32);

        impl $set {
            $(pub const $name: Self = Self(1 << $bit);)*
            pub const NONE: Self = Self(0);
            pub const ALL: Self = Self(0 $(| 1 << $bit)*);
            const WORDS: &[(Self, &str)] = &[$((Self::$name, $word)),*];

            pub const fn with(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }

            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }

            /// Whether any of `other` is in the set.
            pub const fn has(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            pub fn words(self) -> Vec<&'static str> {
                Self::WORDS.iter().filter(|(one, _)| self.has(*one)).map(|(_, word)| *word).collect()
            }

            fn parse(list: &OsStr) -> Self {
                let listed = |word: &str| list.as_bytes().split(|&byte| byte == b',').any(|one| one == word.as_bytes());
                Self::WORDS.iter().filter(|(_, word)| listed(word)).fold(Self::NONE, |set, (one, _)| set.with(*one))
            }
        }
    };
}

switches! {
    /// What is recorded.
    Domains {
        HIP_RUNTIME = 0 "hip",
        HIP_COMPILER = 1 "hip-compiler",
        HSA_CORE = 2 "hsa-core",
        HSA_AMD = 3 "hsa-amd",
        HSA_IMAGE = 4 "hsa-image",
        HSA_FINALIZER = 5 "hsa-finalizer",
        ROCTX = 6 "roctx",
        KFD = 7 "kfd",
        KERNELS = 8 "kernels",
        COPIES = 9 "copies",
    }
}

impl Domains {
    pub const HIP: Self = Self::HIP_RUNTIME.with(Self::HIP_COMPILER);
    pub const HSA: Self =
        Self::HSA_CORE.with(Self::HSA_AMD).with(Self::HSA_IMAGE).with(Self::HSA_FINALIZER);
    pub const GPU: Self = Self::KERNELS.with(Self::COPIES);
    pub const DEFAULT: Self = Self::HIP_RUNTIME.with(Self::GPU).with(Self::ROCTX);
}

switches! {
    /// The ways to reach a runtime's functions. `ROCPROF_RS_ROUTES` narrows them, to find a fault.
    Routes {
        REGISTER = 0 "register",
        ON_LOAD = 1 "onload",
        SCAN = 2 "scan",
        SYMBOLS = 3 "symbols",
    }
}

switches! {
    Options {
        NO_LANE_LABELS = 0 "no-lane-labels",
        NO_INTERCEPT = 1 "no-intercept",
        COPY_MEMORY_OBJECTS = 2 "copy-memory-objects",
        COPY_FILE_OBJECTS = 3 "copy-file-objects",
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The `CTF_trace` folder, as an absolute path.
    pub trace: PathBuf,
    pub domains: Domains,
    pub options: Options,
    /// Function globs. Without any to include, all functions are.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Record only while a ROCTx range of this name is open.
    pub range: Option<Vec<u8>>,
    /// Processes of other ranks are left alone.
    pub ranks: Option<RankSet>,
    /// How often staged events are copied to the stream files; 0 for only when a buffer is full.
    pub flush_ms: u64,
}

impl Settings {
    /// Every variable is given, if only as empty, so that none is inherited from an outer run.
    pub fn environment(&self) -> Vec<(String, OsString)> {
        let values: [(&str, OsString); 8] = [
            ("TRACE", self.trace.clone().into()),
            ("DOMAINS", self.domains.words().join(",").into()),
            ("OPTIONS", self.options.words().join(",").into()),
            ("INCLUDE", self.include.join(",").into()),
            ("EXCLUDE", self.exclude.join(",").into()),
            ("RANGE", OsString::from_vec(self.range.clone().unwrap_or_default())),
            ("RANKS", self.ranks.as_ref().map(RankSet::to_string).unwrap_or_default().into()),
            ("FLUSH_MS", self.flush_ms.to_string().into()),
        ];
        values.into_iter().map(|(name, value)| (format!("ROCPROF_RS_{name}"), value)).collect()
    }

    fn read(variable: impl Fn(&str) -> Option<OsString>) -> Option<Self> {
        let get =
            |name: &str| variable(&format!("ROCPROF_RS_{name}")).filter(|value| !value.is_empty());
        let text = |name: &str| get(name).and_then(|value| value.into_string().ok());
        let list = |name: &str| {
            text(name).map_or(Vec::new(), |list| list.split(',').map(String::from).collect())
        };
        Some(Self {
            trace: get("TRACE")?.into(),
            domains: Domains::parse(&get("DOMAINS").unwrap_or_default()),
            options: Options::parse(&get("OPTIONS").unwrap_or_default()),
            include: list("INCLUDE"),
            exclude: list("EXCLUDE"),
            range: get("RANGE").map(OsString::into_vec),
            ranks: text("RANKS").and_then(|list| list.parse().ok()),
            flush_ms: text("FLUSH_MS").and_then(|number| number.parse().ok()).unwrap_or(0),
        })
    }

    /// Whether `--include` and `--exclude` let the function be wrapped.
    pub fn selects(&self, function: &str) -> bool {
        let any = |globs: &[String]| globs.iter().any(|glob| glob_matches(glob, function));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

/// This process's settings; `None` if it is not to be traced.
#[inline]
pub fn settings() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
    let wanted = |settings: &Settings| match &settings.ranks {
        Some(ranks) => ranks.contains(Job::of_this_process().map_or(0, |job| job.rank)),
        None => true,
    };
    SETTINGS.get_or_init(|| Settings::read(|name| std::env::var_os(name)).filter(wanted)).as_ref()
}

pub fn routes() -> Routes {
    static ROUTES: OnceLock<Routes> = OnceLock::new();
    *ROUTES.get_or_init(|| {
        std::env::var_os("ROCPROF_RS_ROUTES").map_or(Routes::ALL, |list| Routes::parse(&list))
    })
}

/// Matches all of `name` against a pattern with `*` and `?`.
pub fn glob_matches(glob: &str, name: &str) -> bool {
    // `reached[i]`: the pattern so far can match the first `i` bytes.
    let name = name.as_bytes();
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for symbol in glob.bytes() {
        if symbol == b'*' {
            (1..=name.len()).for_each(|i| reached[i] |= reached[i - 1]);
        } else {
            (1..=name.len()).rev().for_each(|i| {
                reached[i] = reached[i - 1] && (symbol == b'?' || symbol == name[i - 1])
            });
            reached[0] = false;
        }
    }
    reached[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_survive_the_environment() {
        let settings = Settings {
            trace: "/a b/CTF_trace".into(),
            domains: Domains::DEFAULT,
            options: Options::NO_INTERCEPT,
            include: vec!["hipM*".into(), "hsa_?".into()],
            exclude: Vec::new(),
            range: Some(b"step, \xff".to_vec()),
            ranks: "0-3,8".parse().ok(),
            flush_ms: 5,
        };
        let environment = settings.environment();
        let lookup = |name: &str| {
            environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
        };
        assert_eq!(Settings::read(lookup), Some(settings));
    }

    #[test]
    fn globs_match_whole_names() {
        assert!(glob_matches("hip*Async", "hipMemcpyAsync"));
        assert!(glob_matches("*Mem?py*", "hipMemcpy"));
        assert!(!glob_matches("hipMemcpy", "hipMemcpyAsync"));
        assert!(!glob_matches("Memcpy", "hipMemcpy"));
    }
}
