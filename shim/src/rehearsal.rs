//! Lets a standby run its package manager once, before it has any file of the project.

use std::io;
use std::process::Stdio;

use redstone_frameworks::standby;

use crate::children::Child;
use crate::environment;
use crate::plan::Plan;

/// It leaves only Node's compile cache, and a failure costs the job nothing but that.
pub async fn run(plan: &Plan) -> io::Result<()> {
    let Some(argv) = standby::rehearsal(plan.manager, plan.operation) else { return Ok(()) };
    let folder = plan.launch.places.temp.join("rehearsal");
    std::fs::create_dir(&folder)?;
    std::fs::write(folder.join("package.json"), "{}")?;
    let mut command = environment::command(plan, argv, &folder);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    Child::spawn(command)?.wait().await?;
    std::fs::remove_dir_all(folder)
}
