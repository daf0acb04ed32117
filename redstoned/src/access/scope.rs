//! The limits of a token, and the power that a call takes of one (U2).

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};

/// The default has no limit, as a session and an operator have none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub project: Option<ProjectId>,
    pub read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Read,
    /// Changes something, or runs a project's code.
    Change,
    /// Reads what belongs to no one project.
    ReadAll,
    ChangeAll,
}

impl Power {
    pub fn changes(self) -> bool {
        matches!(self, Self::Change | Self::ChangeAll)
    }
}

impl Scope {
    pub fn allow(&self, power: Power) -> Result<()> {
        let limit = if self.read_only && power.changes() {
            "can only read"
        } else if self.project.is_some() && matches!(power, Power::ReadAll | Power::ChangeAll) {
            "is limited to one project"
        } else {
            return Ok(());
        };
        let message = format!("this token {limit}; use one without that limit");
        Err(Error::new(Code::PermissionDenied, message))
    }

    /// Whether `project` is within it. `None` stands for all projects.
    pub fn reaches(&self, project: Option<&ProjectId>) -> bool {
        self.project.is_none() || self.project.as_ref() == project
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_of_a_token_takes_away_its_own_powers() {
        let (own, other) = (ProjectId::random(), ProjectId::random());
        let scope = |is_for_one: bool, read_only| Scope {
            project: is_for_one.then(|| own.clone()),
            read_only,
        };
        let powers = [Power::Read, Power::Change, Power::ReadAll, Power::ChangeAll];
        let allowed = |scope: Scope| powers.map(|power| scope.allow(power).is_ok());
        assert_eq!(allowed(Scope::default()), [true; 4]);
        assert_eq!(allowed(scope(false, true)), [true, false, true, false]);
        assert_eq!(allowed(scope(true, false)), [true, true, false, false]);
        assert_eq!(allowed(scope(true, true)), [true, false, false, false]);
        let reached = |scope: Scope| [Some(&own), Some(&other), None].map(|it| scope.reaches(it));
        assert_eq!(reached(scope(true, false)), [true, false, false]);
        assert_eq!(reached(scope(false, true)), [true; 3]);
    }
}
