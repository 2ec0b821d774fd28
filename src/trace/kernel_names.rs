//! The ways to name a kernel.

use serde::{Deserialize, Serialize};

use super::Trace;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KernelNames {
    /// Demangled, with template and parameter lists.
    #[default]
    Full,
    /// The function's name alone.
    Short,
    /// The symbol in the code object.
    Mangled,
    /// The ROCTx range that launched it, or the full name outside any range.
    Range,
}

impl KernelNames {
    /// The name of a kernel with this demangled signature that was launched in this range.
    #[inline]
    pub fn choose<'a>(
        self,
        trace: &'a Trace,
        signature: &'a [u8],
        range: Option<&'a [u8]>,
    ) -> &'a [u8] {
        match self {
            Self::Full => signature,
            Self::Short => base_name(signature),
            Self::Mangled => trace.symbol(signature).map_or(signature, |symbol| &symbol.mangled),
            Self::Range => range.unwrap_or(signature),
        }
    }
}

/// `saxpy` for `void blas::saxpy<float>(int, float*) [clone .kd]`.
fn base_name(name: &[u8]) -> &[u8] {
    let mut depth = 0_usize;
    let mut end = None;
    for (at, &byte) in name.iter().enumerate().rev() {
        match (byte, end) {
            (b' ' | b':' | b'*' | b'&' | b')' | b'>', Some(end)) => return &name[at + 1..end],
            (_, Some(_)) => {}
            (b')' | b'>' | b']', None) => depth += 1,
            (b'(' | b'<' | b'[', None) => depth = depth.saturating_sub(1),
            (_, None) if depth == 0 && byte != b' ' => end = Some(at + 1),
            (_, None) => {}
        }
    }
    &name[..end.unwrap_or(name.len())]
}

#[test]
fn a_base_name_has_no_type_scope_or_lists() {
    for (full, short) in [
        ("void blas::saxpy<float, vec<2> >(int, void (*)(int)) [clone .kd]", "saxpy"),
        ("(anonymous namespace)::fill(char*)", "fill"),
        ("Cijk_Ailk_MT64x64", "Cijk_Ailk_MT64x64"),
        ("(unnamed 7)", "(unnamed 7)"),
        ("", ""),
    ] {
        assert_eq!(base_name(full.as_bytes()), short.as_bytes());
    }
}
