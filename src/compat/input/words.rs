//! Splits the lists of text and XML files into their items.

/// Items between blanks and commas. Quotes around them are dropped.
pub fn list(text: &str) -> Vec<String> {
    let items = text.split(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\''));
    items.filter(|item| !item.is_empty()).map(String::from).collect()
}

/// Like `list`, but a quoted name or a pasted signature stays one item. Cut into pieces, its `void`
/// and `int` would match nearly every kernel.
pub fn kernels(text: &str) -> Vec<String> {
    let mut kernels: Vec<String> = Vec::new();
    for word in bracketed_words(text) {
        let continues = |last: &str| {
            last == "void"
                || last.ends_with("__global__")
                || last.ends_with(" void")
                || word == "[clone .kd]"
                || (word.starts_with(['(', '<']) && !word.starts_with("(anonymous"))
        };
        match kernels.last_mut() {
            Some(last) if continues(last) => *last += &format!(" {word}"),
            _ => kernels.push(word),
        }
    }
    kernels
}

fn bracketed_words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let (mut depth, mut quote) = (0_usize, None);
    for c in text.chars() {
        match c {
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() && depth == 0 => quote = Some(c),
            _ if quote.is_none() && depth == 0 && (c == ',' || c.is_whitespace()) => {
                words.push(String::new());
            }
            _ => {
                match c {
                    '(' | '<' | '[' | '{' => depth += 1,
                    ')' | '>' | ']' | '}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                words.last_mut().expect("never empty").push(c);
            }
        }
    }
    let tidy = words.iter().map(|word| word.split_whitespace().collect::<Vec<_>>().join(" "));
    tidy.filter(|word| !word.is_empty()).collect()
}

/// The line up to its comment. The `#` in a demangled `{lambda(int)#1}` does not start one.
pub fn without_comment(line: &str) -> &str {
    let numbers_a_lambda = |at: usize| {
        let after = line[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit());
        after.starts_with('}') && after.len() < line.len() - at - 1
    };
    let comment = line.match_indices('#').map(|(at, _)| at).find(|&at| !numbers_a_lambda(at));
    &line[..comment.unwrap_or(line.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_stay_whole() {
        assert_eq!(kernels("stencil,\thalo  pack"), ["stencil", "halo", "pack"]);
        assert_eq!(
            kernels("a void f<b, 3>(float const*, int) [clone .kd], g (int) \"h, i\""),
            ["a", "void f<b, 3>(float const*, int) [clone .kd]", "g (int)", "h, i"]
        );
        assert_eq!(
            kernels("a (anonymous namespace)::b(int)"),
            ["a", "(anonymous namespace)::b(int)"]
        );
    }

    #[test]
    fn a_lambda_is_not_a_comment() {
        assert_eq!(without_comment("f<{lambda(int)#1}>() #2 is slow"), "f<{lambda(int)#1}>() ");
    }
}
