//! Plays redstoned's part.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use prost::Message as _;
use redstone_data_tool::{Places, serve};
use redstone_proto::data_tool::from_tool::Message as Answer;
use redstone_proto::data_tool::request::Action;
use redstone_proto::data_tool::*;
use serde_json::{Value, json};
use tempfile::TempDir;

pub type Outcome<T> = Result<T, Failure>;

const NOBODY: u32 = 65534;

pub struct Rig {
    door: UnixStream,
    /// All of a request but its action.
    pub request: Request,
    /// Held while the app is paused.
    pub pause: Arc<Mutex<()>>,
    pub downloaded: Vec<u8>,
    pub data: PathBuf,
    pub root: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [data, temp, database_socket] = ["data", "temp", "socket"].map(|name| {
            fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        });
        let places =
            Places { data: data.clone(), temp, database_socket, pg_dump: "pg_dump".into() };
        let (door, theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(move || serve(theirs, places));
        let request = Request {
            shares_locks: true,
            timeout_s: 60,
            max_bytes: 64 << 20,
            ..Default::default()
        };
        Self { door, request, pause: Arc::default(), downloaded: Vec::new(), data, root }
    }

    pub fn with_sqlite(sql: &str) -> Self {
        let rig = Self::new();
        rig.sqlite("app.db").execute_batch(sql).unwrap();
        rig
    }

    pub fn sqlite(&self, name: &str) -> rusqlite::Connection {
        rusqlite::Connection::open(self.data.join(name)).unwrap()
    }

    /// With a server of its own, and a role like an app's.
    pub fn with_postgres() -> Self {
        let mut rig = Self::new();
        let root = rig.root.path();
        fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();
        if nix::unistd::geteuid().is_root() {
            chown(root.join("socket"), Some(NOBODY), None).unwrap();
        }
        rig.request.has_postgres = true;
        rig.server(
            "initdb",
            &[
                "-D",
                "cluster",
                "-U",
                "admin",
                "-N",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--locale=C.UTF-8",
            ],
        );
        let options = format!("-F -h '' -k {}", root.join("socket").display());
        rig.server("pg_ctl", &["start", "-D", "cluster", "-o", &options]);
        let socket = root.join("socket");
        let connect = ["-h", socket.to_str().unwrap(), "-U", "admin", "postgres"];
        let create = ["-c", "CREATE ROLE app LOGIN", "-c", "CREATE DATABASE app OWNER app"];
        rig.server("psql", &[&connect[..], &create].concat());
        rig
    }

    fn server(&self, program: &str, arguments: &[&str]) {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("run `make test-tools`");
        let newest = versions.map(|entry| entry.unwrap().path()).max().unwrap();
        let mut command = Command::new(newest.join("bin").join(program));
        command.args(arguments).current_dir(self.root.path().join("socket")).stdout(Stdio::null());
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        assert!(command.status().unwrap().success() || std::thread::panicking(), "{program}");
    }

    fn send(&self, message: to_tool::Message) {
        let frame = ToTool { message: Some(message) }.encode_to_vec();
        (&self.door)
            .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
            .unwrap();
    }

    pub fn ask(&mut self, action: Action) -> Outcome<Answer> {
        self.ask_with(action, None)
    }

    fn ask_with(&mut self, action: Action, upload: Option<&[u8]>) -> Outcome<Answer> {
        self.send(to_tool::Message::Request(Request {
            action: Some(action),
            ..self.request.clone()
        }));
        if let Some(upload) = upload {
            upload.chunks(60_000).for_each(|chunk| self.send(to_tool::Message::Data(chunk.into())));
            self.send(to_tool::Message::End(Nothing {}));
        }
        self.downloaded.clear();
        let mut paused = Vec::new();
        loop {
            let mut length = [0; 4];
            self.door.read_exact(&mut length).unwrap();
            let mut frame = vec![0; u32::from_be_bytes(length) as usize];
            assert!(frame.len() <= FRAME_BYTES);
            self.door.read_exact(&mut frame).unwrap();
            match FromTool::decode(&frame[..]).unwrap().message.unwrap() {
                Answer::Data(data) => self.downloaded.extend(data),
                Answer::Pause(_) => {
                    paused.push(self.pause.lock().unwrap());
                    self.send(to_tool::Message::Paused(Nothing {}));
                }
                Answer::Resume(_) => paused.clear(),
                Answer::Failure(failure) => return Err(failure),
                answer => return Ok(answer),
            }
        }
    }

    pub fn query(&mut self, query: Query) -> Outcome<Rows> {
        let Answer::Rows(rows) = self.ask(Action::Query(query))? else { panic!("no rows") };
        Ok(rows)
    }

    pub fn read(&mut self, sql: &str) -> Outcome<Value> {
        Ok(plain(&self.query(Query { sql: sql.into(), ..Default::default() })?.rows))
    }

    pub fn write(&mut self, sql: &str) -> Outcome<u64> {
        Ok(self.query(Query { sql: sql.into(), write: true, ..Default::default() })?.changed)
    }

    pub fn page(&mut self, name: &str, asked: ListRows) -> Outcome<Page> {
        let limit = if asked.limit == 0 { 100 } else { asked.limit };
        let asked = ListRows { table: Some(table(name)), limit, ..asked };
        let Answer::Page(page) = self.ask(Action::ListRows(asked))? else { panic!("no page") };
        Ok(page)
    }

    pub fn databases(&mut self) -> Vec<Database> {
        let answer = self.ask(Action::ListDatabases(Nothing {})).unwrap();
        let Answer::Databases(found) = answer else { panic!("no databases") };
        found.databases
    }

    pub fn export(&mut self) -> (Vec<u8>, Transferred) {
        let answer = self.ask(Action::Export(Nothing {})).unwrap();
        let Answer::Transferred(summary) = answer else { panic!("no summary") };
        (std::mem::take(&mut self.downloaded), summary)
    }

    pub fn import(&mut self, file: &[u8]) -> Outcome<Transferred> {
        let answer = self.ask_with(Action::Import(Nothing {}), Some(file))?;
        let Answer::Transferred(summary) = answer else { panic!("no summary") };
        Ok(summary)
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.data.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if self.request.has_postgres {
            self.server("pg_ctl", &["stop", "-D", "cluster", "-m", "immediate"]);
        }
    }
}

pub fn table(name: &str) -> TableName {
    TableName { name: name.into(), ..Default::default() }
}

pub fn plain(rows: &[Row]) -> Value {
    let cell = |cell: &Cell| match &cell.value {
        None => Value::Null,
        Some(cell::Value::Boolean(truth)) => json!(truth),
        Some(cell::Value::Integer(number)) => json!(number),
        Some(cell::Value::Real(number)) => json!(number),
        Some(cell::Value::Text(text)) => json!(text),
    };
    rows.iter().map(|row| Value::from_iter(row.cells.iter().map(cell))).collect()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Outcome<T>, code: &str, words: &str) {
    let failure = outcome.unwrap_err();
    assert!(failure.code == code && failure.message.contains(words), "{failure:?}");
}
