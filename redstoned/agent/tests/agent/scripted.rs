//! A model that gives prepared replies, and keeps every prompt.

use std::collections::VecDeque;
use std::sync::Mutex;

use async_trait::async_trait;
use redstone_agent::*;
use serde_json::Value;

pub struct Scripted {
    pub profile: Profile,
    replies: Mutex<VecDeque<Completion>>,
    prompts: Mutex<Vec<(String, Vec<Turn>)>>,
}

pub fn say(text: &str) -> Completion {
    Completion { reply: Reply { text: text.into(), ..Reply::default() }, ..Completion::default() }
}

pub fn call(tool: &str, arguments: Value) -> Completion {
    calls([(tool, arguments)])
}

/// A string stands for the arguments' raw text.
pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Completion {
    let calls = calls.into_iter().map(|(name, arguments)| ToolCall {
        id: String::new(),
        name: name.into(),
        arguments: arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
    });
    Completion {
        reply: Reply { calls: calls.collect(), ..Reply::default() },
        ..Completion::default()
    }
}

pub fn write(path: &str, content: &str) -> Completion {
    call("write_file", serde_json::json!({"path": path, "content": content}))
}

impl Scripted {
    pub fn new(replies: impl IntoIterator<Item = Completion>) -> Self {
        let tool_protocol = ToolProtocol::Auto;
        Self {
            profile: Profile { context_tokens: 100_000, max_output_tokens: 8000, tool_protocol },
            replies: Mutex::new(replies.into_iter().collect()),
            prompts: Mutex::default(),
        }
    }

    /// Each prompt's system text and turns.
    pub fn prompts(&self) -> Vec<(String, Vec<Turn>)> {
        self.prompts.lock().expect("a lock").clone()
    }

    /// The results in the last prompt, as the model reads them.
    pub fn results(&self) -> Vec<String> {
        let turns = self.prompts().pop().expect("a prompt").1.into_iter();
        let results = turns.flat_map(|turn| match turn {
            Turn::Assistant { results, .. } => results,
            Turn::User(_) => Vec::new(),
        });
        results.map(|result| result.labelled()).collect()
    }

    pub fn last_user_text(&self) -> String {
        let turns = self.prompts().pop().expect("a prompt").1.into_iter();
        let mut texts =
            turns.filter_map(|turn| if let Turn::User(text) = turn { Some(text) } else { None });
        texts.next_back().expect("a user turn")
    }
}

#[async_trait]
impl Model for Scripted {
    fn profile(&self) -> Profile {
        self.profile
    }

    async fn complete(
        &self,
        prompt: Prompt<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Completion, ModelError> {
        self.prompts.lock().expect("a lock").push((prompt.system.into(), prompt.turns.into()));
        let next = self.replies.lock().expect("a lock").pop_front().expect("a reply in the script");
        on_text(&next.reply.text);
        Ok(next)
    }
}
