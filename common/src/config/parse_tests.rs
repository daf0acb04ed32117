use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::config::all_settings;

fn read_for(purpose: Purpose, text: &str, variables: &[(&str, &str)]) -> Result<Parsed> {
    let environment = variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
    parse("f", text, &environment, purpose)
}

fn read(text: &str, variables: &[(&str, &str)]) -> Result<Parsed> {
    read_for(Purpose::Start, text, variables)
}

/// Asserts that a check suggests `meant`, and returns whether a start is refused too.
#[track_caller]
fn near_miss_stops_a_start(text: &str, variables: &[(&str, &str)], meant: &str) -> bool {
    let refusal = read_for(Purpose::Check, text, variables).err().map(|error| error.message);
    let suggested = refusal.as_ref().and_then(|message| message.split_once("did you mean "));
    assert!(
        suggested.is_some_and(|(_, names)| names.contains(meant)),
        "{text} {variables:?}: {refusal:?}"
    );
    read(text, variables).is_err()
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
        let zero = (min > 0.0).then_some("0");
        for bad in ["-1", "'off'", "false", "nan", "inf", "'inf'", "[1]"].into_iter().chain(zero) {
            let Parsed { config, warnings, .. } = with(bad);
            assert_eq!(config, Config::default());
            assert!(warnings[0].contains(&setting.name()), "{warnings:?}");
        }
    }
}

#[test]
fn a_positive_limit_out_of_range_takes_the_nearest_bound_with_a_warning() {
    for setting in SETTINGS {
        let Some((min, max)) = setting.range else { continue };
        let with = |value: &str| read(&format!("{} = {value}", setting.name()), &[]).unwrap();
        let high = [(max + 1.0).to_string(), "1e30".into(), format!("'{}'", "9".repeat(30))];
        let low = (min > 0.0).then(|| ((min / 2.0).to_string(), min));
        for (value, bound) in high.map(|value| (value, max)).into_iter().chain(low) {
            let Parsed { config, warnings, .. } = with(&value);
            assert_eq!(config, with(&bound.to_string()).config, "{} = {value}", setting.name());
            assert!(warnings[0].contains(&setting.name()) && warnings[0].ends_with("is used"));
        }
    }
    let tokens = |value| read("", &[("REDSTONE_AGENT_TOKENS", value)]).unwrap().config.agent.tokens;
    assert_eq!(["500", "5e4", "50_000"].map(tokens), [1000, 50_000, 50_000]);
}

#[test]
fn a_near_miss_fails_a_check_and_stops_a_start_if_the_setting_is_critical() {
    for (text, meant, stops) in [
        ("[sandbox]\nruntme = 'runsc'", "sandbox.runtime", true),
        ("[preview]\nacess = 'private'", "preview.access", true),
        ("[Sandbox]\nRuntime = 'runsc'", "sandbox.runtime", true),
        ("[sandboxes]\nrun-time = 'runsc'", "sandbox.runtime", true),
        ("[[sandbox]]\nruntime = 'runsc'", "sandbox.runtime", true),
        ("[sandbox.docker]\nruntime = 'runsc'", "sandbox.runtime", true),
        ("[docker]\nruntime = 'runsc'", "sandbox.runtime", true),
        ("runtime = 'runsc'", "sandbox.runtime", true),
        ("sandbox_runtime = 'runsc'", "sandbox.runtime", true),
        ("'sandbox.runtime' = 'runsc'", "sandbox.runtime", true),
        ("[api]\naccess = 'private'", "preview.access", true),
        ("[api]\nacess = 'private'", "preview.access", true),
        ("[api]\ncertFile = 'a.pem'", "api.cert_file", true),
        ("[api]\ncert = 'a.pem'", "api.cert_file", true),
        ("[ai]\nallowed-hosts = []", "ai.allowed_hosts", true),
        ("[registry.scope]\n'@a' = 'https://a.example'", "registry.scopes", true),
        ("[agent]\nprovider = 'openai'", "ai.provider", false),
        ("[ai]\nprovder = 'openai'", "ai.provider", false),
        ("[sandbox]\nmemory_gb = 2", "sandbox.memory_mb", false),
        ("[sandbox]\nimage_nam = 'a'", "sandbox.image_name", false),
        ("[agent]\ntimeout_seconds = 2", "agent.timeout_s", false),
        ("[ai]\nsteps = 2", "agent.steps", false),
        ("[sandbx]", "[sandbox]", false),
        ("[logs]\nzzz = 1", "[log]", false),
        ("sandbox = 'runsc'", "[sandbox]", false),
    ] {
        assert_eq!(near_miss_stops_a_start(text, &[], meant), stops, "{text}");
    }
    for (name, meant, stops) in [
        ("REDSTONE_SANDBOX_RUNTME", "REDSTONE_SANDBOX_RUNTIME", true),
        ("REDSTONE_SANDBX_RUNTIME", "REDSTONE_SANDBOX_RUNTIME", true),
        ("REDSTONE_SANDBOX__RUNTIME", "REDSTONE_SANDBOX_RUNTIME", true),
        ("REDSTON_SANDBOX_RUNTIME", "REDSTONE_SANDBOX_RUNTIME", true),
        ("redstone_sandbox_runtime", "REDSTONE_SANDBOX_RUNTIME", true),
        ("REDSTONE_RUNTIME", "REDSTONE_SANDBOX_RUNTIME", true),
        ("REDSTONE_API_ACCESS", "REDSTONE_PREVIEW_ACCESS", true),
        ("REDSTONE_CONFG", "REDSTONE_CONFIG", true),
        ("REDSTONE_API_PROT", "REDSTONE_API_PORT", false),
        ("REDSTONE_SANDBOX_MEMORY", "REDSTONE_SANDBOX_MEMORY_MB", false),
    ] {
        assert_eq!(near_miss_stops_a_start("", &[(name, "private")], meant), stops, "{name}");
    }
    assert_eq!(
        complaint("[sandbox]\n runtme = 'runsc'\n[preview]\nacess = 'private'", &[])
            .lines()
            .count(),
        2
    );
}

#[test]
fn any_other_unknown_name_only_warns_and_other_programs_variables_pass() {
    let text =
        "[sandbox]\ncolour = 1\n[registry]\nflavour = 1\n[ldap]\nserver = 'a'\n[ui]\ntheme = 1";
    let parsed = read_for(Purpose::Check, text, &[("REDSTONE_API_URL", "a")]).unwrap();
    assert_eq!(parsed.warnings.len(), 5, "{:?}", parsed.warnings);
    let others =
        ["REDSTONE_TOKEN", "REDSTONE_TEST_BIN", "REDSTONE_URL", "REDSTONE_PORT", "RUNTIME"];
    let parsed = read_for(Purpose::Check, "", &others.map(|name| (name, "a"))).unwrap();
    assert_eq!(parsed.warnings, [""; 0]);
}

#[test]
fn a_mistyped_value_of_a_critical_setting_is_an_error() {
    for setting in SETTINGS.iter().filter(|setting| setting.critical) {
        assert!(complaint(&format!("{} = 1.5", setting.name()), &[]).contains(&setting.name()));
    }
    assert!(read("api.listen = 'loopback'", &[]).is_err());
}

#[test]
fn a_mistyped_access_is_private_with_a_warning() {
    for text in ["preview.access = 'Public'", "preview.access = ''"] {
        let parsed = read(text, &[]).unwrap();
        assert!(parsed.config.preview.is_private() && parsed.warnings.len() == 1, "{text}");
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

    let parsed = read("oidc.client_secret = 's'", &[]).unwrap();
    assert!(matches!((parsed.client_secret, parsed.key), (Some(KeySource::Given(_)), None)));
    assert_eq!(parsed.config, Config::default());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_single_slip_in_a_critical_name_lets_a_start_go_on(
        setting in prop::sample::select(SETTINGS.iter().filter(|s| s.critical).collect::<Vec<_>>()),
        at: prop::sample::Index,
        replaced in 0..2_usize,
        typed in "[a-zA-Z_-]?",
    ) {
        let slip = |mut name: String| {
            let at = at.index(name.len());
            name.replace_range(at..at + replaced, &typed);
            name
        };
        let (name, variable) = (slip(setting.name()), slip(setting.variable()));
        let value = setting.default_value().map_or("[]".into(), |value| value.to_string());
        if !all_settings().any(|real| real.name() == name) {
            let text = format!("{name} = {value}");
            prop_assert!(read(&text, &[]).is_err(), "{}", text);
        }
        if !all_settings().any(|real| real.variable() == variable) {
            prop_assert!(read("", &[(&variable, &value)]).is_err(), "{}", variable);
        }
    }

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
