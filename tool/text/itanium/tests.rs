//! `tests/e2e/by_stack/only_7_2/demangling.rs` compares what clang makes with `llvm-cxxfilt` itself.

use super::demangle;

/// What `llvm-cxxfilt` 22 prints.
const KNOWN: [[&str; 2]; 16] = [
    [
        "_Z5widerITk5WiderIcEdTkSt8integraljEvT_T0_",
        "void wider<double, unsigned int>(double, unsigned int)",
    ],
    ["_Z6holderITtTpTyE3BoxiEvT_IJT0_EE", "void holder<Box, int>(Box<int>)"],
    [
        "_Z5applyIZ6launchvEUlTyTniSt5arrayIT_XT0_EEE_EvS1_",
        "void apply<launch()::'lambda'<typename $T, int $N>(std::array<$T, $N>)>($T)",
    ],
    [
        "_Z5applyIZN6StreamcvT_ITk5SmalliEEvEUlvE_EvS1_",
        "void apply<Stream::operator int<int>()::'lambda'()>(int)",
    ],
    ["_Z5valueITnDaXtl6Eitherdi4partLf40000000EEEEvv", "void value<Either{.part = 0x1p+1f}>()"],
    [
        "_Z6titledITn4TextXtlS0_ILi5EEtlA5_cLc103ELc101ELc109ELc109EEEEEvv",
        "void titled<Text<5>{\"gemm\"}>()",
    ],
    [
        "_Z1fPDF16_PU3AS3DF16bDB7_PDv4_fS2_u6__bf16",
        "f(_Float16*, std::bfloat16_t AS3*, _BitInt(7), float vector[4]*, _BitInt(7), __bf16)",
    ],
    [
        "_Z1fPA4_iPDoFvvEM1aKFivEM1aiRA2_A3_Kc",
        "f(int (*) [4], void (*)() noexcept, int (a::*)() const, int a::*, char const (&) [2][3])",
    ],
    ["_Z1fIJRiOcEEvDpOT_", "void f<int&, char&&>(int&, char&&)"],
    ["_Z1fIJEEviDpPT_", "void f<>(int)"],
    [
        "_Z1fIiEvT_QrQS0__Xplfp_fp_TN1aIT_E1bEXdefp_NR1cQ1dIT_EE",
        "void f<int>(int) requires requires (int) { fp + fp; typename a<T>::b; {*fp} noexcept -> c; requires d<T>; }",
    ],
    ["_Z1fIJiiEEvPDTfLplLi0Efp_E", "void f<int, int>(decltype((0 + ... + (fp...)))*)"],
    [
        "_Z1fIiEvPDTqugtfp_Li1EscT_ngfp_cl1gdtfp_1xixfp_Li0EEE",
        "void f<int>(decltype((fp > 1) ? static_cast<int>(-fp) : g(fp.x, fp[0]))*)",
    ],
    [
        "_Z1fIiEvPDTcmnw_T_piLi1EEcmdlfp_cvT__EE",
        "void f<int>(decltype(new int(1), (delete fp, (int)()))*)",
    ],
    [
        "_ZNSsC1B3tagEv",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char>>::basic_string[abi:tag]()",
    ],
    ["_ZZN12_GLOBAL__N_11fEvEN1aD2E_0v", "(anonymous namespace)::f()::a::~a()"],
];

#[test]
fn it_spells_as_llvm_does() {
    for [symbol, readable] in KNOWN {
        assert_eq!(demangle(symbol).as_deref(), Some(readable));
    }
}

#[test]
fn depth_length_and_circles_are_refused() {
    crate::sys::thread::spawn("demangle", refuse_extremes).unwrap().join().unwrap();
}

/// On a stack of the size that the tracer's threads have.
fn refuse_extremes() {
    // Each of these types holds the one before it twice.
    let doubling: String =
        ('0'..='9').chain('A'..='Z').map(|id| format!("S_IS{id}_S{id}_E")).collect();
    assert!(demangle(&format!("_Z1f1aS_IiE{}", &doubling[..40])).is_some());
    assert_eq!(demangle(&format!("_Z1f1aS_IiE{doubling}")), None);
    assert_eq!(demangle("_ZN1acvPT_IS1_EEv"), None);
    for (start, repeated) in
        [("", "P"), ("I", "J"), ("IX", "nt"), ("I", "Tp"), ("", "U1a"), ("", "Z1f"), ("I", "Tt")]
    {
        assert_eq!(demangle(&format!("_Z1f{start}{}i", repeated.repeat(100_000))), None);
    }
    assert_eq!(demangle(&format!("_ZN{}Ev", "1a".repeat(100_000))), None);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(5000))]

    #[test]
    fn no_damage_makes_it_panic(
        which in 0..KNOWN.len(),
        edits in proptest::collection::vec((2..200usize, 0..3usize, "[0-9A-Za-z_é]{0,2}"), 1..4),
    ) {
        let mut symbol = Vec::from_iter(KNOWN[which][0].chars());
        for (at, removed, added) in edits {
            let at = at % (symbol.len() + 1);
            symbol.splice(at..(at + removed).min(symbol.len()), added.chars());
        }
        let readable = demangle(&String::from_iter(symbol));
        assert!(readable.is_none_or(|readable| !readable.is_empty()));
    }
}
