use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read(text: &str, variables: &[(&str, &str)]) -> Result<Parsed> {
    parse("f", text, &variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect())
}

fn complaint(text: &str, variables: &[(&str, &str)]) -> String {
    read(text, variables).err().expect("it was accepted").message
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let parsed =
        read("\u{feff}[api]\r\nport = 1\r\n[sandbox]\r\ncpus = 1\r\npids = \"64\"\r\n", &[]);
    let Parsed { config, warnings, .. } = parsed.unwrap();
    assert_eq!((config.api.port, config.sandbox.cpus, config.sandbox.pids), (1, 1.0, 64));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn an_error_gives_its_place_and_never_the_text() {
    let broken = complaint("[ai]\napi_key = sk-secret\n", &[]);
    assert!(broken.starts_with("f, line 2, column 11: ") && !broken.contains("secret"), "{broken}");
    let twice = complaint("[ai]\n[log]\n[ai]", &[]);
    assert!(twice.starts_with("f, line 3") && twice.ends_with("make the change there"), "{twice}");
    assert_eq!(
        complaint("[api]\n  port = 70000", &[]),
        "f, line 2, column 3: api.port: expected a whole number from 0 to 65535"
    );
    assert_eq!(
        complaint("", &[("REDSTONE_SANDBOX_PROVIDER", "none")]),
        "REDSTONE_SANDBOX_PROVIDER: sandbox.provider: expected one of docker, local"
    );
}

#[test]
fn an_unknown_key_warns_with_a_suggestion() {
    let text = "api_key = 'x'\n[sandbox]\nmemory = 1\n[zzz]\nqqq = 1";
    assert_eq!(
        read(text, &[("REDSTONE_API_PROT", "1"), ("REDSTONE_HOME", "/")]).unwrap().warnings,
        [
            "f, line 1, column 1: api_key is not a setting and is ignored; did you mean ai.api_key?",
            "f, line 3, column 1: sandbox.memory is not a setting and is ignored; did you mean sandbox.memory_mb?",
            "f, line 5, column 1: zzz.qqq is not a setting and is ignored",
            "REDSTONE_API_PROT is not a setting and is ignored; did you mean REDSTONE_API_PORT?",
        ]
    );
}

#[test]
fn the_environment_overrides_every_kind_of_setting() {
    let variables = [
        ("REDSTONE_API_PORT", "0"),
        ("REDSTONE_API_LISTEN", "::1"),
        ("REDSTONE_AI_MODEL", "4"),
        ("REDSTONE_SANDBOX_CPUS", "0.5"),
        ("REDSTONE_SANDBOX_RUNTIME", ""),
        ("REDSTONE_EGRESS_ALLOW", "a.example, b.example:8443"),
        ("REDSTONE_AI_ALLOWED_HOSTS", "['c.example']"),
        ("REDSTONE_EGRESS_MIRRORS", "{ 'm.example:443' = ['10.0.0.1'] }"),
    ];
    let config = read("api.port = 9\nsandbox.runtime = 'runsc'", &variables).unwrap().config;
    assert_eq!((config.api.port, config.api.listen.to_string()), (0, "::1".into()));
    assert_eq!((config.ai.model.as_str(), config.sandbox.cpus), ("4", 0.5));
    assert_eq!(config.sandbox.runtime, "runsc");
    assert_eq!(config.egress.allow, ["a.example", "b.example:8443"]);
    assert_eq!(config.ai.allowed_hosts, ["c.example"]);
    assert_eq!(config.egress.mirrors["m.example:443"][0].to_string(), "10.0.0.1");
}

#[test]
fn every_default_is_a_valid_value_and_every_variable_is_distinct() {
    for setting in SETTINGS {
        if let Some(default) = setting.default_value() {
            assert_eq!(setting.accept(&default), Ok(default), "{}", setting.name());
        }
        assert_eq!(all_settings().filter(|s| s.variable() == setting.variable()).count(), 1);
    }
}

#[test]
fn an_invalid_limit_becomes_its_default_with_a_warning() {
    for setting in SETTINGS {
        let Some((min, max)) = setting.range else { continue };
        let with = |value: &str| read(&format!("{} = {value}", setting.name()), &[]).unwrap();
        assert!(with(&min.to_string()).warnings.is_empty(), "{}", setting.name());
        assert!(with(&max.to_string()).warnings.is_empty(), "{}", setting.name());
        for bad in [&(min - 1.0).to_string(), &(max + 1.0).to_string(), "'off'", "false", "nan"] {
            let Parsed { config, warnings, .. } = with(bad);
            assert_eq!(config, Config::default());
            assert!(warnings[0].contains(&setting.name()), "{warnings:?}");
        }
    }
}

#[test]
fn docker_host_must_be_a_unix_socket() {
    let config = read("", &[("DOCKER_HOST", "unix:///run/d.sock")]).unwrap().config;
    assert_eq!(config.sandbox.docker_socket, "/run/d.sock");
    for host in ["tcp://engine.example:2375", "ssh://engine.example", "unix://relative"] {
        assert!(complaint("", &[("DOCKER_HOST", host)]).contains("DOCKER_HOST"));
    }
}

#[test]
fn the_key_stays_out_of_the_settings_and_has_one_source() {
    let parsed = read("ai.api_key = 'sk-1'", &[]).unwrap();
    assert!(matches!(parsed.key, Some(KeySource::Given(_))) && parsed.config == Config::default());
    let parsed = read("ai.api_key = 'sk-1'", &[("REDSTONE_AI_API_KEY_FILE", "k")]).unwrap();
    assert!(matches!(parsed.key, Some(KeySource::File(_))));
    assert!(complaint("ai.api_key = 'sk-1'\nai.api_key_file = 'k'", &[]).contains("not both"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_text_takes_a_limit_out_of_its_range(text in "[-+0-9.e_x,é \"\\[\\]]{0,8}") {
        let pids = read("", &[("REDSTONE_SANDBOX_PIDS", &text)]).unwrap().config.sandbox.pids;
        prop_assert!((32..=8192).contains(&pids));
        match read(&format!("[sandbox]\npids = {text}"), &[]) {
            Ok(parsed) => prop_assert!((32..=8192).contains(&parsed.config.sandbox.pids)),
            Err(error) => prop_assert!(error.message.starts_with("f, line 2"), "{error}"),
        }
    }
}
