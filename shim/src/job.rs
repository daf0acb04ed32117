//! Runs an operation that ends: an install, a check, a migration or a sealing.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use redstone_frameworks::{GIT_PACKAGES, Operation, PackageManager, Step, installs, migration};
use redstone_proto::door::to_shim::Message;
use redstone_proto::door::{self, FromShim, Proceed, ToShim, from_shim};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::UnixStream;

use crate::build_changes::Before;
use crate::children::Child;
use crate::plan::Plan;
use crate::source::{Batch, Source};
use crate::writes::Writes;
use crate::{
    app_data, artefacts, bridge, environment, layer, node_version, packages, prisma, probe, proxy,
    rehearsal, scripts,
};

type FilesDoor = BufReader<UnixStream>;

pub async fn run(plan: &Plan) -> io::Result<u8> {
    let places = &plan.launch.places;
    let mut door = BufReader::new(bridge::dial(&places.files_door).await);
    // None of this needs the project, so a standby has done it by the time of its job.
    let is_install = plan.operation == Operation::Install;
    layer::copy_parent(&plan.launch);
    if is_install {
        layer::place(plan)?;
    }
    if plan.launch.is_standby {
        let _ = rehearsal::run(plan).await;
    }
    // What a sealer is sent is the copy of a layer, and the new layer is all that it can write to.
    let is_sealer = plan.operation == Operation::Seal;
    let mut source = Source::new(if is_sealer { &places.layer } else { &places.project });
    let Batch { commit, variables, changed, .. } = source.receive(&mut door, true).await?;
    plan.begun.notify_one();
    plan.variables.replace(variables);
    let app = places.project.join(&commit.app_dir);
    let folder = if commit.at_root { &places.project } else { &app };
    if commit.collect_layer {
        return artefacts::send_layer(&places.layer, &mut door).await.map(|()| 0);
    }
    match is_install {
        true => plan.proxy_port.set(Some(proxy::open(places, commit.brokered.clone()).await?)),
        false => layer::place(plan)?,
    }
    let before = commit.collect_changes.then(|| Before::of(&places.project)).transpose()?;
    let began = SystemTime::now();
    if let failed @ 1.. = git_packages(plan, "configure", &app, &mut door).await? {
        return Ok(failed);
    }
    for step in &plan.steps {
        match step {
            Step::Run(_) if !commit.scripts.is_empty() => {
                for (argv, folder) in scripts::one_by_one(plan, &commit) {
                    if let failed @ 1.. = execute(plan, &argv, &folder, &mut door).await? {
                        node_version::report(plan, &folder).await;
                        return Ok(failed);
                    }
                }
            }
            Step::Run(argv) => match execute(plan, argv, folder, &mut door).await? {
                0 => {}
                failed => {
                    node_version::report(plan, &app).await;
                    return Ok(failed);
                }
            },
            Step::Try(argv) => drop(execute(plan, argv, &app, &mut door).await),
            Step::HandOverLockfile => {
                if matches!(plan.manager, PackageManager::Yarn | PackageManager::YarnBerry) {
                    packages::link_local_folders(&workspaces(&source, &places.project), &app)?;
                }
                if let failed @ 1.. = git_packages(plan, "clone", &app, &mut door).await? {
                    return Ok(failed);
                }
                // They were for choosing versions, and no script needs them.
                plan.variables.take();
                artefacts::send_lockfile(plan, &app, &mut door).await?;
                if !await_proceed(&mut door).await?.run_scripts {
                    break;
                }
                if let failed @ 1.. = git_packages(plan, "build", &app, &mut door).await? {
                    return Ok(failed);
                }
            }
            Step::RunForNewPackages(argv) => {
                let earlier =
                    |it: &Path| Some(places.layer.join(it.strip_prefix(&places.project).ok()?));
                let new = packages::awaiting_scripts(
                    &workspaces(&source, &places.project),
                    began,
                    earlier,
                )?;
                // With the slash, npm takes no name for a tarball's.
                let new = Vec::from_iter(new.iter().map(|it| format!("{}/", it.display())));
                let argv =
                    Vec::from_iter(argv.iter().copied().chain(new.iter().map(String::as_str)));
                if !new.is_empty()
                    && let failed @ 1.. = execute(plan, &argv, folder, &mut door).await?
                {
                    return Ok(failed);
                }
            }
            Step::TryWithEachSchema(argv) => {
                for folder in prisma::folders(&source, &places.project, &app) {
                    let _ = execute(plan, argv, &folder, &mut door).await;
                }
            }
            Step::Probe => probe::report_isolation(places),
            Step::FillMemory => probe::fill_memory(),
            Step::Migrate => {
                let argv = migration(plan.manager, &commit.migration_script)
                    .ok_or_else(|| io::Error::other("the table has no such migration script"))?;
                let mut kept = app_data::prepare(plan, &commit).await?;
                let mut writes = Writes::new(&places.project);
                writes.note_source(&changed);
                match execute(plan, &argv, folder, &mut door).await? {
                    0 => kept.save_replacements(),
                    failed => return Ok(failed),
                }
                source.kept = kept.places();
                let seen = app_data::observation(places, &kept, writes.unkept(&source));
                door::send(&mut door, &FromShim::from(from_shim::Message::Observation(seen)))
                    .await?;
            }
            Step::Database | Step::DataTool | Step::Browse | Step::Git => {
                return Err(io::Error::other("this step is not part of a job"));
            }
            Step::Seal => {
                let unchanged = layer::compare_with_parent(&plan.launch);
                // A script can write through a mapping, which leaves a file's times as they are.
                let ran_scripts = await_proceed(&mut door).await?.run_scripts;
                let unchanged = if ran_scripts { Default::default() } else { unchanged };
                let _ = std::fs::remove_dir_all(places.layer.join(door::PRIVATE_FOLDER));
                artefacts::end(layer::seal(&plan.launch, unchanged)?, &mut door).await?;
            }
        }
    }
    if commit.collect_output {
        let folders = match &commit.output_dir {
            Some(chosen) => vec![places.project.join(chosen)],
            None => plan.framework.output.iter().map(|folder| app.join(folder)).collect(),
        };
        artefacts::send_output(&folders, &source, &mut door).await?;
    }
    if let Some(before) = before {
        let changed = before.changed_since(&places.project)?;
        artefacts::send_all(&places.project, &changed, &mut door).await?;
    }
    if installs(plan.operation) {
        source.remove_all();
        let _ = std::fs::remove_file(artefacts::lockfile(plan, &app));
    }
    Ok(0)
}

/// The folder of each manifest that an install was given.
fn workspaces(source: &Source, project: &Path) -> Vec<PathBuf> {
    let manifests =
        source.paths().map(|it| project.join(it)).filter(|it| it.ends_with("package.json"));
    manifests.filter_map(|it| it.parent()?.canonicalize().ok()).collect()
}

/// Runs one step of `git-packages.cjs`, in an install that has such packages.
async fn git_packages(plan: &Plan, step: &str, app: &Path, door: &mut FilesDoor) -> io::Result<u8> {
    if plan.operation != Operation::Install || !app.join(GIT_PACKAGES).exists() {
        return Ok(0);
    }
    let script = plan.launch.places.temp.join("git-packages.cjs");
    std::fs::write(&script, include_str!("git-packages.cjs"))?;
    let lockfile = redstone_frameworks::lockfile(plan.manager);
    execute(plan, &["node", &script.to_string_lossy(), step, GIT_PACKAGES, lockfile], app, door)
        .await
}

/// Runs a command for as long as somebody waits for its result.
async fn execute(plan: &Plan, argv: &[&str], app: &Path, door: &mut FilesDoor) -> io::Result<u8> {
    let mut child = Child::spawn(environment::command(plan, argv, app))?;
    tokio::select! {
        status = child.wait() => status,
        _ = door.read_u8() => Err(io::Error::other("the operation was abandoned")),
    }
}

async fn await_proceed(door: &mut FilesDoor) -> io::Result<Proceed> {
    match door::receive::<ToShim>(door).await?.message {
        Some(Message::Proceed(proceed)) => Ok(proceed),
        _ => Err(io::Error::other("the files door sent something unexpected")),
    }
}
