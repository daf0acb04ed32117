//! Gives names to apps, by the rule in `name`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use redstone_common::ids::{ProjectId, UserId};
use redstone_common::{Code, Error, Result, lock};

use super::apps::Apps;
use super::name::{self, AppName, Claimant, Standing};
use super::records;

/// Each name that a user has used is kept for them, so there is a bound.
const MAX_NAMES_OF_A_USER: u32 = 1000;

/// Who asks for a change, and to what.
#[derive(Clone, Debug)]
pub struct Publisher {
    pub project: ProjectId,
    pub project_name: String,
    pub owner: UserId,
    pub author: String,
    pub is_admin: bool,
}

/// Keeps a name from other projects until it is on record.
pub struct Reservation {
    pub name: AppName,
    all: Arc<Mutex<HashMap<AppName, ProjectId>>>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.all).remove(&self.name);
    }
}

impl Apps {
    /// The first free name that is like the project's.
    pub async fn suggest_name(&self, by: &Publisher) -> Result<AppName> {
        let claimant = Claimant { project: &by.project, owner: &by.owner, has_admins_word: false };
        for name in AppName::like(&by.project_name) {
            let mut standing = self.standing(&name).await?;
            standing.project = standing.project.or(lock(&self.reserved).get(&name).cloned());
            if name::judge(&name, &standing, &claimant).is_ok() {
                return Ok(name);
            }
        }
        Err(Error::invalid("give the app a name"))
    }

    async fn standing(&self, name: &AppName) -> Result<Standing> {
        let (settings, asked) = (&self.services.settings, name.clone());
        let stored = self.services.db.read(move |db| records::standing(db, &asked)).await?;
        let host = |authority: &str| authority.split(':').next().unwrap_or_default().to_lowercase();
        let (origins, api) = (&settings.origins, &settings.origins.api);
        let domain = host(&origins.apps_authority(&settings.apps));
        let own = [api.split_once("://").map_or(&api[..], |url| url.1), &origins.preview_authority];
        let is_redstones = own.iter().any(|authority| name.covers(&domain, &host(authority)));
        Ok(Standing { is_redstones, ..stored })
    }

    pub(super) async fn reserve(
        &self,
        by: &Publisher,
        name: AppName,
        by_admin: bool,
    ) -> Result<Reservation> {
        let claimant =
            Claimant { project: &by.project, owner: &by.owner, has_admins_word: by_admin };
        // First in memory, so that what is then read from the record cannot change.
        let first = lock(&self.reserved).entry(name.clone()).or_insert(by.project.clone()).clone();
        name::judge(&name, &Standing { project: Some(first), ..Standing::default() }, &claimant)?;
        let reservation = Reservation { name, all: self.reserved.clone() };
        let (standing, owner) = (self.standing(&reservation.name).await?, by.owner.clone());
        name::judge(&reservation.name, &standing, &claimant)?;
        let held = self.services.db.read(move |db| records::names_held(db, &owner)).await?;
        if held >= MAX_NAMES_OF_A_USER && standing.holder.as_ref() != Some(&by.owner) {
            let message = format!(
                "you have used {held} names for apps; use one of them again, or ask an admin to \
                 free some with `redstone free-name`"
            );
            return Err(Error::new(Code::QuotaExceeded, message));
        }
        Ok(reservation)
    }

    pub async fn free_name(&self, name: &AppName) -> Result<()> {
        match self.standing(name).await? {
            Standing { project: Some(_), .. } => {
                let message =
                    format!("an app is published as {name}; unpublish or rename it first");
                Err(Error::new(Code::Conflict, message))
            }
            Standing { holder: None, .. } => {
                Err(Error::new(Code::NotFound, format!("the name {name} is free already")))
            }
            _ => {
                let name = name.clone();
                self.services.db.call(move |db| records::free_name(db, &name)).await
            }
        }
    }
}
