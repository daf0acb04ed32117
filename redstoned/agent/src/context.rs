//! The part of a conversation that the model is shown, kept well-formed and within its window.
//!
//! Compaction asks no model: the files are the task's real memory, and can be read again. It frees
//! much more than it must, so that the prompt's start then stays fixed, and cached, for many steps.

use serde_json::{Map, Value};

use crate::conversation::label_untrusted;
use crate::{Message, Reply, Sighting, ToolResult, Turn, excerpt};

/// Low for prose and about right for code, so that estimates err on the safe side.
pub(crate) const BYTES_PER_TOKEN: usize = 3;
const SHORT_BYTES: usize = 300;
const MIN_LATEST_RESULT_BYTES: usize = 1500;
const KEPT_REQUESTS: usize = 8;

#[derive(Default)]
pub(crate) struct Context {
    entries: Vec<Entry>,
    /// The person's requests among the entries that were dropped.
    earlier_requests: Vec<String>,
    /// Files that were read, but cut before the model got the result.
    pub cut_files: Vec<String>,
}

enum Entry {
    Request(String),
    Notice { text: String, output: Option<String> },
    Step { reply: Reply, results: Vec<ToolResult> },
}

impl Context {
    /// Takes any sequence: one that starts in mid-task, or that a crash left with open calls.
    pub fn push(&mut self, message: Message) {
        match message {
            Message::User { text } => self.entries.push(Entry::Request(text)),
            _ if self.entries.is_empty() => {}
            Message::Notice { text, output } => self.entries.push(Entry::Notice { text, output }),
            Message::Assistant(reply) => {
                let results =
                    reply.calls.iter().map(|call| ToolResult::interrupted(&call.id)).collect();
                self.entries.push(Entry::Step { reply, results });
            }
            Message::Tool(result) => {
                if let Some(Entry::Step { results, .. }) = self.entries.last_mut()
                    && let Some(open) = results.iter_mut().find(|r| r.call_id == result.call_id)
                {
                    *open = result;
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let earlier: usize = self.earlier_requests.iter().map(String::len).sum();
        earlier + self.entries.iter().map(Entry::bytes).sum::<usize>()
    }

    /// Shrinks the context if it is over `budget` bytes, and tells whether it got smaller. The
    /// latest request always stays whole.
    pub fn compact(&mut self, budget: usize) -> bool {
        let before = self.bytes();
        if before <= budget {
            return false;
        }
        let target = budget / 5 * 3;
        // A signature vouches for all that came before it, which is about to change.
        for entry in &mut self.entries {
            if let Entry::Step { reply, .. } = entry {
                reply.state = None;
            }
        }
        self.abridge_oldest(target);
        self.drop_oldest(target);
        if self.bytes() > budget {
            self.cut_latest(self.bytes() - budget);
        }
        self.bytes() < before
    }

    fn abridge_oldest(&mut self, target: usize) {
        let mut bytes = self.bytes();
        let Some((_, older)) = self.entries.split_last_mut() else { return };
        for entry in older {
            if bytes <= target {
                break;
            }
            bytes -= entry.bytes();
            entry.abridge();
            bytes += entry.bytes();
        }
    }

    fn drop_oldest(&mut self, target: usize) {
        let mut excess = self.bytes().saturating_sub(target);
        let request = self.entries.iter().rposition(|entry| matches!(entry, Entry::Request(_)));
        let last = self.entries.len().saturating_sub(1);
        for (index, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            let opens_badly = self.entries.is_empty() && !matches!(entry, Entry::Request(_));
            if Some(index) == request || index == last || excess == 0 && !opens_badly {
                self.entries.push(entry);
                continue;
            }
            excess = excess.saturating_sub(entry.bytes());
            if let Entry::Request(text) = entry {
                self.earlier_requests.push(excerpt::start(&text, SHORT_BYTES));
            }
        }
        // The first request says what the app is, so it outlives those after it.
        while self.earlier_requests.len() > KEPT_REQUESTS {
            self.earlier_requests.remove(1);
        }
    }

    fn cut_latest(&mut self, excess: usize) {
        let outputs: Vec<(&mut String, Option<&Sighting>)> = match self.entries.last_mut() {
            Some(Entry::Step { reply, results }) => {
                abridge_calls(reply);
                results.iter_mut().map(|r| (&mut r.content, r.sighting.as_ref())).collect()
            }
            Some(Entry::Notice { output: Some(output), .. }) => vec![(output, None)],
            _ => return,
        };
        let total: usize = outputs.iter().map(|(output, _)| output.len()).sum();
        let each =
            (total.saturating_sub(excess) / outputs.len().max(1)).max(MIN_LATEST_RESULT_BYTES);
        for (output, sighting) in outputs.into_iter().filter(|(output, _)| output.len() > each) {
            *output = excerpt::both_ends(output, each - 40);
            if let Some(Sighting::Read { path, .. }) = sighting {
                self.cut_files.push(path.clone());
            }
        }
    }

    /// Strictly alternating turns, which many chat templates insist on.
    pub fn turns(&self) -> Vec<Turn> {
        let mut turns = Vec::new();
        if !self.earlier_requests.is_empty() {
            let requests = self.earlier_requests.join("\n- ");
            let lead = "[Redstone] Older messages were removed. In them, the user asked:";
            turns.push(Turn::User(format!("{lead}\n- {requests}")));
        }
        for entry in &self.entries {
            match entry {
                Entry::Request(text) => say(&mut turns, text),
                Entry::Notice { text, output } => {
                    let output = output.as_deref().map(label_untrusted).unwrap_or_default();
                    say(&mut turns, format!("[Redstone] {text}\n{output}").trim_end());
                }
                Entry::Step { reply, .. }
                    if reply.calls.is_empty() && reply.text.trim().is_empty() => {}
                Entry::Step { reply, results } => {
                    turns.push(Turn::Assistant { reply: reply.clone(), results: results.clone() });
                }
            }
        }
        turns
    }
}

fn say(turns: &mut Vec<Turn>, text: &str) {
    match turns.last_mut() {
        Some(Turn::User(said)) => return said.extend(["\n\n", text]),
        Some(Turn::Assistant { results, .. }) if !results.is_empty() => {
            let reply = Reply { text: "(I stopped here.)".into(), ..Reply::default() };
            turns.push(Turn::Assistant { reply, results: Vec::new() });
        }
        _ => {}
    }
    turns.push(Turn::User(text.to_owned()));
}

impl Entry {
    fn bytes(&self) -> usize {
        const FRAMING: usize = 60;
        FRAMING
            + match self {
                Self::Request(text) => text.len(),
                Self::Notice { text, output } => {
                    text.len() + output.as_ref().map_or(0, String::len)
                }
                Self::Step { reply, results } => {
                    let results = results.iter().map(|result| FRAMING + result.content.len());
                    // Encrypted reasoning is several times longer than the tokens that it holds.
                    let state = reply.state.as_ref().map_or(0, |s| s.data.to_string().len() / 2);
                    reply_bytes(reply) + results.sum::<usize>() + state
                }
            }
    }

    fn abridge(&mut self) {
        match self {
            Self::Request(_) => {}
            Self::Notice { output, .. } => *output = None,
            Self::Step { reply, results } => {
                abridge_calls(reply);
                for result in results.iter_mut().filter(|r| r.content.len() > SHORT_BYTES) {
                    result.content.clear();
                    result.note = Some("Removed to save room. Call again if you need it.".into());
                }
            }
        }
    }
}

pub(crate) fn reply_bytes(reply: &Reply) -> usize {
    let calls = reply.calls.iter().map(|call| call.name.len() + call.arguments.len());
    reply.text.len() + calls.sum::<usize>()
}

/// Long arguments go altogether. A model would copy a placeholder into its next file.
fn abridge_calls(reply: &mut Reply) {
    reply.text = excerpt::start(&reply.text, 4 * SHORT_BYTES);
    for call in reply.calls.iter_mut().filter(|call| call.arguments.len() > SHORT_BYTES) {
        let mut fields: Map<String, Value> =
            serde_json::from_str(&call.arguments).unwrap_or_default();
        fields.retain(|_, value| value.to_string().len() <= SHORT_BYTES / 2);
        call.arguments = Value::Object(fields).to_string();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{ProviderState, ToolCall};

    fn message(kind: u8, size: usize) -> Message {
        let text = "é".repeat(size);
        let call = |id: &str| ToolCall { id: id.into(), name: "n".into(), arguments: text.clone() };
        let state = Some(ProviderState { issuer: "m".into(), data: "signature".into() });
        match kind {
            0 => Message::User { text: format!("do {size}") },
            1 => Message::Notice { text: "failed".into(), output: Some(text) },
            2 => Message::Assistant(Reply { text, calls: vec![], state }),
            3 => Message::Assistant(Reply { calls: vec![call("a"), call("b")], state, text }),
            _ => Message::Tool(ToolResult {
                call_id: "a".into(),
                content: text,
                ..Default::default()
            }),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_history_compacts_to_a_well_formed_prompt(
            history in prop::collection::vec((0..5u8, 0..4000usize), 0..30),
            task in prop::collection::vec((1..5u8, 0..4000usize), 0..30),
            budget in 8_000..60_000usize,
        ) {
            let mut context = Context::default();
            history.iter().for_each(|(kind, size)| context.push(message(*kind, *size)));
            context.push(Message::User { text: "the request".into() });
            task.iter().for_each(|(kind, size)| context.push(message(*kind, *size)));
            let compacted = context.compact(budget);
            prop_assert!(context.bytes() <= budget);

            let turns = context.turns();
            prop_assert!(matches!(turns[0], Turn::User(_)));
            prop_assert!(turns.iter().any(|t| matches!(t, Turn::User(text) if text.contains("the request"))));
            for pair in turns.windows(2) {
                if let Turn::User(_) = pair[1] {
                    let after_plain_reply = matches!(&pair[0], Turn::Assistant { results, .. } if results.is_empty());
                    prop_assert!(after_plain_reply);
                }
                if let Turn::Assistant { reply, results } = &pair[1] {
                    prop_assert!(reply.calls.iter().map(|c| &c.id).eq(results.iter().map(|r| &r.call_id)));
                    prop_assert!(!compacted || reply.state.is_none());
                }
            }
        }
    }
}
