//! Landlock: turns a profile into the paths, TCP ports and signals that the kernel lets through.

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, LandlockStatus, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    make_bitflags,
};

use super::table::{Profile, Use};

/// The newest level that Redstone uses: it guards Unix sockets by their path.
const LEVEL: ABI = ABI::V9;

fn rights(purpose: Use) -> BitFlags<AccessFs> {
    match purpose {
        Use::Read => make_bitflags!(AccessFs::{ReadFile | ReadDir}),
        Use::ReadWrite => make_bitflags!(AccessFs::{
            ReadFile | ReadDir | WriteFile | Truncate | MakeReg | MakeDir | RemoveFile | RemoveDir | Refer
        }),
        Use::TemporaryFiles => {
            make_bitflags!(AccessFs::{ReadFile | WriteFile | MakeReg | RemoveFile})
        }
        Use::BindSockets => make_bitflags!(AccessFs::{ReadDir | MakeSock | RemoveFile}),
        Use::ManageFolders => {
            make_bitflags!(AccessFs::{ReadDir | MakeDir | RemoveDir | RemoveFile})
        }
        Use::Connect => AccessFs::ResolveUnix.into(),
        Use::ReadAndRun => make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute}),
        Use::Everything => AccessFs::from_all(LEVEL),
    }
}

/// The rules, or none on a kernel whose Landlock is too old for this profile.
pub fn rules(profile: &Profile) -> Result<Option<RulesetCreated>, RulesetError> {
    let renames = profile.paths.iter().any(|(to, _)| rights(*to).contains(AccessFs::Refer));
    if renames && !can_allow_renames() {
        return Ok(None);
    }
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(LEVEL))?
        .scope(Scope::from_all(LEVEL))?;
    if !profile.dials_out {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    if !profile.runs_programs {
        ruleset = ruleset.handle_access(AccessNet::BindTcp)?;
    }
    let mut rules = ruleset.create()?;
    for (purpose, path) in &profile.paths {
        // A path that this host lacks is simply not granted.
        if let Ok(handle) = PathFd::new(path) {
            rules = rules.add_rule(PathBeneath::new(handle, rights(*purpose)))?;
        }
    }
    Ok(Some(rules))
}

/// Landlock's first level (before Linux 5.19) forbids every rename from one folder to another.
fn can_allow_renames() -> bool {
    use landlock::{CompatLevel, Compatible};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::Refer).is_ok()
}

/// Returns the level that is in force, since an older kernel silently grants less; 0 for none.
pub fn enforce(rules: Option<RulesetCreated>) -> Result<u32, RulesetError> {
    let Some(rules) = rules else { return Ok(0) };
    let status = rules.restrict_self()?;
    Ok(match status.landlock {
        _ if status.ruleset == RulesetStatus::NotEnforced => 0,
        LandlockStatus::Available { effective_abi, .. } => effective_abi.min(LEVEL) as u32,
        _ => 0,
    })
}
