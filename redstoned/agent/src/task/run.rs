//! The loop that asks the model, runs its calls, and decides when to stop.

use super::dialogue::Dialogue;
use super::{Abort, Task};
use crate::deadline::{Deadline, Halt};
use crate::repetition::{Repeat, Repetition, fingerprint};
use crate::toolbox::Toolbox;
use crate::tools::{Effect, ParsedCall, cut_off};
use crate::{
    Completion, Element, Event, Failure, Label, Message, Mode, Outcome, Request, Seen, Status,
    Stop, ToolCall, ToolError, ToolResult, Warning, excerpt,
};

const MAX_CALLS_PER_STEP: usize = 64;
const MAX_ELEMENT_BYTES: usize = 1500;
const MAX_ERROR_BYTES: usize = 4000;
const MAX_INVALID_REPLIES: u32 = 3;
const REPEAT_WARNING: &str = "Warning: you are repeating yourself, with the same result. \
                              Do something different, or the task will be stopped.";

impl Task<'_> {
    /// Works on `request` until it is done, stuck, cancelled or at a limit. `history` is what earlier
    /// tasks gave to [`crate::ProjectAccess::record`], or any tail of that.
    pub async fn run(self, history: Vec<Message>, request: Request) -> Outcome {
        let waited = Default::default();
        let deadline = Deadline::start(self.driver, self.limits.time, &waited);
        let seen = seen_in(&history);
        let dialogue = Dialogue::new(self, deadline, history);
        let toolbox = Toolbox::new(
            self.project,
            self.driver,
            self.limits,
            deadline,
            seen,
            dialogue.max_result_bytes(),
        );
        let mut run = Run {
            task: self,
            mode: request.mode,
            dialogue,
            toolbox,
            repetition: Repetition::default(),
            invalid_replies: 0,
            check_failures: Vec::new(),
        };
        let ending = run.work(request).await;
        run.outcome(ending, deadline.elapsed_millis())
    }
}

/// The model is no longer shown a task that was refused, so what it read there does not count.
fn seen_in(history: &[Message]) -> Seen {
    let mut seen = Seen::default();
    let tasks = history.chunk_by(|_, next| !matches!(next, Message::User(_)));
    for message in tasks.filter(|task| !task.contains(&Message::Refused)).flatten() {
        if let Message::Tool(ToolResult { sighting: Some(sighting), .. }) = message {
            seen.note(sighting);
        }
    }
    seen
}

struct Run<'a> {
    task: Task<'a>,
    mode: Mode,
    dialogue: Dialogue<'a>,
    toolbox: Toolbox<'a>,
    repetition: Repetition,
    /// In a row.
    invalid_replies: u32,
    /// The fingerprint of each failure that went back to the model.
    check_failures: Vec<u64>,
}

impl Run<'_> {
    async fn open(&mut self, request: Request) -> Result<(), Abort> {
        let Request { prompt, mode, images, briefing, browser_errors, element } = request;
        self.dialogue.open(prompt, mode, images, briefing).await?;
        if let Some(Element { source, description }) = element {
            let notice = "The user pointed at this element in the preview. Its source line comes \
                          first, if the page gave one.";
            let element =
                excerpt::start(format!("{source}\n{description}").trim(), MAX_ELEMENT_BYTES);
            self.dialogue.notify(notice.into(), Some(element)).await?;
        }
        if !browser_errors.is_empty() {
            let share =
                (self.dialogue.max_result_bytes() / browser_errors.len()).min(MAX_ERROR_BYTES);
            let errors: Vec<_> = browser_errors.iter().map(|e| excerpt::start(e, share)).collect();
            let notice = "The app reported these errors in the user's browser.";
            self.dialogue.notify(notice.into(), Some(errors.join("\n\n"))).await?;
        }
        Ok(())
    }

    async fn work(&mut self, request: Request) -> Result<String, Abort> {
        self.open(request).await?;
        if self.mode.is_build() {
            self.task.project.expect_edits();
        }
        loop {
            self.toolbox.look_ahead();
            let Completion { reply, stop, .. } = self.dialogue.ask().await?;
            let cut_files = self.dialogue.take_cut_files();
            self.toolbox.begin_step(self.dialogue.max_result_bytes(), &cut_files);
            self.toolbox.takes_images = self.dialogue.takes_images;
            if !reply.calls.is_empty() {
                self.invalid_replies = 0;
                self.run_calls(&reply.calls, stop).await?;
            } else if let Some(complaint) = self.complaint(&reply.text, stop) {
                self.invalid_replies += 1;
                if self.invalid_replies == MAX_INVALID_REPLIES {
                    let message = "the model's replies were empty, malformed or cut off, again \
                                   and again; raise ai.max_output_tokens, or try another model";
                    return Err(Abort::failed("AGENT_INVALID_REPLIES", message));
                }
                self.dialogue.notify(complaint.into(), None).await?;
            } else if self.may_finish().await? {
                return Ok(reply.text.trim().to_owned());
            }
        }
    }

    /// What is wrong with a reply that has no call, if it is not a request to finish.
    fn complaint(&mut self, text: &str, stop: Stop) -> Option<&'static str> {
        match stop {
            Stop::Length => {
                Some("Your reply was cut off at the token limit. Work in smaller steps.")
            }
            Stop::MalformedCall => {
                Some("Your tool call was malformed. Try again, with a smaller edit.")
            }
            Stop::Finished if text.trim().is_empty() => {
                Some("Your reply was empty. Call a tool, or answer the user.")
            }
            Stop::Finished if self.toolbox.revision > 0 || !self.mode.is_build() => None,
            Stop::Finished => self.dialogue.take_over_from_chat(text).then_some(
                "Nothing changed: code in a reply is not saved. To change a file, write a <tool> \
                 call as the system prompt shows. If no change is needed, say so.",
            ),
        }
    }

    /// Runs the calls in order, and records a result for every one even if the task stops midway.
    async fn run_calls(&mut self, calls: &[ToolCall], stop: Stop) -> Result<(), Abort> {
        let mut abort = None;
        for (index, call) in calls.iter().enumerate() {
            let parsed = if index >= MAX_CALLS_PER_STEP {
                let message =
                    format!("not run: make at most {MAX_CALLS_PER_STEP} calls in a reply");
                Err(ToolError::new("LIMIT_EXCEEDED", message))
            } else if stop == Stop::Length && index + 1 == calls.len() {
                // Even if it parses: some servers close the JSON of a call that they cut off.
                Err(cut_off())
            } else {
                ParsedCall::parse(call, Some(self.mode))
            };
            let result = match abort {
                Some(_) => ToolResult::interrupted(&call.id),
                None => {
                    let (result, stopped) = self.run_call(call, parsed).await;
                    abort = stopped;
                    result
                }
            };
            self.dialogue.answer(result).await?;
        }
        abort.map_or(Ok(()), Err)
    }

    async fn run_call(
        &mut self,
        call: &ToolCall,
        parsed: Result<ParsedCall, ToolError>,
    ) -> (ToolResult, Option<Abort>) {
        let revision = self.toolbox.revision;
        let target = parsed.as_ref().ok().and_then(ParsedCall::target);
        let tries = parsed.as_ref().is_ok_and(|parsed| parsed.effect() == Effect::Tries);
        let mut result = match parsed {
            Ok(parsed) => match parsed.run(&call.id, &mut self.toolbox).await {
                Ok(result) => result,
                Err(halt) => return (ToolResult::interrupted(&call.id), Some(halt.into())),
            },
            Err(error) => {
                self.task.driver.event(Event::CallRefused { error: Label::new(error.code) });
                ToolResult::error(&call.id, error.code, &error.message)
            }
        };
        let (step, changed) = (self.dialogue.steps, self.toolbox.revision != revision);
        let target = target.as_ref().map(Label::as_str);
        let repeat = if tries {
            self.repetition.observe_trial(step, call, &result)
        } else {
            self.repetition.observe(step, call, target, &result, changed)
        };
        match repeat {
            Repeat::Fine => {}
            Repeat::Warn => result.add_note(REPEAT_WARNING),
            Repeat::Stop => {
                let mut message = format!(
                    "the model kept repeating {} after a warning; rephrase the request, or try \
                     another model",
                    Label::new(&call.name).as_str()
                );
                if result.is_error {
                    message += &format!("\n{}", excerpt::both_ends(&result.content, 2000));
                }
                return (result, Some(Abort::failed("AGENT_REPEATING", message)));
            }
        }
        (result, None)
    }

    /// Runs Redstone's own checks on what was edited, and hands a failure back while that may help.
    async fn may_finish(&mut self) -> Result<bool, Abort> {
        if self.toolbox.revision == 0 {
            if self.mode.is_build() {
                self.dialogue.warn(Warning::NothingChanged);
            }
            return Ok(true);
        }
        let Some(failed) = self.toolbox.verify().await? else {
            self.toolbox.warnings().into_iter().for_each(|warning| self.dialogue.warn(warning));
            return Ok(true);
        };
        let (name, failure) = (failed.check.noun(), fingerprint(&failed.output));
        let seen = self.check_failures.iter().filter(|earlier| **earlier == failure).count();
        let round = self.check_failures.len() as u32 + 1;
        if seen >= 2 || round > self.task.limits.repair_rounds || !self.dialogue.has_steps_left() {
            let message = format!(
                "the {name} still fails; the edits are kept, so ask for a fix, or go back to the \
                 last state that passed\n{}",
                excerpt::both_ends(&failed.output, 2000)
            );
            let notice = format!("The task was stopped, and the {name} still fails.");
            self.dialogue.notify(notice, Some(failed.output)).await?;
            return Err(Abort::failed("AGENT_CHECKS_FAILED", message));
        }
        self.check_failures.push(failure);
        self.task.driver.event(Event::RepairStarted { round });
        let warning = if seen > 0 { REPEAT_WARNING } else { "" };
        let notice = format!("You are not done: the {name} failed. Fix the cause. {warning}");
        self.dialogue.notify(notice.trim_end().to_owned(), Some(failed.output)).await?;
        Ok(false)
    }

    fn outcome(self, ending: Result<String, Abort>, millis: u64) -> Outcome {
        let (status, summary, failure) = match ending {
            Ok(text) => (Status::Completed, text, None),
            Err(Abort::Halted(Halt::Cancelled)) => {
                (Status::Cancelled, "The task was cancelled; its edits are kept.".into(), None)
            }
            Err(Abort::Halted(Halt::OutOfTime)) => {
                let message = format!(
                    "the task reached its time limit of {} s; its edits are kept, so ask to continue",
                    self.task.limits.time.as_secs()
                );
                let failure = Failure { code: "AGENT_TIME_LIMIT".into(), message: message.clone() };
                (Status::TimedOut, message, Some(failure))
            }
            Err(Abort::Failed(failure)) => (Status::Failed, failure.message.clone(), Some(failure)),
        };
        Outcome {
            status,
            summary,
            failure,
            explanation: self.dialogue.explanation,
            warnings: self.dialogue.warnings,
            checks: self.toolbox.check_records(),
            check_config_edits: self.toolbox.check_config_edits,
            packages_added: self.toolbox.packages_added,
            packages_removed: self.toolbox.packages_removed,
            steps: self.dialogue.steps,
            repair_rounds: self.check_failures.len() as u32,
            usage: self.dialogue.usage,
            usage_estimated: self.dialogue.usage_estimated,
            millis,
        }
    }
}
