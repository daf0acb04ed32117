//! Settings that egressd refuses to start on.

use redstone_common::Code;
use redstone_common::config::EgressdSettings;
use redstone_egressd::check;

fn settings() -> EgressdSettings {
    let (egress, registry, ai) = Default::default();
    let mut settings = EgressdSettings {
        egress,
        registry,
        ai,
        acme: Default::default(),
        oidc: Default::default(),
        connections: Default::default(),
    };
    settings.registry.url = "https://registry.example/".into();
    settings
}

#[test]
fn a_malformed_allowlist_is_an_error_that_names_the_setting() {
    type Spoil = fn(&mut EgressdSettings);
    let cases: [(&str, Spoil); 12] = [
        ("registry.url", |s| s.registry.url = "http://registry.example".into()),
        ("registry.url", |s| s.registry.url = "https://0x7f.1/".into()),
        ("registry.url", |s| s.registry.url = "https://u:hunter2@registry.example".into()),
        ("registry.scopes", |s| drop(s.registry.scopes.insert("@a".into(), "a".into()))),
        ("egress.allow", |s| s.egress.allow.push("*.example".into())),
        ("egress.allow", |s| s.egress.allow.push("https://cdn.example".into())),
        ("egress.allow", |s| s.egress.allow.push("10.0.0.1:443".into())),
        ("egress.mirrors", |s| drop(s.egress.mirrors.insert("cdn.example".into(), vec![]))),
        ("egress.mirrors", |s| {
            s.egress.mirrors.insert("cdn.example".into(), vec![[169, 254, 0, 9].into()]);
        }),
        ("egress.proxy", |s| s.egress.proxy = "https://u:hunter2@proxy.example".into()),
        ("ai.base_url", |s| s.ai.base_url = "localhost:11434".into()),
        ("ai.allowed_hosts", |s| s.ai.allowed_hosts.push("models.example:80".into())),
    ];
    assert_eq!(check(&settings()), Ok(()));
    for (setting, spoil) in cases {
        let mut settings = settings();
        spoil(&mut settings);
        let error = check(&settings).unwrap_err();
        assert_eq!(error.code, Code::InvalidConfig);
        assert!(error.message.contains(setting) && !error.message.contains("hunter2"), "{error}");
    }
}
