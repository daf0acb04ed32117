//! Shows the audit log to admins, a page at a time or as one file.

use std::io::{self, Write};

use redstone_common::spreadsheet::{BYTE_ORDER_MARK, text_cell};
use redstone_common::{Error, Result, holding};
use redstone_proto::v1;
use redstone_store::Db;
use tokio::runtime::Handle;

use super::Service;
use crate::access::{Caller, Queue};
use crate::accounts::audit::Target;
use crate::accounts::audit_query::{Asked, Entry, Filter};
use crate::paging::Page;
use crate::streams::{Events, download, produce};
use crate::wire;

/// An export reads this many entries at a time, and holds no connection while its reader is slow.
const BATCH: usize = 1000;

type Column = (&'static str, fn(&v1::AuditEntry) -> &str);

const COLUMNS: [Column; 12] = [
    ("id", |entry| &entry.id),
    ("at", |entry| &entry.at),
    ("user", |entry| &entry.user),
    ("action", |entry| &entry.action),
    ("target_kind", |entry| &entry.target_kind),
    ("target", |entry| &entry.target),
    ("target_name", |entry| &entry.target_name),
    ("target_owner", |entry| &entry.target_owner),
    ("details", |entry| &entry.details),
    ("via", |entry| &entry.via),
    ("via_kind", |entry| &entry.via_kind),
    ("via_name", |entry| &entry.via_name),
];

#[derive(Clone, Copy)]
enum Format {
    Csv,
    JsonLines,
}

impl Service {
    pub async fn list_audit(
        &self,
        _: &Caller,
        request: v1::ListAuditRequest,
    ) -> Result<v1::AuditList> {
        let page = Page::of("entries", "the audit log", request.page_size, &request.page_token)?;
        let v1::ListAuditRequest { user, project_id, action, since, until, .. } = request;
        let filter = Filter::parse(&Asked { user, project_id, action, since, until })?;
        let (before, most) = (page.after, page.size + 1);
        let found = self.db.read(move |db| filter.find(db, before, most)).await?;
        let (entries, next_page_token) =
            page.cut(found.into_iter().map(|one| (one.number, describe_entry(one))));
        Ok(v1::AuditList { entries, next_page_token })
    }

    pub async fn export_audit(
        &self,
        caller: &Caller,
        request: v1::ExportAuditRequest,
    ) -> Result<Events<v1::DownloadEvent>> {
        let v1::ExportAuditRequest { format, user, project_id, action, since, until } = request;
        let format = match format.as_str() {
            "" | "csv" => Format::Csv,
            "jsonl" => Format::JsonLines,
            _ => return Err(Error::invalid("the format is csv or jsonl")),
        };
        let filter = Filter::parse(&Asked { user, project_id, action, since, until })?;
        let turn = self.queues.enter(Queue::Archive, &caller.user.id).await;
        self.audit(caller, "audit.export", Target::Server).await;
        let db = self.db.clone();
        Ok(produce(|to| {
            holding(Some(turn), async move {
                download(&to, move |sink| export(&db, &filter, format, sink)).await
            })
        }))
    }
}

/// Blocks.
fn export(db: &Db, filter: &Filter, format: Format, sink: &mut dyn Write) -> Result<()> {
    let unsent = |cause| Error::io("send the audit log", cause);
    format.begin(sink).map_err(unsent)?;
    let mut before = None;
    loop {
        let filter = filter.clone();
        let batch =
            Handle::current().block_on(db.read(move |db| filter.find(db, before, BATCH)))?;
        let Some(last) = batch.last() else { return Ok(()) };
        before = Some(last.number);
        for entry in batch {
            format.write(&describe_entry(entry), sink).map_err(unsent)?;
        }
    }
}

impl Format {
    fn begin(self, sink: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Csv => {
                write!(sink, "{BYTE_ORDER_MARK}{}\r\n", COLUMNS.map(|(name, _)| name).join(","))
            }
            Self::JsonLines => Ok(()),
        }
    }

    fn write(self, entry: &v1::AuditEntry, sink: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Csv => {
                write!(sink, "{}\r\n", COLUMNS.map(|(_, of)| cell(of(entry))).join(","))
            }
            Self::JsonLines => writeln!(sink, "{}", serde_json::to_string(entry)?),
        }
    }
}

/// Any user names their tokens. A spreadsheet that parts cells at `;`, as in much of Europe, begins one
/// there whatever the quotes.
fn cell(text: &str) -> String {
    text_cell(&text.replace(';', ";'"))
}

fn describe_entry(entry: Entry) -> v1::AuditEntry {
    v1::AuditEntry {
        id: entry.number.to_string(),
        at: wire::time(entry.at),
        user: entry.user,
        action: entry.action,
        target: entry.target,
        via: entry.via,
        details: entry.details,
        target_kind: entry.target_kind,
        target_owner: entry.target_owner,
        target_name: entry.target_name,
        via_kind: entry.via_kind,
        via_name: entry.via_name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_formula_begins_at_a_semicolon_in_a_tokens_name() {
        let entry = v1::AuditEntry { via_name: r#"ci;=1+1;"=2"#.into(), ..Default::default() };
        let mut line = Vec::new();
        Format::Csv.write(&entry, &mut line).unwrap();
        let line = String::from_utf8(line).unwrap();
        assert!(line.ends_with(",\"ci;'=1+1;'\"\"=2\"\r\n"), "{line}");
    }
}
