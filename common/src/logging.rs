//! Logs, on standard error: text for a terminal, lines with a priority for journald, or JSON.

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{self, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{self, FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::config::Log;

pub fn init(process: &'static str, log: &Log) {
    let level = log.level.parse().unwrap_or(Level::INFO);
    // Libraries log headers and bodies at their lower levels, and those may hold a key.
    let filter = Targets::new().with_target("redstone", level).with_default(level.min(Level::WARN));
    let layer =
        fmt::layer().with_writer(std::io::stderr).with_ansi(false).log_internal_errors(false);
    let layer = match log.format.as_str() {
        "json" => layer.json().flatten_event(true).with_span_list(false).boxed(),
        format => layer.event_format(Line { process, journald: format == "journald" }).boxed(),
    };
    let _ = tracing_subscriber::registry().with(layer).with(filter).try_init();
}

struct Line {
    process: &'static str,
    journald: bool,
}

impl<S, N> FormatEvent<S, N> for Line
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let level = *event.metadata().level();
        if self.journald {
            write!(line, "<{}>", syslog_priority(level))?;
        } else {
            SystemTime.format_time(&mut line)?;
            write!(line, " {level:>5} ")?;
        }
        write!(line, "{}: ", self.process)?;
        let rest = format::format().without_time().with_level(false).with_target(false);
        rest.format_event(context, line, event)
    }
}

fn syslog_priority(level: Level) -> u8 {
    match level {
        Level::ERROR => 3,
        Level::WARN => 4,
        Level::INFO => 6,
        _ => 7,
    }
}
