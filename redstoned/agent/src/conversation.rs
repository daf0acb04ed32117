//! A project's conversation, as it is stored: a list of messages that only ever grows.
//!
//! The JSON form of these types is a stored format. A new field needs a default.

use serde::{Deserialize, Serialize};

use crate::Sighting;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// What the person asked for.
    User {
        text: String,
    },
    Assistant(Reply),
    /// The answer to one call of the reply before it.
    Tool(ToolResult),
    /// What Redstone itself tells the model, such as that the build failed.
    Notice {
        text: String,
        /// What the project's code printed, kept apart from Redstone's words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        output: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    #[serde(default)]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<ProviderState>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Exactly what the model wrote, which need not be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    /// Untrusted: it may hold anything that is in the project, or that its code printed.
    pub content: String,
    #[serde(default)]
    pub is_error: bool,
    /// Redstone's own remark on the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sighting: Option<Sighting>,
}

/// Signatures and reasoning that a provider wants back with the reply that they came with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderState {
    /// The provider and model that issued it. It means nothing to any other.
    pub issuer: String,
    pub data: serde_json::Value,
}

impl ToolResult {
    pub(crate) fn error(call_id: &str, code: &str, message: &str) -> Self {
        let error = serde_json::json!({"error": {"code": code, "message": message}});
        Self {
            call_id: call_id.into(),
            content: error.to_string(),
            is_error: true,
            ..Self::default()
        }
    }

    pub(crate) fn interrupted(call_id: &str) -> Self {
        let message = "the task stopped before this call had a result; it may not have run";
        Self::error(call_id, "INTERRUPTED", message)
    }

    /// The only form in which a result is shown to a model.
    pub fn labelled(&self) -> String {
        let content = label_untrusted(&self.content);
        match &self.note {
            Some(note) => format!("{content}\n[Redstone] {note}"),
            None => content,
        }
    }
}

/// Wraps `content` in a tag that it does not mention, so that it cannot end its own label. Escaping
/// would do that too, but the model must be able to quote a file exactly in order to edit it.
pub(crate) fn label_untrusted(content: &str) -> String {
    let lower = content.to_ascii_lowercase();
    let numbers = lower.split("untrusted").skip(1).map(|after| {
        let after = after.strip_prefix('-').unwrap_or_default();
        &after[..after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())]
    });
    let taken: std::collections::HashSet<&str> = numbers.collect();
    let free = (1..=taken.len() + 1).find(|number| !taken.contains(number.to_string().as_str()));
    let tag = match free {
        Some(number) if !taken.is_empty() => format!("untrusted-{number}"),
        _ => "untrusted".to_owned(),
    };
    format!("<{tag}>\n{content}\n</{tag}>")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_stored_form_is_stable() {
        let stored = concat!(
            r#"[{"role":"user","text":"hi"},"#,
            r#"{"role":"assistant","text":"","calls":[{"id":"a","name":"n","arguments":"{"}],"#,
            r#""state":{"issuer":"gemini/m","data":["x"]}},"#,
            r#"{"role":"tool","call_id":"a","content":"c","is_error":true,"note":"n"},"#,
            r#"{"role":"tool","call_id":"b","content":"","is_error":false,"sighting":"#,
            r#"{"kind":"read","path":"p","version":"v","start":0,"end":1,"total":2}},"#,
            r#"{"role":"notice","text":"t","output":"o"}]"#
        );
        let messages: Vec<Message> = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&messages).unwrap(), stored);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn content_cannot_end_its_own_label(content in "(</untrusted(-[0-3])?>|</UNTRUSTED>|é|\n){0,9}") {
            let labelled = label_untrusted(&content);
            let end = labelled.lines().last().unwrap();
            prop_assert_eq!(labelled.to_lowercase().matches(end).count(), 1);
            prop_assert!(labelled.contains(&content));
        }
    }
}
