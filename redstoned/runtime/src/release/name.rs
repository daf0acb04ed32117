//! The first label of an app's host, and who may have which (L4).

use redstone_common::ids::{ProjectId, UserId};
use redstone_common::{Code, Error, Result};

const MAX_BYTES: usize = 63;
/// Leaves room for a number.
const MAX_SUGGESTED_BYTES: usize = 50;
/// A preview's label is `pv` and 32 hex digits, and few people read further than this.
const PREVIEW_DIGITS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AppName(String);

impl std::str::FromStr for AppName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let is_label = (1..=MAX_BYTES).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !name.starts_with('-')
            && !name.ends_with('-');
        let problem = match () {
            () if !is_label => format!(
                "an app's name has 1 to {MAX_BYTES} letters from a to z, digits and hyphens, and no \
                 hyphen at either end, as team-notes has"
            ),
            // Browsers show `xn--…` in other alphabets, in which it can pass for any name.
            () if name.get(2..4) == Some("--") => {
                format!("{name} has two hyphens after its second character; pick another name")
            }
            () if looks_like_a_preview(&name) => {
                format!("{name} looks like the address of a preview; pick another name")
            }
            () => return Ok(Self(name)),
        };
        Err(Error::invalid(problem))
    }
}

fn looks_like_a_preview(name: &str) -> bool {
    let name = name.replace('-', "");
    let digits = name.strip_prefix("pv").and_then(|rest| rest.get(..PREVIEW_DIGITS));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl std::fmt::Display for AppName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl AppName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Names that are like a project's, best first. They never end.
    pub(super) fn like(project_name: &str) -> impl Iterator<Item = Self> + use<> {
        let words = project_name.split(|c: char| !c.is_ascii_alphanumeric());
        let mut stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        stem.truncate(MAX_SUGGESTED_BYTES);
        let stem = stem.trim_end_matches('-').parse().map_or("app".into(), |Self(stem)| stem);
        (1u32..).filter_map(move |number| match number {
            1 => stem.parse().ok(),
            _ => format!("{stem}-{number}").parse().or(format!("app-{number}").parse()).ok(),
        })
    }

    /// Whether its host under `domain` would be `other`, or could set cookies for it.
    pub(super) fn covers(&self, domain: &str, other: &str) -> bool {
        format!(".{other}").ends_with(&format!(".{self}.{domain}"))
    }
}

/// What is on record about a name.
#[derive(Clone, Debug, Default)]
pub(super) struct Standing {
    /// The project that is served under it, or about to be.
    pub project: Option<ProjectId>,
    /// Whose app it served last.
    pub holder: Option<UserId>,
    pub is_redstones: bool,
}

pub(super) struct Claimant<'a> {
    pub project: &'a ProjectId,
    pub owner: &'a UserId,
    /// An admin has asked for this very name.
    pub has_admins_word: bool,
}

pub(super) fn judge(name: &AppName, standing: &Standing, claimant: &Claimant) -> Result<()> {
    let why = match standing {
        Standing { is_redstones: true, .. } => "is part of Redstone's own address; pick another",
        Standing { project: Some(project), .. } if project == claimant.project => return Ok(()),
        Standing { project: Some(_), .. } => "is taken by another app; pick another",
        Standing { holder: Some(holder), .. }
            if holder != claimant.owner && !claimant.has_admins_word =>
        {
            "is taken: it was another user's, and browsers may still hold that app's data; pick \
             another, or ask an admin to free it with `redstone free-name`"
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::AlreadyExists, format!("the name {name} {why}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use redstone_common::ids::PreviewId;

    use super::*;

    #[test]
    fn a_name_is_one_label_that_passes_for_nothing_else() {
        assert_eq!(" Team-Notes\r\n".parse::<AppName>().unwrap().as_str(), "team-notes");
        assert!("pvc-pipes".parse::<AppName>().is_ok());
        let (preview, long) = (PreviewId::random().to_string(), "a".repeat(64));
        for bad in ["", "a.b", "-a", "a-", "a b", "é", "xn--a", "pv-0123-4567", &preview, &long] {
            assert!(bad.parse::<AppName>().is_err(), "{bad}");
        }
        let name = "dev".parse::<AppName>().unwrap();
        assert!(name.covers("x.test", "dev.x.test") && name.covers("x.test", "pv.dev.x.test"));
        assert!(!name.covers("x.test", "x.test") && !name.covers("x.test", "webdev.x.test"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_project_has_distinct_names_like_its_own(project in r"(pv[0-9a-f]{6,9})?\PC{0,80}") {
            let names = std::collections::HashSet::<_>::from_iter(AppName::like(&project).take(12));
            prop_assert_eq!(names.len(), 12);
            for name in names {
                prop_assert!(!name.as_str().contains('.') && name.as_str().len() <= MAX_BYTES);
            }
        }

        /// Four projects of two users take and free one name.
        #[test]
        fn a_name_has_one_project_and_changes_users_only_by_an_admin(
            moves in prop::collection::vec((0..4usize, any::<bool>(), any::<bool>()), 0..30),
        ) {
            let (name, users) = ("shop".parse().unwrap(), [(); 2].map(|()| UserId::random()));
            let projects = [(); 4].map(|()| ProjectId::random());
            let mut standing = Standing::default();
            for (index, frees, has_admins_word) in moves {
                let (project, owner) = (&projects[index], &users[index % 2]);
                let is_own = standing.project.as_ref() == Some(project);
                let is_anothers = standing.holder.as_ref().is_some_and(|holder| holder != owner);
                let may = is_own || standing.project.is_none() && (has_admins_word || !is_anothers);
                let claimant = Claimant { project, owner, has_admins_word };
                prop_assert_eq!(judge(&name, &standing, &claimant).is_ok(), may);
                if may {
                    standing.project = (!frees).then(|| project.clone());
                    standing.holder = Some(owner.clone());
                }
            }
        }
    }
}
