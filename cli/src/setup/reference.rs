//! The parts of an image's name, as Docker reads them.

pub const DOCKER_HUB: &str = "index.docker.io";

/// Given a name with neither a tag nor a digest, the engine would pull every tag.
pub fn with_tag(name: &str) -> String {
    let last = name.rsplit('/').next().unwrap_or(name);
    if last.contains(':') { name.into() } else { format!("{name}:latest") }
}

/// The registry that has it, with its port.
pub fn registry(name: &str) -> &str {
    let is_only_in_a_host = |c: char| matches!(c, '.' | ':' | 'A'..='Z');
    match name.split_once('/') {
        Some(("docker.io", _)) | None => DOCKER_HUB,
        Some((first, _)) if first.contains(is_only_in_a_host) || first == "localhost" => first,
        Some(_) => DOCKER_HUB,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_port_is_no_tag_and_a_namespace_is_no_registry(
            host in "|localhost|[a-z]{1,3}(Z|\\.test|:5000|\\.test:443)",
            path in "([a-z]{1,3}/)?[a-z.]{1,4}",
            version in "|:24|:24\\.1-slim|@sha256:0a|:24@sha256:0a",
        ) {
            let name = format!("{host}/{path}{version}");
            let name = name.trim_start_matches('/');
            let added = if version.is_empty() { ":latest" } else { "" };
            prop_assert_eq!(with_tag(name), format!("{name}{added}"));
            prop_assert_eq!(registry(name), if host.is_empty() { DOCKER_HUB } else { &host });
        }
    }
}
