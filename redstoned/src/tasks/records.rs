//! Reads and writes tasks, their events and images, and each project's conversation.
//!
//! Triggers keep the size of all of them in `projects.task_bytes`, for the quota.

use redstone_agent::Message;
use redstone_common::ids::{ProjectId, TaskId, UserId};
use redstone_common::{Code, Error, Result};
use redstone_store::Db;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::images::Image;
use super::stored::{self, Event, NumberedEvent, Status, Task, VERSION};
use crate::names::quoted;

/// How much of a conversation is kept. No model's context holds more.
const CONVERSATION_BYTES: i64 = 8 << 20;
const EVENTS_AT_ONCE: u32 = 256;
/// How much of a project's images is kept, besides those of tasks that have not ended.
const IMAGES_BYTES: i64 = 16 << 20;
/// The number of the image that shows the page as a task left it.
const SCREENSHOT: u32 = 0;

#[derive(Clone)]
pub struct Records(pub Db);

impl Records {
    pub async fn owner_of(&self, project: &ProjectId) -> Result<UserId> {
        let (sql, project) = ("SELECT owner FROM projects WHERE id = ?1", project.to_string());
        let owner =
            move |db: &Connection| db.query_row(sql, [project], |row| row.get(0)).optional();
        let owner: Option<String> = self.0.read(owner).await?;
        owner.ok_or_else(redstone_store::project_deleted)?.parse()
    }

    /// Stores a new task, which is running or queued.
    pub async fn insert(
        &self,
        task: &Task,
        images: Vec<Image>,
        new_conversation: bool,
    ) -> Result<()> {
        let sql =
            "INSERT INTO tasks (id, project, running, task, version) VALUES (?1, ?2, 1, ?3, ?4)";
        let task = task.clone();
        let work = move |db: &mut Connection| {
            let (db, project) = (db.transaction()?, task.project_id.as_str());
            db.execute(sql, params![task.id.as_str(), project, json(&task)?, VERSION])?;
            (1..)
                .zip(images)
                .try_for_each(|(number, image)| add_image(&db, &task, number, image))?;
            if task.status == Status::Running {
                take_turn(&db, &task, new_conversation)?;
            }
            db.commit()
        };
        self.0.call(work).await
    }

    pub async fn start_queued(&self, task: &Task, new_conversation: bool) -> Result<()> {
        let task = task.clone();
        let work = move |db: &mut Connection| {
            let (db, id) = (db.transaction()?, task.id.as_str());
            db.execute("UPDATE tasks SET task = ?2 WHERE id = ?1", params![id, json(&task)?])?;
            take_turn(&db, &task, new_conversation)?;
            append_event(&db, id, Event::Started(true))?;
            db.commit()
        };
        self.0.call(work).await
    }

    pub async fn conversation(&self, project: &ProjectId) -> Result<Vec<Message>> {
        let sql = "SELECT message, version FROM messages WHERE project = ?1 ORDER BY number";
        let project = project.to_string();
        self.0.call(move |db| db.prepare(sql)?.query_map([project], decoded)?.collect()).await?
    }

    pub async fn append_message(&self, project: &ProjectId, message: &Message) -> Result<()> {
        let sql = "INSERT INTO messages (project, message, version) VALUES (?1, ?2, ?3)";
        let (project, message) = (project.to_string(), json(message));
        self.0.call(move |db| db.execute(sql, (project, message?, VERSION)).map(drop)).await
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

    /// Stores the receipt together with the last event, whatever the quota says.
    pub async fn finish(&self, task: Task, screenshot: Option<Image>) -> Result<()> {
        let sql = "UPDATE tasks SET running = 0, task = ?2, diff = ?3, version = ?4 WHERE id = ?1";
        let work = move |db: &mut Connection| {
            let (db, id) = (db.transaction()?, task.id.as_str());
            // There is no row if the project has been deleted.
            if db.execute(sql, params![id, json(&task)?, task.receipt.diff, VERSION])? == 1 {
                append_event(&db, id, Event::Finished(task.status))?;
                screenshot.map(|image| add_image(&db, &task, SCREENSHOT, image)).transpose()?;
                trim_images(&db, &task.project_id)?;
            }
            db.commit()
        };
        self.0.call(work).await
    }

    /// Records for each of `tasks` whether it is undone.
    pub async fn mark_undone(&self, project: &ProjectId, tasks: Vec<(TaskId, bool)>) -> Result<()> {
        let sql =
            "UPDATE tasks SET task = json_set(task, '$.undone', json(iif(?3, 'true', 'false')))
            WHERE project = ?1 AND id = ?2 AND coalesce(json_extract(task, '$.undone'), 0) != ?3";
        let project = project.to_string();
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            for (task, is_undone) in tasks {
                db.prepare_cached(sql)?.execute(params![project, task.as_str(), is_undone])?;
            }
            db.commit()
        };
        self.0.call(work).await
    }

    pub async fn screenshot(&self, task: &TaskId) -> Result<Image> {
        let found = self.image(task, SCREENSHOT).await?;
        found.ok_or_else(|| Error::new(Code::NotFound, "the task has no screenshot"))
    }

    /// The image that was attached to the prompt in this place, counted from 1.
    pub async fn attachment(&self, task: &Task, number: u32) -> Result<Image> {
        let missing = |message: String| Error::new(Code::NotFound, message);
        if !(1..=task.image_count).contains(&number) {
            return Err(missing(format!("the task has no image {number}")));
        }
        let found = self.image(&task.id, number).await?;
        found.ok_or_else(|| missing(format!("image {number} has made room for newer ones")))
    }

    async fn image(&self, task: &TaskId, number: u32) -> Result<Option<Image>> {
        let sql = "SELECT file FROM task_images WHERE task = ?1 AND number = ?2";
        let keys = (task.to_string(), number);
        let found = self.0.read(move |db| db.query_row(sql, keys, |row| row.get(0)).optional());
        Ok(found.await?.and_then(Image::recognise))
    }

    /// The project's task with this id, or the one that started last if `task` is empty.
    pub async fn get(&self, project: &ProjectId, task: &str) -> Result<Task> {
        let sql = "SELECT task, version,
            EXISTS (SELECT 1 FROM task_images WHERE task = tasks.id AND number = 0), diff FROM tasks
            WHERE project = ?1 AND (id = ?2 OR ?2 = '' AND turn IS NOT NULL)
            ORDER BY turn DESC LIMIT 1";
        let keys = [project.to_string(), task.to_owned()];
        let whole = |row: &Row| {
            let diff = row.get(3)?;
            Ok(listed(row)?.map(|mut task| {
                task.receipt.diff = diff;
                task
            }))
        };
        let found = self.0.read(move |db| db.query_row(sql, keys, whole).optional()).await?;
        found.ok_or_else(|| match task {
            "" => Error::new(Code::NotFound, "the project has had no task yet"),
            _ => Error::new(Code::NotFound, format!("the project has no task {}", quoted(task))),
        })?
    }

    /// Newest first, each with its sort key.
    pub async fn list(
        &self,
        project: &ProjectId,
        before: Option<i64>,
        most: usize,
    ) -> Result<Vec<(i64, Task)>> {
        let sql = "SELECT task, version,
            EXISTS (SELECT 1 FROM task_images WHERE task = tasks.id AND number = 0), number
            FROM tasks WHERE project = ?1 AND number < ?2 ORDER BY number DESC LIMIT ?3";
        let keys = (project.to_string(), before.unwrap_or(i64::MAX), most as i64);
        let keyed = |row: &Row| {
            let number: i64 = row.get(3)?;
            Ok(listed(row)?.map(|task| (number, task)))
        };
        self.0.call(move |db| db.prepare(sql)?.query_map(keys, keyed)?.collect()).await?
    }

    pub async fn unfinished(&self) -> Result<Vec<Task>> {
        let sql = "SELECT task, version FROM tasks WHERE running";
        self.0.call(|db| db.prepare(sql)?.query_map([], decoded)?.collect()).await?
    }

    /// The next few events. Empty if there are none yet.
    pub async fn events(&self, task: &TaskId, after: u32) -> Result<Vec<NumberedEvent>> {
        let sql = "SELECT event, version FROM task_events WHERE task = ?1 AND sequence > ?2
            ORDER BY sequence LIMIT ?3";
        let keys = (task.to_string(), after, EVENTS_AT_ONCE);
        self.0.read(move |db| db.prepare_cached(sql)?.query_map(keys, decoded)?.collect()).await?
    }
}

/// Makes `task` its project's latest, and trims the conversation that it continues.
fn take_turn(db: &Connection, task: &Task, new_conversation: bool) -> rusqlite::Result<()> {
    const TURN: &str = "UPDATE tasks
        SET turn = (SELECT coalesce(max(turn), 0) + 1 FROM tasks WHERE project = ?1) WHERE id = ?2";
    const TRIM: &str = "DELETE FROM messages WHERE number IN (SELECT number FROM (
        SELECT number, sum(octet_length(message)) OVER (ORDER BY number DESC) AS bytes
        FROM messages WHERE project = ?1) WHERE bytes > ?2)";
    let keep = if new_conversation { 0 } else { CONVERSATION_BYTES };
    db.execute(TURN, [task.project_id.as_str(), task.id.as_str()])?;
    db.execute(TRIM, params![task.project_id.as_str(), keep]).map(drop)
}

fn add_image(db: &Connection, task: &Task, number: u32, image: Image) -> rusqlite::Result<()> {
    let sql = "INSERT INTO task_images (task, project, number, file) VALUES (?1, ?2, ?3, ?4)";
    db.execute(sql, (task.id.as_str(), task.project_id.as_str(), number, image.file)).map(drop)
}

fn trim_images(db: &Connection, project: &ProjectId) -> rusqlite::Result<()> {
    const TRIM: &str = "DELETE FROM task_images WHERE id IN (SELECT id FROM (
        SELECT id, sum(length(file)) OVER (ORDER BY id DESC) AS bytes FROM task_images
        WHERE project = ?1 AND task NOT IN (SELECT id FROM tasks WHERE project = ?1 AND running))
        WHERE bytes > ?2)";
    db.execute(TRIM, (project.as_str(), IMAGES_BYTES)).map(drop)
}

fn append_event(db: &Connection, task: &str, event: Event) -> rusqlite::Result<()> {
    let next = "SELECT coalesce(max(sequence), 0) + 1 FROM task_events WHERE task = ?1";
    let sequence = db.prepare_cached(next)?.query_row([task], |row| row.get(0))?;
    let event = json(&NumberedEvent { sequence, event })?;
    let insert = "INSERT INTO task_events (task, sequence, event, version) VALUES (?1, ?2, ?3, ?4)";
    db.prepare_cached(insert)?.execute(params![task, sequence, event, VERSION]).map(drop)
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|e| rusqlite::Error::ToSqlConversionFailure(e.into()))
}

/// The task in a row that starts with its JSON, its version and whether it has a screenshot.
fn listed(row: &Row) -> rusqlite::Result<Result<Task>> {
    let has_screenshot = row.get(2)?;
    Ok(decoded(row)?.map(|mut task: Task| {
        task.receipt.has_screenshot = has_screenshot;
        task
    }))
}

/// The record in a row that starts with its JSON and its version.
fn decoded<T: serde::de::DeserializeOwned>(row: &Row) -> rusqlite::Result<Result<T>> {
    Ok(stored::decode(row.get(1)?, &row.get::<_, String>(0)?))
}
