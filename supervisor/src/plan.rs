//! Divides the settings between the daemons, with the files that they name already read.

use std::io;
use std::sync::LazyLock;

use redstone_common::build_host::BuildHost;
use redstone_common::config::{
    BrokerdSettings, Config, EgressdSettings, Loaded, Log, Origins, PreviewdSettings,
    RedstonedSettings, SandboxdSettings, TlsPem,
};
use redstone_common::ids::InstanceId;
use redstone_common::target::Target;
use redstone_common::{Daemon, Home, Result};
use secrecy::zeroize::Zeroizing;

use crate::authority::Authority;
use crate::error::misconfigured;
use crate::origins::{Ports, origins};
use crate::{secret_files, trust};

/// Drawn once, so that no restart of previewd, and no reload, shuts out a private preview's visitors.
static VISITOR_KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);

pub struct Plan {
    pub config: Config,
    pub origins: Origins,
    pub warnings: Vec<String>,
    pub log: Log,
    pub redstoned: RedstonedSettings,
    sandboxd: SandboxdSettings,
    egressd: EgressdSettings,
    previewd: PreviewdSettings,
    brokerd: BrokerdSettings,
    pub authority: Authority,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum DaemonSettings {
    Redstoned(Box<RedstonedSettings>),
    Sandboxd(Box<SandboxdSettings>),
    Egressd(Box<EgressdSettings>),
    Previewd(Box<PreviewdSettings>),
    Brokerd(Box<BrokerdSettings>),
}

impl Plan {
    pub fn new(
        loaded: Loaded,
        home: &Home,
        instance: InstanceId,
        ports: Ports,
        authority: Authority,
    ) -> Result<Self> {
        let Loaded { config, api_key, client_secret, mut warnings } = loaded;
        let origins = origins(&config, ports)?;
        let redstoned = RedstonedSettings {
            api: config.api.clone(),
            tls: tls("api", &config.api.cert_file, &config.api.key_file)?,
            accounts: config.accounts.clone(),
            quota: config.quota.clone(),
            origins: origins.clone(),
            preview: config.preview.clone(),
            apps: config.apps.clone(),
            data: config.data.clone(),
            backup: config.backup.clone(),
            sandbox: config.sandbox.clone(),
            timeout: config.timeout.clone(),
            project: config.project.clone(),
            history: config.history.clone(),
            registry: config.registry.clone(),
            ai: config.ai.clone(),
            agent: config.agent.clone(),
            acme: config.acme.clone(),
            oidc: config.oidc.clone(),
            connections: config.connections.clone(),
            tunnelled_build_hosts: tunnelled_build_hosts(&config)?,
            registry_tokens: secret_files::registry_tokens(&config.registry, &mut warnings)?,
            secrets_key: secret_files::secrets_key(&config.secrets, &mut warnings)?,
            api_key,
            client_secret,
            ca_pem: trust::authorities(&config.egress.ca_file, &mut warnings)?,
        };
        let sandboxd = SandboxdSettings {
            instance,
            home: home.path().into(),
            docker_socket: config.sandbox.docker_socket.clone().into(),
            sandbox: config.sandbox.clone(),
            timeout: config.timeout.clone(),
            registry_url: config.registry.url.clone(),
            preview_lifetime_s: config.preview.lifetime_s,
            max_dev_servers: config.preview.max_live + config.preview.warm_pool,
            max_release_servers: config.apps.max_awake,
            data: config.data.clone(),
        };
        let egressd = EgressdSettings {
            egress: config.egress.clone(),
            registry: config.registry.clone(),
            ai: config.ai.clone(),
            acme: config.acme.clone(),
            oidc: config.oidc.clone(),
            connections: config.connections.clone(),
        };
        let brokerd = BrokerdSettings {
            connections: config.connections.clone(),
            ca_pem: redstoned.ca_pem.clone(),
            authority_key: authority.key.clone(),
        };
        let previewd = PreviewdSettings {
            apps: config.apps.clone(),
            preview: config.preview.clone(),
            origins: origins.clone(),
            tls: tls("preview", &config.preview.cert_file, &config.preview.key_file)?,
            visitor_key: *VISITOR_KEY,
        };
        let log = log(&config);
        Ok(Self {
            config,
            origins,
            warnings,
            log,
            redstoned,
            sandboxd,
            egressd,
            previewd,
            brokerd,
            authority,
        })
    }

    /// The certificate authorities, as PEM.
    pub fn trusted_in_sandboxes(&self) -> String {
        [self.redstoned.ca_pem.as_str(), &self.authority.certificate].concat()
    }

    pub fn settings_of(&self, daemon: Daemon) -> DaemonSettings {
        match daemon {
            Daemon::Redstoned => DaemonSettings::Redstoned(self.redstoned.clone().into()),
            Daemon::Sandboxd => DaemonSettings::Sandboxd(self.sandboxd.clone().into()),
            Daemon::Egressd => DaemonSettings::Egressd(self.egressd.clone().into()),
            Daemon::Previewd => DaemonSettings::Previewd(self.previewd.clone().into()),
            Daemon::Brokerd => DaemonSettings::Brokerd(self.brokerd.clone().into()),
        }
    }

    /// Whether `daemon` would be told anything else under `other`.
    pub fn differs(&self, other: &Self, daemon: Daemon) -> bool {
        let told = |plan: &Self| {
            serde_json::to_vec(&(plan.settings_of(daemon), &plan.log)).ok().map(Zeroizing::new)
        };
        told(self) != told(other)
    }

    pub fn is_isolated(&self) -> bool {
        self.config.sandbox.provider != "local"
    }
}

/// The log settings, with `auto` decided.
pub fn log(config: &Config) -> Log {
    let mut log = config.log.clone();
    if log.format == "auto" && stderr_is_the_journal() {
        log.format = "journald".into();
    }
    log
}

/// The variable alone proves nothing: every terminal in a systemd session inherits it.
fn stderr_is_the_journal() -> bool {
    let stderr = nix::sys::stat::fstat(io::stderr()).map(|s| format!("{}:{}", s.st_dev, s.st_ino));
    stderr.is_ok_and(|stderr| std::env::var("JOURNAL_STREAM") == Ok(stderr))
}

/// Only these entries of `egress.allow` concern redstoned, which a change to another does not restart.
fn tunnelled_build_hosts(config: &Config) -> Result<Vec<String>> {
    let build_hosts = BuildHost::all(&config.connections)?;
    let is_one = |entry: &&String| {
        build_hosts.iter().any(|host| Target::named(entry).as_ref() == Some(&host.target))
    };
    Ok(config.egress.allow.iter().filter(is_one).cloned().collect())
}

fn tls(section: &str, cert_file: &str, key_file: &str) -> Result<Option<TlsPem>> {
    let read = |setting: &str, path: &str| {
        std::fs::read_to_string(path).map_err(|cause| {
            misconfigured(format!("{section}.{setting}: cannot read {path}: {cause}"))
        })
    };
    match (cert_file, key_file) {
        ("", "") => Ok(None),
        ("", _) | (_, "") => Err(misconfigured(format!(
            "set both {section}.cert_file and {section}.key_file, or neither"
        ))),
        (certificates, key) => Ok(Some(TlsPem {
            certificates: read("cert_file", certificates)?,
            key: read("key_file", key)?,
        })),
    }
}

/// Puts back the settings that a reload cannot change, and says which.
pub fn keep_fixed_settings(running: &Config, loaded: &mut Loaded) {
    macro_rules! keep {
        ($($section:ident.$key:ident),*) => {$(
            if loaded.config.$section.$key != running.$section.$key {
                loaded.config.$section.$key.clone_from(&running.$section.$key);
                let name = concat!(stringify!($section), ".", stringify!($key));
                loaded.warnings.push(format!("{name} changes only when the whole service is stopped and started"));
            }
        )*};
    }
    keep!(api.listen, api.port, preview.listen, preview.port, preview.http_port, sandbox.provider);
}

#[cfg(test)]
mod tests {
    use redstone_common::config::PipedSecret;

    use super::*;

    fn loaded(key: &str) -> Loaded {
        Loaded {
            config: Config::default(),
            api_key: Some(PipedSecret(key.into())),
            client_secret: Some(PipedSecret(key.into())),
            warnings: vec![],
        }
    }

    fn plan(loaded: Loaded) -> Plan {
        static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::new().unwrap());
        let instance = "in0000000000000000".parse().unwrap();
        Plan::new(
            loaded,
            &Home::at("/home"),
            instance,
            Ports { api: 1, preview: 2 },
            AUTHORITY.clone(),
        )
        .unwrap()
    }

    #[test]
    fn only_redstoned_is_given_the_provider_key() {
        let (old, new) = (plan(loaded("sk-old")), plan(loaded("sk-new")));
        for daemon in Daemon::ALL {
            let told = serde_json::to_string(&old.settings_of(daemon)).unwrap();
            assert_eq!(told.contains("sk-old"), daemon == Daemon::Redstoned, "{daemon}");
            assert_eq!(old.differs(&new, daemon), daemon == Daemon::Redstoned, "{daemon}");
        }
    }

    #[test]
    fn only_sandboxes_trust_brokerds_authority_and_only_brokerd_has_its_key() {
        let plan = plan(loaded("sk"));
        let certificate = plan.authority.certificate.lines().nth(1).unwrap();
        assert!(plan.trusted_in_sandboxes().contains(certificate));
        for daemon in Daemon::ALL {
            let told = serde_json::to_string(&plan.settings_of(daemon)).unwrap();
            assert_eq!(told.contains("PRIVATE KEY"), daemon == Daemon::Brokerd, "{daemon}");
            assert!(!told.contains(certificate), "{daemon}");
        }
    }

    #[test]
    fn a_reload_keeps_the_listeners_and_the_provider() {
        let mut changed = loaded("sk");
        (changed.config.api.port, changed.config.sandbox.provider) = (1, "local".into());
        changed.config.sandbox.pids = 99;
        keep_fixed_settings(&Config::default(), &mut changed);
        assert_eq!((changed.config.api.port, changed.config.sandbox.pids), (8700, 99));
        assert_eq!(
            (changed.config.sandbox.provider.as_str(), changed.warnings.len()),
            ("docker", 2)
        );
    }
}
