//! Finds a function's own name in its demangled signature.

/// What can follow `operator` and would be taken for a bracket, the longest first.
const SIGNS: [&[u8]; 13] =
    [b"<=>", b"<<=", b">>=", b"->*", b"<<", b">>", b"<=", b">=", b"->", b"()", b"[]", b"<", b">"];

/// `saxpy` for `void blas::saxpy<float>(int, float*) [clone .kd]`.
///
/// It reads from the left and stops at the name's own lists, because those can hold any expression.
pub fn short_name(signature: &[u8]) -> &[u8] {
    let (mut name, mut at) = (0..0, 0);
    while let Some(&byte) = signature.get(at) {
        let follows_name = !name.is_empty() && !matches!(signature[at - 1], b' ' | b':');
        at = match byte {
            b'<' => past_arguments(signature, at),
            b'(' if follows_name && signature[name.clone()] != *b"decltype" => {
                let end = past_group(signature, at);
                match past_scope_sign(signature, end) {
                    Some(inside) => inside,
                    None => break,
                }
            }
            b'(' | b'[' | b'{' => past_group(signature, at),
            b' ' | b':' | b'*' | b'&' | b')' | b'>' => at + 1,
            _ => {
                name = at..past_word(signature, at);
                if signature[name.clone()] == *b"operator" {
                    name.end = past_operator(signature, name.end);
                }
                name.end
            }
        };
    }
    if name.is_empty() { signature } else { &signature[name] }
}

fn past_word(text: &[u8], start: usize) -> usize {
    let length = text[start + 1..].iter().take_while(|byte| !b" :*&,<>()[{".contains(byte)).count();
    let end = start + 1 + length;
    // Signs such as `+` and `-` do not end a word, as kernels that are not mangled can have them.
    let is_operator = text[start..end].strip_prefix(b"operator").is_some_and(|rest| {
        rest.first().is_none_or(|byte| byte.is_ascii_punctuation() && !b"_$.".contains(byte))
    });
    if is_operator { start + b"operator".len() } else { end }
}

/// `start` is just after the keyword.
fn past_sign(text: &[u8], start: usize) -> Option<usize> {
    // In `operator<<int>`, the sign is `<` and the rest is a template argument.
    let fits = |end: &usize| text.get(*end).is_none_or(|byte| b"<>()[, }".contains(byte));
    SIGNS
        .iter()
        .filter(|sign| text[start..].starts_with(sign))
        .map(|sign| start + sign.len())
        .find(fits)
}

fn past_operator(text: &[u8], start: usize) -> usize {
    past_sign(text, start).unwrap_or_else(|| {
        start + text[start..].iter().take_while(|byte| !b"<(".contains(byte)).count()
    })
}

/// Where the name of a local thing begins, if a function's parameters end at `start`.
fn past_scope_sign(text: &[u8], start: usize) -> Option<usize> {
    let mut rest = &text[start..];
    let qualifiers = [&b" const"[..], b" volatile", b" &&", b" &"];
    while let Some(shorter) = qualifiers.iter().find_map(|qualifier| rest.strip_prefix(*qualifier))
    {
        rest = shorter;
    }
    rest.strip_prefix(b"::").map(|inside| text.len() - inside.len())
}

/// Parentheses, square brackets and braces are balanced, except in a string.
fn past_group(text: &[u8], start: usize) -> usize {
    let (mut depth, mut is_quoted, mut bytes) = (0, false, text.iter().enumerate().skip(start));
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => drop(bytes.next()),
            _ if is_quoted => {}
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth == 1 => return at + 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Angle brackets are not: they are also comparisons, shifts, arrows and the names of operators.
fn past_arguments(text: &[u8], start: usize) -> usize {
    let (mut depth, mut at) = (1, start + 1);
    while depth > 0 && at < text.len() {
        let (before, rest) = text.split_at(at);
        let operator = || {
            let last = before.strip_suffix(b"operator")?.last()?;
            (!last.is_ascii_alphanumeric() && *last != b'_').then(|| past_sign(text, at))?
        };
        // The demanglers write `(a)<(b)` and `a < b`.
        let sign = || {
            let length = rest.iter().take(4).take_while(|byte| b"<=>".contains(byte)).count();
            let is_sign = match (before[at - 1], rest.get(length)) {
                (b')', Some(b'(')) => rest[0] == b'<' || length > 1 && rest[length - 1] == b'=',
                (b' ', Some(b' ')) => rest[0] == b'<' || rest[1] == b'=',
                _ => false,
            };
            is_sign.then_some(at + length)
        };
        at = match rest {
            [b'<' | b'>' | b'-', ..] if let Some(end) = operator() => end,
            [b'<' | b'>', ..] if let Some(end) = sign() => end,
            [b'-', b'>', ..] if !before.ends_with(b"-") => at + 2,
            [b'(' | b'[' | b'{', ..] => past_group(text, at),
            [bracket @ (b'<' | b'>'), ..] => {
                depth += if *bracket == b'<' { 1 } else { -1 };
                at + 1
            }
            _ => at + 1,
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_short(full: &str, short: &str) {
        assert_eq!(String::from_utf8_lossy(short_name(full.as_bytes())), short, "{full}");
    }

    #[test]
    fn a_short_name_has_no_type_scope_or_lists() {
        for (full, short) in [
            ("void blas::saxpy<float, vec<2> >(int, void (*)(int)) [clone .kd]", "saxpy"),
            ("(anonymous namespace)::fill(char*)", "fill"),
            ("void a::(anonymous namespace)::Solver<int>::step<2>(int)", "step"),
            ("label[abi:cxx11](int)", "label"),
            ("run(int) const::Local::kernel(float)", "kernel"),
            ("main::{lambda(int)#1}::operator()(int) const", "operator()"),
            ("main::'lambda'(int)::operator()(int) const", "operator()"),
            ("decltype(fp < 1) pick<int>(int)", "pick"),
            ("void k<int>(int) requires std::integral<int> && (sizeof (int) > 1)", "k"),
            ("void titled<Text<3>{\">)\\\"\"}>()", "titled"),
            ("H<W<Binaryoperator> >::mem()", "mem"),
            ("H<W<my_operator> >::mem()", "mem"),
            ("operators::operator_norm(int)", "operator_norm"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("Cijk_Ailk_MT64x64", "Cijk_Ailk_MT64x64"),
            ("(unnamed 7)", "(unnamed 7)"),
            ("", ""),
        ] {
            assert_short(full, short);
        }
    }

    #[test]
    fn no_operator_is_taken_for_a_bracket() {
        let signs = "<< >> < > <= >= <=> <<= >>= -> ->* () [] - -- -= , * & && == +".split(' ');
        for sign in signs.chain([" new[]", " bool"]) {
            let operator = format!("operator{sign}");
            assert_short(&format!("Log::{operator}(int)"), &operator);
            assert_short(&format!("bool {operator}<int>(int)"), &operator);
            for argument in [
                format!("Log::{operator}(int)::{{lambda()#1}}"),
                format!("void {operator}<int>(int)::'lambda'()"),
                format!("Box<&Log::{operator}(int)>"),
            ] {
                assert_short(&format!("void ns::each<{argument}>({argument})"), "each");
                assert_short(&format!("void Grid<{argument}>::each<int>({argument})"), "each");
            }
        }
    }

    #[test]
    fn nor_is_an_expression() {
        for argument in [
            "(1)<(2)",
            "(1)<<(2)",
            "((1)>(2))",
            "(1)>=(2)",
            "1 < 2",
            "1 << 2",
            "1 >= 2",
            "fp->size",
        ] {
            assert_short(&format!("void each<Int<{argument}> >(Int<{argument}>)"), "each");
            assert_short(&format!("void Grid<{argument}>::each(int)"), "each");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_has_a_short_name(text in "(operator|[ <>()\\[\\]{}:\"\\\\=a-])+") {
            assert!(!short_name(text.as_bytes()).is_empty());
        }
    }
}
