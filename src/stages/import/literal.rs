//! Reads a list of strings that is written as Python would write it. Nothing is evaluated.

use std::str::Chars;

/// The error says what stands where a part of the list should.
pub fn list(text: &str) -> Result<Vec<String>, String> {
    let inside = text
        .trim()
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let mut rest = inside.ok_or("it is not in square brackets")?.trim_start();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let mut characters = rest.chars();
        match characters.next() {
            Some(quote @ ('\'' | '"')) => items.push(string(&mut characters, quote)?),
            _ => return Err(format!("`{rest:.40}` is no string")),
        }
        rest = characters.as_str().trim_start();
        if !rest.is_empty() {
            let after_comma = rest.strip_prefix(',');
            rest = after_comma
                .ok_or(format!("`{rest:.40}` follows a string"))?
                .trim_start();
        }
    }
    Ok(items)
}

/// Reads up to the closing quote.
fn string(characters: &mut Chars, quote: char) -> Result<String, String> {
    const UNENDED: &str = "a string does not end";
    let mut text = String::new();
    loop {
        match characters.next().ok_or(UNENDED)? {
            character if character == quote => return Ok(text),
            '\\' => match characters.next().ok_or(UNENDED)? {
                'n' => text.push('\n'),
                'r' => text.push('\r'),
                't' => text.push('\t'),
                'x' => text.push(code_point(characters, 2)?),
                'u' => text.push(code_point(characters, 4)?),
                'U' => text.push(code_point(characters, 8)?),
                plain @ ('\\' | '\'' | '"') => text.push(plain),
                // Python keeps the backslash of an escape that it does not know.
                other => text.extend(['\\', other]),
            },
            character => text.push(character),
        }
    }
}

fn code_point(characters: &mut Chars, digits: usize) -> Result<char, String> {
    let hex: String = characters.take(digits).collect();
    let number = u32::from_str_radix(&hex, 16).ok();
    number
        .and_then(char::from_u32)
        .ok_or(format!("`{hex}` is no character's number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_list_may_mix_its_quotes() {
        let read = list(r#" ['a "b', "it's ", 'c\'\\d\,\xe9\u2603]',] "#).unwrap();
        assert_eq!(read, ["a \"b", "it's ", "c'\\d\\,é☃]"]);
        assert_eq!(list("[ ]").unwrap(), [""; 0]);
    }

    #[test]
    fn code_is_refused() {
        for text in [
            "[open('x')]",
            "['a' + 'b']",
            "['a'] * 2",
            "['a",
            "['a]",
            "[,]",
            "['\\xzz']",
        ] {
            assert!(list(text).is_err(), "{text}");
        }
    }
}
