//! Package names and version ranges that can only mean "from the registry".
//!
//! npm reads a spec as a path, an archive, a URL, a git repository, an alias or a flag if it looks
//! like one. These types admit none of those forms.

use std::fmt;

use crate::excerpt;

const MAX_NAME_BYTES: usize = 214;
const MAX_RANGE_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageName(String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    name: PackageName,
    range: Option<String>,
}

impl PackageName {
    pub fn parse(name: &str) -> Result<Self, String> {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let well_formed = match name.strip_prefix('@') {
            Some(scoped) => scoped.split_once('/').is_some_and(|(a, b)| is_part(a) && is_part(b)),
            None => is_part(name),
        };
        if well_formed
            && name.len() <= MAX_NAME_BYTES
            && !is_archive(name)
            && name != "node_modules"
        {
            return Ok(Self(name.to_owned()));
        }
        Err(format!(
            "{:?} is not the name of a registry package, such as zod or @types/node; \
             paths, URLs and git repositories cannot be installed",
            excerpt::start(name, 80)
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Package {
    /// Reads `name` or `name@range`.
    pub fn parse(spec: &str) -> Result<Self, String> {
        let spec = spec.trim();
        let (name, range) = match spec.match_indices('@').find(|(at, _)| *at > 0) {
            Some((at, _)) => (&spec[..at], spec[at + 1..].trim()),
            None => (spec, ""),
        };
        let name = PackageName::parse(name)?;
        if !range.is_empty() && !is_range(range) {
            return Err(format!(
                "{:?} is not a version range, such as ^4.1.0 or latest; \
                 paths, URLs, aliases and git repositories cannot be installed",
                excerpt::start(range, 80)
            ));
        }
        Ok(Self { name, range: Some(range.to_owned()).filter(|range| !range.is_empty()) })
    }

    pub fn name(&self) -> &PackageName {
        &self.name
    }

    /// A semver range or a dist-tag. `None` asks for the latest version.
    pub fn range(&self) -> Option<&str> {
        self.range.as_deref()
    }
}

impl fmt::Display for Package {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name.as_str())?;
        self.range.iter().try_for_each(|range| write!(out, "@{range}"))
    }
}

fn is_range(range: &str) -> bool {
    let is_tag = range.starts_with(|c: char| c.is_ascii_alphabetic())
        && range.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_comparator = |word: &str| {
        let version = word.trim_start_matches(['^', '~', '<', '>', '=']).trim_start_matches('v');
        version.is_empty()
            || version.starts_with(|c: char| c.is_ascii_digit() || "xX*".contains(c))
                && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+*".contains(c))
    };
    let is_semver = range.contains(|c: char| c.is_ascii_digit() || c == '*')
        && !range.starts_with('-')
        && range.replace("||", " ").split(' ').all(|word| word == "-" || is_comparator(word));
    range.len() <= MAX_RANGE_BYTES && !is_archive(range) && (is_tag || is_semver)
}

fn is_archive(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.ends_with(".tgz")
        || text.ends_with(".tar")
        || text.contains(".tar") && text.ends_with("gz")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_registry_names_and_ranges_are_packages() {
        let good = "zod,@types/node,JSONStream,chart.js@4,a@^1.2.3-rc.1,@a/b@>=1 <3 || 4.x,a@latest,\
                    a@*,a@1 - 2,a@~1.2";
        for spec in good.split(',') {
            assert_eq!(Package::parse(spec).unwrap().to_string(), spec);
        }
        let bad = ",-g,--registry=x,../a,./a,/a,user/repo,a.tgz,a@b.tar.gz,a@file:x,a@npm:b,a@.,a@..,\
                   a@~/x,a@user/repo,a@https://registry.example/a,git@host.example:a,a b,a;b,a@$(b),\
                   @a,@a/b/c,a@1 --x,a@-1,a@^,a@1\n2,node_modules,a@workspace:*";
        for spec in bad.split(',') {
            assert!(Package::parse(spec).is_err(), "{spec}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn no_package_can_be_read_as_a_location(spec in "[a1@]{1,3}[a1@/:.#~^é\\\\ -]{0,5}") {
            if let Ok(package) = Package::parse(&spec) {
                let range = package.range().unwrap_or("1");
                let name = package.name().as_str();
                prop_assert!(!range.contains(['/', ':', '#', '@', '\\']));
                prop_assert!(!range.starts_with(['.', '-']) && !name.contains([':', '#', ' ']));
                prop_assert_eq!(name.matches('/').count(), usize::from(name.starts_with('@')));
            }
        }
    }
}
