//! What an owner chooses for their app, apart from its release.

use redstone_common::open_path::OpenPath;
use redstone_common::{Error, Result};

use super::name::AppName;

const MAX_OPEN_PATHS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Its owner.
    #[default]
    Private,
    /// Every user.
    Team,
    Public,
}

impl Access {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Team => "team",
            Self::Public => "public",
        }
    }
}

impl std::str::FromStr for Access {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = [Self::Private, Self::Team, Self::Public].into_iter();
        all.find(|access| access.as_str().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::invalid("an app's access is private, team or public"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// None until the first release.
    pub name: Option<AppName>,
    pub access: Access,
    pub always_on: bool,
    pub open_paths: Vec<String>,
}

/// Changes to the settings. What is absent stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub(super) name: Option<AppName>,
    access: Option<Access>,
    pub(super) always_on: Option<bool>,
    open_paths: Option<Vec<String>>,
}

impl Wishes {
    /// An empty `name` or `access` is absent.
    pub fn parse(
        name: &str,
        access: &str,
        always_on: Option<bool>,
        open_paths: Option<&[String]>,
    ) -> Result<Self> {
        Ok(Self {
            name: (!name.is_empty()).then(|| name.parse()).transpose()?,
            access: (!access.is_empty()).then(|| access.parse()).transpose()?,
            always_on,
            open_paths: open_paths.map(parse_paths).transpose()?,
        })
    }

    pub(super) fn applied_to(&self, old: &Settings) -> Settings {
        Settings {
            name: self.name.clone().or_else(|| old.name.clone()),
            access: self.access.unwrap_or(old.access),
            always_on: self.always_on.unwrap_or(old.always_on),
            open_paths: self.open_paths.as_ref().unwrap_or(&old.open_paths).clone(),
        }
    }
}

fn parse_paths(paths: &[String]) -> Result<Vec<String>> {
    if paths.len() > MAX_OPEN_PATHS {
        return Err(Error::invalid(format!(
            "an app has {MAX_OPEN_PATHS} open paths at most; open one that has the others beneath it"
        )));
    }
    let parse = |path: &String| Ok(path.parse::<OpenPath>()?.as_str().to_owned());
    let paths = paths.iter().filter(|path| !path.trim().is_empty()).map(parse);
    Ok(paths.collect::<Result<std::collections::BTreeSet<_>>>()?.into_iter().collect())
}
