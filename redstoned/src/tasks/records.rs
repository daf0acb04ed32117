//! The stored form of tasks, their events, and each project's conversation.

use redstone_agent::Message;
use redstone_common::ids::{ProjectId, TaskId};
use redstone_common::{Code, Error, Result};
use redstone_proto::v1::{self, task_event::Event};
use redstone_store::Db;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::names::quoted;

/// How much of a conversation is kept. No model's context holds more.
const CONVERSATION_BYTES: i64 = 8 << 20;
const EVENTS_AT_ONCE: u32 = 256;

#[derive(Clone)]
pub struct Records(pub Db);

impl Records {
    /// Stores a new task, and gives the conversation that it continues.
    pub async fn begin(&self, task: &v1::Task, new_conversation: bool) -> Result<Vec<Message>> {
        const INSERT: &str =
            "INSERT INTO tasks (id, project, running, task) VALUES (?1, ?2, 1, ?3)";
        const TRIM: &str = "DELETE FROM messages WHERE number IN (SELECT number FROM (
            SELECT number, sum(octet_length(message)) OVER (ORDER BY number DESC) AS bytes
            FROM messages WHERE project = ?1) WHERE bytes > ?2)";
        const READ: &str = "SELECT message FROM messages WHERE project = ?1 ORDER BY number";
        let (task, keep) = (task.clone(), if new_conversation { 0 } else { CONVERSATION_BYTES });
        let work = move |db: &mut Connection| {
            let (db, project) = (db.transaction()?, &task.project_id);
            db.execute(INSERT, [&task.id, project, &json(&task)?])?;
            db.execute(TRIM, params![project, keep])?;
            let messages: Result<_, _> = db.prepare(READ)?.query_map([project], parsed)?.collect();
            db.commit().and(messages)
        };
        self.0.call(work).await
    }

    pub async fn append_message(&self, project: &ProjectId, message: &Message) -> Result<()> {
        let sql = "INSERT INTO messages (project, message) VALUES (?1, ?2)";
        let (project, message) = (project.to_string(), json(message));
        self.0.call(move |db| db.execute(sql, [project, message?]).map(drop)).await
    }

    pub async fn append_events(&self, task: &TaskId, events: Vec<Event>) -> Result<()> {
        let task = task.clone();
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            events.into_iter().try_for_each(|event| append_event(&db, task.as_str(), event))?;
            db.commit()
        };
        self.0.call(work).await
    }

    /// Stores the receipt together with the last event.
    pub async fn finish(&self, mut task: v1::Task) -> Result<()> {
        let sql = "UPDATE tasks SET running = 0, task = ?2, diff = ?3 WHERE id = ?1";
        let work = move |db: &mut Connection| {
            let (db, diff) = (db.transaction()?, std::mem::take(&mut task.diff));
            // There is no row if the project has been deleted.
            if db.execute(sql, [&task.id, &json(&task)?, &diff])? == 1 {
                append_event(&db, &task.id, Event::Finished(task.status))?;
            }
            db.commit()
        };
        self.0.call(work).await
    }

    /// The project's task with this id, or its latest if `task` is empty.
    pub async fn get(&self, project: &ProjectId, task: &str) -> Result<v1::Task> {
        let sql = "SELECT task, diff FROM tasks WHERE project = ?1 AND ?2 IN (id, '')
            ORDER BY number DESC LIMIT 1";
        let keys = [project.to_string(), task.to_owned()];
        let whole = |row: &Row| Ok(v1::Task { diff: row.get(1)?, ..parsed(row)? });
        let found = self.0.call(move |db| db.query_row(sql, keys, whole).optional()).await?;
        found.ok_or_else(|| match task {
            "" => Error::new(Code::NotFound, "the project has had no task yet"),
            _ => Error::new(Code::NotFound, format!("the project has no task {}", quoted(task))),
        })
    }

    pub async fn project_of(&self, task: &str) -> Result<Option<String>> {
        let (sql, task) = ("SELECT project FROM tasks WHERE id = ?1", task.to_owned());
        self.0.call(move |db| db.query_row(sql, [task], |row| row.get(0)).optional()).await
    }

    /// Newest first, each with its sort key.
    pub async fn list(
        &self,
        project: &ProjectId,
        before: Option<i64>,
        most: usize,
    ) -> Result<Vec<(i64, v1::Task)>> {
        let sql = "SELECT task, number FROM tasks WHERE project = ?1 AND number < ?2
            ORDER BY number DESC LIMIT ?3";
        let keys = (project.to_string(), before.unwrap_or(i64::MAX), most as i64);
        let keyed = |row: &Row| Ok((row.get(1)?, parsed(row)?));
        self.0.call(move |db| db.prepare(sql)?.query_map(keys, keyed)?.collect()).await
    }

    pub async fn unfinished(&self) -> Result<Vec<v1::Task>> {
        let sql = "SELECT task FROM tasks WHERE running";
        self.0.call(|db| db.prepare(sql)?.query_map([], parsed)?.collect()).await
    }

    /// The next few events. Empty if there are none yet.
    pub async fn events(&self, task: &TaskId, after: u32) -> Result<Vec<v1::TaskEvent>> {
        let sql = "SELECT event FROM task_events WHERE task = ?1 AND sequence > ?2
            ORDER BY sequence LIMIT ?3";
        let keys = (task.to_string(), after, EVENTS_AT_ONCE);
        self.0.call(move |db| db.prepare_cached(sql)?.query_map(keys, parsed)?.collect()).await
    }
}

fn append_event(db: &Connection, task: &str, event: Event) -> rusqlite::Result<()> {
    let next = "SELECT coalesce(max(sequence), 0) + 1 FROM task_events WHERE task = ?1";
    let sequence = db.prepare_cached(next)?.query_row([task], |row| row.get(0))?;
    let event = json(&v1::TaskEvent { sequence, event: Some(event) })?;
    let insert = "INSERT INTO task_events (task, sequence, event) VALUES (?1, ?2, ?3)";
    db.prepare_cached(insert)?.execute(params![task, sequence, event]).map(drop)
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|e| rusqlite::Error::ToSqlConversionFailure(e.into()))
}

/// The JSON in a row's first column.
fn parsed<T: serde::de::DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(0)?)
        .map_err(|e| FromSqlError::Other(e.into()).into())
}
