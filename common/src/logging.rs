//! Logs, on standard error: text for a terminal, lines with a priority for journald, or JSON.

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{self, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{self, FmtContext, FormatEvent, FormatFields, MakeWriter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::config::Log;

pub fn init(process: &'static str, log: &Log) {
    let _ = subscriber(process, log, std::io::stderr).try_init();
}

fn subscriber<W>(process: &'static str, log: &Log, writer: W) -> impl Subscriber + use<W>
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let level = log.level.parse().unwrap_or(Level::INFO);
    // Libraries log headers and bodies at their lower levels, and those may hold a key.
    let filter = Targets::new().with_target("redstone", level).with_default(level.min(Level::WARN));
    // Its warnings quote whatever an MCP client sent.
    let filter = filter.with_target("rmcp", Level::ERROR);
    let layer = fmt::layer().with_writer(writer).with_ansi(false).log_internal_errors(false);
    let layer = match log.format.as_str() {
        "json" => layer.json().event_format(Line { process, style: Style::Json }).boxed(),
        "journald" => layer.event_format(Line { process, style: Style::Journald }).boxed(),
        _ => layer.event_format(Line { process, style: Style::Text }).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter)
}

#[derive(PartialEq)]
enum Style {
    Text,
    Journald,
    Json,
}

/// One line for each event, which names its process: all five share one stream.
struct Line {
    process: &'static str,
    style: Style,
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
        let (process, level) = (self.process, *event.metadata().level());
        let (format, mut text) = (format::format().with_target(false), String::new());
        if self.style == Style::Json {
            let format = format.json().flatten_event(true).with_span_list(false);
            format.format_event(context, Writer::new(&mut text), event)?;
            return write!(line, "{{\"process\":\"{process}\",{}", text.trim_start_matches('{'));
        }
        if self.style == Style::Journald {
            write!(line, "<{}>", syslog_priority(level))?;
        } else {
            SystemTime.format_time(&mut line)?;
            write!(line, " {level:>5} ")?;
        }
        let format = format.without_time().with_level(false).with_ansi(false);
        format.format_event(context, Writer::new(&mut text), event)?;
        // Text from a sandbox or a request must not forge a line or steer a terminal.
        let pieces = text.trim_end().chars().map(|c| match c.is_control() {
            true => c.escape_default().to_string(),
            false => c.to_string(),
        });
        writeln!(line, "{process}: {}", pieces.collect::<String>())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(format: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Log { format: format.into(), level: "trace".into() };
        tracing::subscriber::with_default(
            subscriber("egressd", &log, file.reopen().unwrap()),
            || {
                let _request = tracing::error_span!("request", id = %"rq1").entered();
                tracing::warn!(port = 1, "refused {}", "a\n<3>b");
                tracing::debug!(target: "hyper", "a header");
            },
        );
        std::fs::read_to_string(file).unwrap()
    }

    #[test]
    fn an_event_is_one_line_with_its_process_and_request() {
        let rest = "egressd: request{id=rq1}: refused a\\n<3>b port=1\n";
        assert_eq!(logged("journald"), format!("<4>{rest}"));
        assert!(logged("text").ends_with(&format!("Z  WARN {rest}")));
        let json: serde_json::Value = serde_json::from_str(&logged("json")).unwrap();
        assert_eq!([&json["process"], &json["span"]["id"]], ["egressd", "rq1"]);
    }
}
