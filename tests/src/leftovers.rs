//! Compares what an instance holds, on the engine and in its home, with what it should hold.

use std::fs;

use redstone_common::doors::Door;
use redstone_common::home;
use rusqlite::{Connection, OpenFlags, Params};

use crate::Redstone;
use crate::wait::{DEADLINE, wait_until, within};

impl Redstone {
    /// The first column of a query of the service's database.
    pub fn query(&self, sql: &str, parameters: impl Params) -> Vec<String> {
        let file = self.home.join(home::DATABASE);
        let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
        let mut query = database.prepare(sql).unwrap();
        query.query_map(parameters, |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// The container of the last spare that the present redstoned got ready, while it runs.
    pub fn spare(&self) -> Option<String> {
        let log = self.log();
        let (_, since_start) = log.rsplit_once("redstoned is ready")?;
        let (_, rest) = since_start.rsplit_once("a spare dev server is ready")?;
        let filter = format!("--filter=name={}", rest[rest.find("sb")?..].get(..18)?);
        let name = self.engine.docker(&["ps", &filter, "--format={{.Names}}"]);
        (!name.is_empty()).then_some(name)
    }

    /// The running containers that were started ahead of their jobs, for projects.
    pub fn standbys(&self) -> Vec<String> {
        self.started_ahead(true)
    }

    /// The same for the warm pool: an installer and a sealer for each starter.
    pub fn pools_standbys(&self) -> Vec<String> {
        self.started_ahead(false)
    }

    fn started_ahead(&self, for_a_project: bool) -> Vec<String> {
        let filter = format!("--filter=label={}", self.label());
        let format = r#"--format={{.Names}} {{.Label "redstone.project"}} {{.Command}}"#;
        let listed = self.engine.docker(&["ps", "--no-trunc", &filter, format]);
        let standbys = listed.lines().filter(|line| line.contains(r#"is_standby\":true"#));
        let standbys = standbys.filter_map(|line| line.split_once(' '));
        let chosen = standbys.filter(|(_, rest)| rest.starts_with("pr") == for_a_project);
        chosen.map(|(name, _)| name.to_owned()).collect()
    }

    /// Kills those of projects, and waits until redstoned has given them up.
    pub fn kill_standbys(&self) {
        wait_until("the standbys to go", || {
            for standby in self.standbys() {
                let _ = self.engine.command().args(["kill", &standby]).output();
            }
            2.0 * self.metric("standbys", "") == self.pools_standbys().len() as f64
        });
    }

    /// Waits until there is a running container for each of `previews`, with its doors, and a
    /// volume for each sealed layer, and nothing else but the pool's standbys. Only their data
    /// volumes may be attached.
    #[track_caller]
    pub fn assert_no_leftovers(&self, previews: usize) {
        let mut found = Vec::new();
        let tidy = within(DEADLINE, || {
            found = self.leftovers(previews);
            found.is_empty().then_some(())
        });
        assert!(tidy.is_some(), "left over after {DEADLINE:?}: {found:#?}");
    }

    /// Every trace of an attached data volume: loop devices, their links, the engine's volumes and
    /// their mounts. Each names its volume.
    pub fn attachments(&self) -> Vec<String> {
        let home = self.home.to_str().unwrap();
        let devices = fs::read_dir("/sys/block").unwrap().flatten();
        let images =
            devices.filter_map(|it| fs::read_to_string(it.path().join("loop/backing_file")).ok());
        let mut found: Vec<_> = images.filter(|image| image.starts_with(home)).collect();
        let links = fs::read_dir(self.home.join(home::DISKS)).into_iter().flatten().flatten();
        let links = links.map(|link| link.path()).filter(|path| path.is_symlink());
        found.extend(links.map(|link| link.display().to_string()));

        let instance = self.label().replace("redstone.instance=", "");
        let filter = format!("--filter=label=redstone.data={instance}");
        let volumes = self.engine.docker(&["volume", "ls", "--quiet", &filter]);
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let mounts = mounts.lines().filter(|mount| mount.contains(&format!("{instance}-vo")));
        found.extend(volumes.lines().chain(mounts).map(String::from));
        found
    }

    fn leftovers(&self, previews: usize) -> Vec<String> {
        let filter = format!("--filter=label={}", self.label());
        let listed =
            self.engine.docker(&["ps", "--all", &filter, "--format={{.Names}} {{.State}}"]);
        let standbys = self.pools_standbys();
        if !standbys.is_empty() && standbys.len() as f64 != 2.0 * self.metric("standbys", "") {
            return vec![format!("the pool's standbys: {standbys:?}")];
        }
        let is_a_standby = |text: &str| standbys.iter().any(|name| name.contains(text));
        let mut containers: Vec<&str> = listed.lines().collect();
        containers.retain(|line| !is_a_standby(line.trim_end_matches(" running")));
        if containers.len() != previews || !containers.iter().all(|c| c.ends_with(" running")) {
            return vec![format!("containers, for {previews} previews: {containers:?}")];
        }
        let layers = self.query(
            "SELECT id FROM layers UNION SELECT layer FROM releases WHERE layer NOTNULL",
            [],
        );
        let mut found = self.volumes();
        found.retain(|volume| !layers.iter().any(|layer| volume.ends_with(layer)));
        for standby in &standbys {
            let format = "--format={{range .Mounts}}{{.Name}} {{end}}";
            let mounted =
                self.engine.command().args(["inspect", format, standby]).output().unwrap();
            found.retain(|volume| !String::from_utf8_lossy(&mounted.stdout).contains(volume));
        }
        let in_use = ["ps", &filter, r#"--format={{.Label "redstone.volume"}}"#];
        let in_use = self.engine.docker(&in_use);
        let is_used = |trace: &str| in_use.split_whitespace().any(|volume| trace.contains(volume));
        found.extend(self.attachments().into_iter().filter(|trace| !is_used(trace)));
        for door in Door::ALL {
            for entry in fs::read_dir(self.home.join(door.root())).unwrap().flatten() {
                let sandbox = entry.file_name().into_string().unwrap();
                if door == Door::Egress && !is_a_standby(&sandbox) || !listed.contains(&sandbox) {
                    found.push(entry.path().display().to_string());
                }
            }
        }
        found
    }
}
