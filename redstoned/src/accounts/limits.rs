//! The limits that an admin sets for one user, and what they come to beside the defaults (U7).

use redstone_common::config::Quota;
use redstone_common::{Error, Result};
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};

/// One value for each of the quotas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerQuota<T> {
    pub projects: T,
    pub storage_mb: T,
    pub previews: T,
}

/// `None` is no limit.
pub type Allowance = PerQuota<Option<u32>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The `[quota]` setting for a member, and no limit for an admin.
    Default,
    Unlimited,
    /// 0 allows nothing.
    AtMost(u32),
}

impl<T: Copy> PerQuota<T> {
    pub fn named(&self) -> [(&'static str, T); 3] {
        [("projects", self.projects), ("storage_mb", self.storage_mb), ("previews", self.previews)]
    }
}

impl PerQuota<Limit> {
    pub fn allowance(&self, is_admin: bool, defaults: &Quota) -> Allowance {
        let in_force = |limit, default| match limit {
            Limit::Default => (!is_admin).then_some(default),
            Limit::Unlimited => None,
            Limit::AtMost(most) => Some(most),
        };
        Allowance {
            projects: in_force(self.projects, defaults.projects),
            storage_mb: in_force(self.storage_mb, defaults.storage_mb),
            previews: in_force(self.previews, defaults.previews),
        }
    }
}

impl Limit {
    /// What a request asks for, if anything. There the number 0 means the default.
    pub fn asked(number: Option<u32>, mode: &str) -> Result<Option<Self>> {
        Ok(Some(match (number, mode) {
            (None, "") => return Ok(None),
            (Some(0), "") | (None, "default") => Self::Default,
            (Some(most @ 1..), "" | "custom") => Self::AtMost(most),
            (None, "unlimited") => Self::Unlimited,
            (None, "none") => Self::AtMost(0),
            _ => {
                let rule = "give each quota either a number or a mode: default, unlimited or none";
                return Err(Error::invalid(rule));
            }
        }))
    }

    /// As its column holds it.
    pub fn stored(self) -> Option<i64> {
        match self {
            Self::Default => None,
            Self::Unlimited => Some(-1),
            Self::AtMost(most) => Some(most.into()),
        }
    }

    pub fn mode(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Unlimited => "unlimited",
            Self::AtMost(0) => "none",
            Self::AtMost(_) => "custom",
        }
    }

    /// For the audit log, where the default of that day must stay readable.
    pub fn describe(self, in_force: Option<u32>) -> String {
        match (self, in_force) {
            (Self::Default, Some(most)) => format!("default ({most})"),
            (Self::Default, None) => "default (unlimited)".into(),
            (Self::AtMost(most @ 1..), _) => most.to_string(),
            _ => self.mode().into(),
        }
    }
}

impl FromSql for Limit {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let stored = value.as_i64_or_null()?;
        Ok(stored
            .map_or(Self::Default, |most| most.try_into().map_or(Self::Unlimited, Self::AtMost)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_asks_for_the_default_and_only_a_mode_for_none() {
        assert_eq!(Limit::asked(None, ""), Ok(None));
        assert_eq!(Limit::asked(Some(0), ""), Ok(Some(Limit::Default)));
        assert_eq!(Limit::asked(None, "none"), Ok(Some(Limit::AtMost(0))));
        for (number, mode) in
            [(Some(3), "none"), (None, "custom"), (Some(0), "custom"), (None, "x")]
        {
            assert!(Limit::asked(number, mode).is_err(), "{number:?} {mode}");
        }
    }

    #[test]
    fn every_limit_is_stored_as_itself() {
        let db = rusqlite::Connection::open_in_memory().unwrap();
        for limit in [Limit::Default, Limit::Unlimited, Limit::AtMost(0), Limit::AtMost(u32::MAX)] {
            let read: Limit =
                db.query_row("SELECT ?1", [limit.stored()], |row| row.get(0)).unwrap();
            assert_eq!(read, limit);
        }
    }
}
