//! A task's side of the talk with its model: the prompt, the protocol, and the steps and tokens spent.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use super::{Abort, Task};
use crate::context::{self, BYTES_PER_TOKEN, Context};
use crate::deadline::{Deadline, Halt};
use crate::text_protocol::{self, ProseFilter};
use crate::truncation::{Truncation, visible_chars};
use crate::{
    Completion, Event, Message, ModelError, Prompt, Recovery, Reply, Tool, ToolProtocol, Usage,
    Warning,
};

const SYSTEM: &str = include_str!("../system_prompt.md");
static TEXT_SYSTEM: LazyLock<String> =
    LazyLock::new(|| format!("{SYSTEM}{}", text_protocol::instructions()));
/// About what the tools' descriptions add to a prompt, under either protocol.
const TOOLS_BYTES: usize = 3000;
const FIXED_BYTES: usize = SYSTEM.len() + TOOLS_BYTES;
const MIN_BUDGET_BYTES: usize = 4000;
/// Starts the id of a call that came without one.
const OWN_ID: &str = "rs";

pub(super) struct Dialogue<'a> {
    task: Task<'a>,
    deadline: Deadline<'a>,
    context: Context,
    /// How many bytes of conversation fit beside the system prompt, the tools and a reply.
    budget: usize,
    /// `Auto` until the model shows which of the other two it speaks.
    protocol: ToolProtocol,
    calls_seen: usize,
    /// The conversation's latest call came with an id from a provider.
    called_natively: bool,
    truncation: Truncation,
    pub steps: u32,
    pub usage: Usage,
    pub usage_estimated: bool,
    pub warnings: Vec<Warning>,
}

impl<'a> Dialogue<'a> {
    pub fn new(task: Task<'a>, deadline: Deadline<'a>, history: Vec<Message>) -> Self {
        let profile = task.model.profile();
        let calls_seen = history.iter().filter(|m| matches!(m, Message::Tool(_))).count();
        let called_natively = history.iter().rev().find_map(|message| match message {
            Message::Tool(result) => Some(!result.call_id.starts_with(OWN_ID)),
            _ => None,
        });
        let mut context = Context::default();
        history.into_iter().for_each(|message| context.push(message));
        Self {
            task,
            deadline,
            context,
            budget: budget(profile.context_tokens as usize, profile.max_output_tokens as usize),
            protocol: profile.tool_protocol,
            calls_seen,
            called_natively: called_natively.unwrap_or(false),
            truncation: Truncation::default(),
            steps: 0,
            usage: Usage::default(),
            usage_estimated: false,
            warnings: Vec::new(),
        }
    }

    pub fn max_result_bytes(&self) -> usize {
        (self.budget / 3).clamp(2000, crate::toolbox::MAX_RESULT_BYTES)
    }

    pub fn take_cut_files(&mut self) -> Vec<String> {
        std::mem::take(&mut self.context.cut_files)
    }

    pub fn has_steps_left(&self) -> bool {
        self.steps < self.task.limits.steps
    }

    pub async fn open(&mut self, prompt: &str) -> Result<(), Abort> {
        if prompt.trim().is_empty() {
            return Err(Abort::failed(
                "INVALID_ARGUMENT",
                "the prompt is empty; say what to build",
            ));
        }
        if prompt.len() > self.budget {
            let message = format!(
                "the prompt has {} bytes, and the model's context has room for {}; shorten it, or \
                 raise ai.context_tokens",
                prompt.len(),
                self.budget
            );
            return Err(Abort::failed("INVALID_ARGUMENT", message));
        }
        self.record(Message::User { text: prompt.to_owned() }).await
    }

    pub async fn notify(&mut self, text: String, output: Option<String>) -> Result<(), Abort> {
        self.record(Message::Notice { text, output }).await
    }

    pub async fn record(&mut self, message: Message) -> Result<(), Abort> {
        let storing = self.task.project.record(&message);
        match self.deadline.run_through(self.task.limits.file_call, storing).await {
            Some(Ok(())) => self.context.push(message),
            Some(Err(error)) => return Err(Abort::failed(error.code, error.message)),
            None => {
                return Err(Abort::failed("UNAVAILABLE", "storing the conversation took too long"));
            }
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: Warning) {
        let kind = std::mem::discriminant(&warning);
        if !self.warnings.iter().any(|given| std::mem::discriminant(given) == kind) {
            self.warnings.push(warning);
            self.task.driver.event(Event::Warning { warning });
        }
    }

    /// Gets the model's next reply, and records it.
    pub async fn ask(&mut self) -> Result<Completion, Abort> {
        loop {
            self.begin_step()?;
            let error = match self.call_model().await? {
                Ok(mut completion) => {
                    self.account(&completion);
                    self.find_calls(&mut completion.reply);
                    self.record(Message::Assistant(completion.reply.clone())).await?;
                    return Ok(completion);
                }
                Err(error) => error,
            };
            let recovered = match error.recovery {
                Some(Recovery::UseTextProtocol) => self.take_over(),
                Some(Recovery::ShortenPrompt) => {
                    self.budget = (self.context.bytes() / 2).max(MIN_BUDGET_BYTES);
                    self.compact()
                }
                None => false,
            };
            if !recovered {
                return Err(Abort::failed(error.code, error.message));
            }
        }
    }

    fn begin_step(&mut self) -> Result<(), Abort> {
        const ADVICE: &str = "its edits are kept, so ask to continue";
        self.deadline.remaining()?;
        if !self.has_steps_left() {
            let message = format!("the task reached its limit of {} steps; {ADVICE}", self.steps);
            return Err(Abort::failed("AGENT_STEP_LIMIT", message));
        }
        let tokens = self.task.limits.tokens;
        if self.usage.charged() >= tokens {
            let message = format!("the task reached its limit of {tokens} tokens; {ADVICE}");
            return Err(Abort::failed("AGENT_TOKEN_LIMIT", message));
        }
        self.steps += 1;
        self.task.driver.event(Event::StepStarted { step: self.steps });
        self.compact();
        Ok(())
    }

    fn compact(&mut self) -> bool {
        let shrank = self.context.compact(self.budget);
        if shrank {
            self.task.driver.event(Event::ContextCompacted);
        }
        shrank
    }

    async fn call_model(&self) -> Result<Result<Completion, ModelError>, Halt> {
        let (system, turns, tools) = match self.protocol {
            ToolProtocol::Text => {
                (&**TEXT_SYSTEM, text_protocol::render(self.context.turns()), &[][..])
            }
            _ => (SYSTEM, self.context.turns(), Tool::specs()),
        };
        let show = |prose: String| {
            if !prose.is_empty() {
                self.task.driver.text(&prose);
            }
        };
        let filter = Mutex::new(ProseFilter::default());
        let on_text =
            |piece: &str| show(filter.lock().unwrap_or_else(PoisonError::into_inner).push(piece));
        let asking = self.task.model.complete(Prompt { system, turns: &turns, tools }, &on_text);
        let answer = self.deadline.run(Duration::MAX, asking).await?;
        show(filter.into_inner().unwrap_or_else(PoisonError::into_inner).finish());
        answer.ok_or(Halt::OutOfTime)
    }

    fn account(&mut self, completion: &Completion) {
        let prompt_bytes = FIXED_BYTES + self.context.bytes();
        let usage = completion.usage.unwrap_or_else(|| Usage {
            input_tokens: (prompt_bytes / BYTES_PER_TOKEN) as u64,
            cached_input_tokens: 0,
            output_tokens: (context::reply_bytes(&completion.reply) / BYTES_PER_TOKEN) as u64,
        });
        self.usage_estimated |= completion.usage.is_none();
        self.usage.add(usage);
        self.task.driver.event(Event::Usage { usage: self.usage });
        let chars = visible_chars(&TEXT_SYSTEM, &self.context.turns());
        if let Some(window) = self.truncation.observe(chars, usage.input_tokens) {
            self.warn(Warning::PromptTruncated { tokens: usage.input_tokens });
            self.budget = self.budget.min(budget(window as usize, usize::MAX));
        }
    }

    /// Settles which calls a reply makes, and gives each an id of its own.
    fn find_calls(&mut self, reply: &mut Reply) {
        if !reply.calls.is_empty() {
            // From here on, text that looks like a call is only the model quoting something.
            if self.protocol == ToolProtocol::Auto {
                self.protocol = ToolProtocol::Native;
            }
        } else if self.protocol != ToolProtocol::Native {
            let (text, calls) = text_protocol::parse(&reply.text);
            if !calls.is_empty() {
                *reply = Reply { text, calls, state: None };
                self.take_over();
            }
        }
        let mut ids = HashSet::new();
        for call in &mut reply.calls {
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                self.calls_seen += 1;
                // Nine letters and digits, which is the only form that Mistral's template takes.
                call.id = format!("{OWN_ID}{:07}", self.calls_seen);
            }
        }
    }

    /// Switches to the text protocol if a model that has yet to make a call pastes a file instead.
    pub fn take_over_from_chat(&mut self, text: &str) -> bool {
        let pastes_code = text.split("```").skip(1).step_by(2).any(|code| code.lines().count() > 5);
        pastes_code
            && !self.called_natively
            && (self.take_over() || self.protocol == ToolProtocol::Text && self.steps == 1)
    }

    fn take_over(&mut self) -> bool {
        let undecided = self.protocol == ToolProtocol::Auto;
        if undecided {
            self.protocol = ToolProtocol::Text;
            self.warn(Warning::TextProtocol);
        }
        undecided
    }
}

fn budget(window_tokens: usize, output_tokens: usize) -> usize {
    let prompt_tokens = window_tokens - output_tokens.min(window_tokens / 4);
    (prompt_tokens * BYTES_PER_TOKEN).saturating_sub(FIXED_BYTES).max(MIN_BUDGET_BYTES)
}
