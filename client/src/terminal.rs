//! Keeps names, logs, diffs and model text from steering the terminal (U5).

/// Text without escape sequences, control characters other than newline and tab, or the marks that
/// reverse the direction of text.
pub fn plain(text: &str) -> String {
    Filter::default().push(text.as_bytes())
}

/// The same JSON value, with the characters that JSON leaves bare and terminals obey escaped.
pub fn safe_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match steers(character) {
            true => safe.push_str(&format!("\\u{:04x}", character as u32)),
            false => safe.push(character),
        }
    }
    safe
}

fn steers(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// [`plain`] for a stream, in which a sequence or a character may be split between chunks.
#[derive(Default)]
pub struct Filter {
    state: State,
    unfinished: Vec<u8>,
}

/// Safety rests on [`steers`] alone. These states only drop a sequence's printable remainder.
#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC [`, until a final letter.
    Parameters,
    /// After `ESC ]` and its kin, until a terminator.
    Command,
}

impl Filter {
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut input = std::mem::take(&mut self.unfinished);
        input.extend(bytes);
        let mut text = String::new();
        let mut chunks = input.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            text.extend(chunk.valid().chars().filter(|character| self.keeps(*character)));
            let rest = chunk.invalid();
            let cut_short = std::str::from_utf8(rest).is_err_and(|e| e.error_len().is_none());
            if cut_short && chunks.peek().is_none() {
                self.unfinished = rest.to_vec();
            } else if !rest.is_empty() && self.keeps(char::REPLACEMENT_CHARACTER) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        text
    }

    fn keeps(&mut self, character: char) -> bool {
        let (state, keep) = match (self.state, character) {
            // No sequence outlasts its line, so one that never ends cannot hide what follows.
            (_, '\n') => (State::Text, true),
            (_, '\x1b') => (State::Escape, false),
            (State::Text, _) => (State::Text, !steers(character)),
            (State::Escape, '[') => (State::Parameters, false),
            (State::Escape, ']' | 'P' | 'X' | '^' | '_') => (State::Command, false),
            (State::Escape, ' '..='/') | (State::Parameters, ' '..='?') => (self.state, false),
            (State::Escape | State::Parameters, _) | (State::Command, '\x07') => {
                (State::Text, false)
            }
            (State::Command, _) => (State::Command, false),
        };
        self.state = state;
        keep
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn escape_sequences_are_removed_and_text_is_kept() {
        assert_eq!(plain("\x1b[1;31mred\x1b[0m\tcafé\r\n"), "red\tcafé\n");
        assert_eq!(plain("a\x1b]52;c;c2VjcmV0\x07b\x1b]0;title\x1b\\c\x1bcd"), "abcd");
        assert_eq!(plain("\x1b]never ends\nnext\u{9b}\u{202e}"), "\nnext");
    }

    #[test]
    fn json_keeps_its_value_and_loses_its_control_characters() {
        let value = serde_json::json!({"name": "a\u{9b}2J\x1b\u{202e}é"});
        let safe = safe_json(&serde_json::to_string_pretty(&value).unwrap());
        assert!(!safe.contains(steers));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&safe).unwrap(), value);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_split_of_any_bytes_lets_a_control_character_through(
            text in "[\x1b\\[\\]a;0\x07\n\u{9b}é\u{202e}]{0,30}",
            noise in prop::collection::vec(any::<u8>(), 0..8),
            at in any::<prop::sample::Index>(),
        ) {
            let bytes = [text.as_bytes(), &noise, b"\n"].concat();
            let (first, second) = bytes.split_at(at.index(bytes.len()));
            let mut filter = Filter::default();
            let split = filter.push(first) + &filter.push(second);
            prop_assert!(!split.contains(steers));
            prop_assert_eq!(split, Filter::default().push(&bytes));
        }
    }
}
