//! The APIs whose calls a trace can hold, as its metadata declares them.

use std::fmt;

use rocprof_rs::text::printable;

use super::tsdl::{Block, SyntaxError};

const MAX_APIS: usize = 64;
/// Stream class, name, title and suffixes of the APIs that a trace has without declaring them.
const UNDECLARED: [(u16, ApiName, &str, [&str; 2]); 3] = [
    (2, ApiName::HIP, "HIP", ["Begin", "End"]),
    (3, ApiName::HSA, "HSA", ["_begin", "_end"]),
    (4, ApiName::KFD, "KFD", ["_begin", "_end"]),
];

/// Such as `hip`. It is the same in all traces and baselines, and safe in file names and markup.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ApiName([u8; Self::MAX_LENGTH]);

impl ApiName {
    const MAX_LENGTH: usize = 24;
    pub const HIP: Self = Self::new(b"hip").unwrap();
    pub const HSA: Self = Self::new(b"hsa").unwrap();
    /// The requests to the driver.
    pub const KFD: Self = Self::new(b"kfd").unwrap();
    pub const MPI: Self = Self::new(b"mpi").unwrap();
    pub const RCCL: Self = Self::new(b"rccl").unwrap();
    pub const COMMUNICATING: [Self; 2] = [Self::MPI, Self::RCCL];

    pub const fn new(name: &[u8]) -> Option<Self> {
        if name.is_empty() || name.len() > Self::MAX_LENGTH {
            return None;
        }
        let (mut padded, mut at) = ([0; Self::MAX_LENGTH], 0);
        while at < name.len() {
            if !matches!(name[at], b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-') {
                return None;
            }
            padded[at] = name[at];
            at += 1;
        }
        Some(Self(padded))
    }

    pub fn as_str(&self) -> &str {
        let length = self.0.iter().position(|&byte| byte == 0).unwrap_or(Self::MAX_LENGTH);
        str::from_utf8(&self.0[..length]).expect("`new` admits only ASCII")
    }

    /// The runtime's own threads wait in such calls until the process ends, so one that never
    /// returned is no sign of trouble.
    pub fn is_below_the_program(self) -> bool {
        self == Self::HSA || self == Self::KFD
    }
}

impl fmt::Debug for ApiName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

pub struct Api {
    pub name: ApiName,
    /// The name in a sentence, such as `HIP`.
    pub title: String,
    /// Its place in [`super::Trace::apis`].
    pub index: usize,
    /// Whether any of its functions has a correlation id, and so can launch GPU work.
    pub launches: bool,
    pub(super) stream_id: u16,
    /// What follows a function's name in its begin event and in its end event.
    pub(super) suffixes: [String; 2],
}

impl Api {
    /// The `process_count` of its events. A call has two.
    pub fn count_name(&self) -> String {
        format!("{}_events", self.name.as_str())
    }

    /// Those of a trace that declares none.
    pub(super) fn undeclared() -> Vec<Self> {
        let apis = UNDECLARED.into_iter().enumerate();
        apis.map(|(index, (stream_id, name, title, suffixes))| Self {
            name,
            title: title.to_owned(),
            index,
            launches: false,
            stream_id,
            suffixes: suffixes.map(str::to_owned),
        })
        .collect()
    }

    /// The APIs of a trace with this `env` block, by name.
    pub(super) fn all_of(env: &Block) -> Result<Vec<Self>, SyntaxError> {
        let mut apis = Self::undeclared();
        let id_in = |key: &str| key.strip_prefix("api_")?.strip_suffix("_name")?.parse().ok();
        for stream_id in env.keys().filter_map(id_in) {
            apis.retain(|api| api.stream_id != stream_id);
            apis.push(Self::declared(env, stream_id)?);
            if apis.len() > MAX_APIS {
                return Err(env.error(format!("there are over {MAX_APIS} APIs")));
            }
        }
        apis.sort_by_key(|api| api.name);
        if let Some(pair) = apis.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(env.error(format!("two APIs are named {:?}", pair[0].name)));
        }
        apis.iter_mut().enumerate().for_each(|(index, api)| api.index = index);
        Ok(apis)
    }

    fn declared(env: &Block, stream_id: u16) -> Result<Self, SyntaxError> {
        let text = |part: &str| {
            let key = format!("api_{stream_id}_{part}");
            let text = env.text(&key).filter(|text| !text.is_empty()).map(printable);
            text.ok_or_else(|| env.error(format!("`{key}` is missing or empty")))
        };
        let name = ApiName::new(text("name")?.as_bytes()).ok_or_else(|| {
            env.error(format!(
                "`api_{stream_id}_name` must be at most {} lower-case letters, digits, `_` and `-`",
                ApiName::MAX_LENGTH
            ))
        })?;
        let (title, suffixes) = (text("title")?, [text("begin")?, text("end")?]);
        Ok(Self { name, title, index: 0, launches: false, stream_id, suffixes })
    }
}
