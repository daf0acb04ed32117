//! Which other project's layer a first install may start from (S15).
//!
//! Whoever made a layer chose its lockfile, and its packages' scripts could write anywhere in it. So
//! a *base* was installed from nothing, got exactly what its lockfile pinned, and ran no script unless
//! that lockfile is a starter's. It serves only a project for which each of its packages is pinned
//! alike: by the project's own lockfile, or by a starter's.

use redstone_common::{Result, blocking};
use serde_json::{Map, Value};

use super::inputs::Inputs;
use super::npm_lock;
use crate::layers::{Layer, LayerKey, Lease};
use crate::project::{DEPENDENCY_KINDS, Files, parse_json};
use crate::services::Services;

const LOCKFILE: &str = "package-lock.json";
const MOST_CANDIDATES: u32 = 32;
const MOST_LOCKFILE_BYTES: usize = 1 << 20;
/// These say why a package is wanted, and change nothing about how it is installed.
const REASONS: [&str; 3] = ["dev", "devOptional", "peer"];

/// A lockfile's entries, by their places.
type Pins = Map<String, Value>;

fn pins(lockfile: &[u8]) -> Option<Pins> {
    let mut lock = npm_lock::normalise(parse_json(LOCKFILE, lockfile).ok()?);
    let Value::Object(mut pins) = lock.remove("packages")? else { return None };
    pins.remove("");
    for entry in pins.values_mut() {
        entry.as_object_mut()?.retain(|field, _| !REASONS.contains(&field.as_str()));
    }
    Some(pins)
}

fn of_starters(services: &Services) -> impl FnOnce() -> Vec<Pins> + use<> {
    let lockfiles =
        Vec::from_iter(services.starters.iter().filter_map(|it| it.get(LOCKFILE).cloned()));
    move || lockfiles.iter().filter_map(|lockfile| pins(lockfile)).collect()
}

/// Whether nothing but the lockfile decided what an install of `files` left, given the one that it `made`.
fn is_fit(files: &Files, made: &[u8], starters: &[Pins]) -> Option<bool> {
    let given = pins(files.get(LOCKFILE)?)?;
    let is_pinned = |(name, range): (&String, &Value)| {
        given.contains_key(&format!("node_modules/{name}"))
            && range.as_str().is_some_and(|it| !it.contains([':', '/']))
    };
    let asks_for_no_more =
        parse_json("", files.get("package.json")?).ok()?.iter().all(|(field, list)| {
            DEPENDENCY_KINDS.contains(&field.as_str())
                && list.as_object().is_some_and(|list| list.iter().all(is_pinned))
        });
    let is_verified = |entry: &Value| entry["integrity"].is_string() || entry["inBundle"] == true;
    let ran_scripts = npm_lock::has_scripts(&parse_json(LOCKFILE, made).ok()?);
    Some(
        files.keys().eq([".npmrc", LOCKFILE, "package.json"])
            && asks_for_no_more
            && given.values().all(is_verified)
            && given == pins(made)?
            && (!ran_scripts || starters.contains(&given)),
    )
}

/// How many of a base's packages a project would keep. `None` if it may not start from that base.
fn kept(base: &Pins, wanted: &Pins, starters: &[Pins]) -> Option<usize> {
    // A starter's own layer is made from nothing, so that it can be a base and the warm pool finds it.
    if base != wanted && starters.contains(wanted) {
        return None;
    }
    let mut kept = 0;
    for (place, entry) in base {
        let own = wanted.get(place);
        let agrees_on = |field: &str| own.is_some_and(|own| own[field] == entry[field]);
        let is_pinned =
            own == Some(entry) || starters.iter().any(|it| it.get(place) == Some(entry));
        // npm keeps whatever has the right version.
        if !is_pinned || agrees_on("version") && !(agrees_on("integrity") && agrees_on("name")) {
            return None;
        }
        kept += usize::from(agrees_on("version"));
    }
    Some(kept)
}

/// The key that makes `layer` a base, if it is fit to be one and is none yet.
pub async fn key_of(
    services: &Services,
    inputs: &Inputs,
    layer: &Layer,
) -> Result<Option<LayerKey>> {
    let finds_it = async |key: &LayerKey| {
        Ok::<_, redstone_common::Error>(
            services.layers.find(key).await?.is_some_and(|found| found.lease == layer.lease),
        )
    };
    let key = inputs.base_key();
    if inputs.is_private
        || layer.lockfile.len() > MOST_LOCKFILE_BYTES
        || finds_it(&key).await?
        || !finds_it(&inputs.shared_key(None)).await?
    {
        return Ok(None);
    }
    let (files, made, starters) =
        (inputs.files.clone(), layer.lockfile.clone(), of_starters(services));
    blocking(move || Ok((is_fit(&files, &made, &starters()) == Some(true)).then_some(key))).await
}

/// The base of which most would be kept, if that is more than half of it.
pub async fn find(services: &Services, inputs: &Inputs) -> Result<Option<Lease>> {
    let Some(lockfile) = inputs.files.get(LOCKFILE).cloned() else { return Ok(None) };
    let bases = services.layers.bases(&inputs.circumstances().to_hex(), MOST_CANDIDATES).await?;
    let starters = of_starters(services);
    let choose = move || {
        let (wanted, starters) = (pins(&lockfile)?, starters());
        let worth = |(key, lockfile): (LayerKey, Vec<u8>)| {
            let base = pins(&lockfile)?;
            let kept = kept(&base, &wanted, &starters).filter(|kept| 2 * kept > base.len())?;
            Some((kept, key))
        };
        bases.into_iter().filter_map(worth).max_by_key(|(kept, _)| *kept)
    };
    let Some((_, key)) = blocking(move || Ok(choose())).await? else { return Ok(None) };
    Ok(services.layers.find(&key).await?.map(|layer| layer.lease))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn entry(version: &str, integrity: &str) -> Value {
        json!({"version": version, "integrity": integrity})
    }

    #[test]
    fn a_layer_is_a_base_only_if_its_lockfile_decided_everything() {
        let lock =
            |entry: Value| json!({"packages": {"": {}, "node_modules/a": entry}}).to_string();
        let (plain, pinned) = (json!({"dependencies": {"a": "^1"}}), lock(entry("1", "x")));
        let scripted =
            |version| lock(json!({"version": version, "integrity": "x", "hasInstallScript": true}));
        let starters = scripted("1");
        let is_base = |manifest: &Value, given: &str, made: &str, more: &[&str]| {
            let files =
                [("package.json", &*manifest.to_string()), (LOCKFILE, given), (".npmrc", "")];
            let files = files.into_iter().chain(more.iter().map(|path| (*path, "")));
            let files = files.map(|(path, content)| (path.into(), content.into())).collect();
            is_fit(&files, made.as_bytes(), &Vec::from_iter(pins(starters.as_bytes())))
                == Some(true)
        };
        assert!(is_base(&plain, &pinned, &pinned, &[]));
        assert!(!is_base(&plain, &pinned, &lock(entry("2", "y")), &[]));
        assert!(!is_base(&plain, &pinned, &pinned, &["patches/a.patch"]));
        let unverified = lock(json!({"version": "1"}));
        assert!(!is_base(&plain, &unverified, &unverified, &[]));
        assert!(is_base(&plain, &starters, &starters, &[]));
        assert!(!is_base(&plain, &scripted("2"), &scripted("2"), &[]));
        for manifest in [
            json!({"dependencies": {"a": "^1", "unpinned": "^1"}}),
            json!({"dependencies": {"a": "npm:b@1"}}),
            json!({"dependencies": {"a": "^1"}, "overrides": {"c": "1"}}),
        ] {
            assert!(!is_base(&manifest, &pinned, &pinned, &[]), "{manifest}");
        }
    }

    fn some_pins() -> impl Strategy<Value = Pins> {
        let entry = ("[12]", "[xy]").prop_map(|(version, integrity)| entry(&version, &integrity));
        prop::collection::vec(("[abc]", entry), 0..4).prop_map(Pins::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..Default::default() })]

        #[test]
        fn a_base_brings_no_package_that_a_stranger_chose(
            base in some_pins(),
            wanted in some_pins(),
            starter in some_pins(),
        ) {
            prop_assert_eq!(kept(&wanted, &wanted, &[]), Some(wanted.len()));
            if let Some(kept) = kept(&base, &wanted, std::slice::from_ref(&starter)) {
                prop_assert!(wanted != starter || base == starter);
                let (same, others): (Vec<_>, Vec<_>) =
                    base.iter().partition(|(place, entry)| wanted.get(*place) == Some(entry));
                prop_assert_eq!(kept, same.len());
                for (place, entry) in others {
                    prop_assert_eq!(starter.get(place), Some(entry));
                    prop_assert!(wanted.get(place).is_none_or(|own| own["version"] != entry["version"]));
                }
            }
        }
    }
}
