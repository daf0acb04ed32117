//! `redstone setup` and `redstone image update`: pin the image and the registry, and fetch pnpm.
//!
//! Decisions read the settings in force, the environment's included. The file receives only what
//! set-up itself found out, and only where the operator has written nothing.

mod config_file;
mod engine;
mod host_image;
mod image;
mod mirror;
mod npm_settings;
mod pnpm;
mod programs;
mod rootfs;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use redstone_common::config::{self, Config};
use redstone_common::{Code, Error, Home, Result, home};
use serde_json::json;
use url::Url;

use crate::output::{Exit, Output};
use config_file::ConfigFile;
use engine::Engine;
use npm_settings::NpmSettings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the settings, and pin the image and the npm registry. Your own edits stay
    Setup,
    /// Manage the image that sandboxes run
    #[command(subcommand)]
    Image(ImageCommand),
}

#[derive(clap::Subcommand)]
pub enum ImageCommand {
    /// Pull or assemble the image anew, and pin it
    Update,
}

pub fn run(command: Command, out: &Output) -> Result<Exit> {
    let home = Home::locate()?;
    let mut setup = Setup::open(&home, out)?;
    match command {
        Command::Setup => {
            setup.keep_image()?;
            setup.all_but_the_image()?;
            let (path, config) = (home.config_path().display().to_string(), &setup.config);
            let (image, registry) = (&config.sandbox.image, &config.registry.url);
            let pnpm = pnpm::installed_version(&setup.tools());
            let text = format!("Settings  {path}\nImage     {image}\nRegistry  {registry}");
            let value = json!({
                "config": path,
                "image": image,
                "registry": registry,
                "pnpm": pnpm,
                "provider": config.ai.provider,
            });
            Ok(out.result(&value, text))
        }
        Command::Image(ImageCommand::Update) => {
            let previous = setup.config.sandbox.image.clone();
            setup.pin_image(&setup.config.sandbox.image_name.clone())?;
            let image = &setup.config.sandbox.image;
            let text = match *image == previous {
                true => format!("The image is still {image}."),
                false => format!(
                    "Pinned {image}. Sandboxes use it after `redstone reload`, or from the next start."
                ),
            };
            Ok(out.result(&json!({"image": image, "changed": *image != previous}), text))
        }
    }
}

/// Readies a home for the service: sets up what was never set up, and mends a lost image.
pub fn ensure(home: &Home, out: &Output) -> Result<()> {
    let mut setup = Setup::open(home, out)?;
    let pinned = !setup.config.sandbox.image.is_empty();
    match setup.keep_image() {
        // The engine may come up later. Until then, `redstone status` says what is wrong.
        Err(error) if pinned => out.warn(error.message),
        other => other?,
    }
    if !pinned && setup.uses_engine() || setup.config.registry.url.is_empty() {
        setup.all_but_the_image()?;
    } else if pnpm::installed_version(&setup.tools()).is_some() {
        setup.provide_pnpm();
    }
    out.rest();
    Ok(())
}

struct Setup<'a> {
    home: &'a Home,
    out: &'a Output,
    file: ConfigFile,
    /// The settings in force.
    config: Config,
}

impl<'a> Setup<'a> {
    fn open(home: &'a Home, out: &'a Output) -> Result<Self> {
        home.create()?;
        let config = config::load(home)?.config;
        Ok(Self { home, out, config, file: ConfigFile::open(home.config_path())? })
    }

    fn save(&mut self) -> Result<()> {
        self.file.save()?;
        self.config = config::load(self.home)?.config;
        Ok(())
    }

    fn uses_engine(&self) -> bool {
        self.config.sandbox.provider != "local"
    }

    fn engine(&self) -> Engine<'_> {
        Engine { socket: &self.config.sandbox.docker_socket, out: self.out }
    }

    fn tools(&self) -> PathBuf {
        self.home.path().join(home::TOOLS)
    }

    /// Sees to it that an image is pinned and that the engine has it.
    fn keep_image(&mut self) -> Result<()> {
        let pin = self.config.sandbox.image.clone();
        if !self.uses_engine() || !pin.is_empty() && self.engine().find(&pin)?.is_some() {
            return Ok(());
        }
        if !pin.is_empty() {
            self.out.note(format!("The engine lacks the pinned image {pin}."));
        }
        let name = self.config.sandbox.image_name.clone();
        self.pin_image(if image::is_digest(&pin) { &pin } else { &name })
    }

    fn pin_image(&mut self, reference: &str) -> Result<()> {
        let settings = &self.config.sandbox;
        if settings.image != self.file.text("sandbox", "image").unwrap_or_default() {
            let message = "REDSTONE_SANDBOX_IMAGE names the image; unset it to let set-up pin one";
            return Err(Error::new(Code::InvalidConfig, message));
        }
        let pin = image::obtain(&self.engine(), settings, reference)?;
        self.file.set(&["sandbox", "image"], pin)?;
        self.save()
    }

    fn all_but_the_image(&mut self) -> Result<()> {
        if self.config.registry.url.is_empty() {
            self.adopt_npm_settings()?;
        }
        let registry = self.config.registry.clone();
        for url in registry.scopes.values().chain([&registry.url]) {
            self.pin_mirror(url)?;
        }
        self.save()?;
        self.provide_pnpm();
        Ok(())
    }

    fn adopt_npm_settings(&mut self) -> Result<()> {
        let mut npm = NpmSettings::default();
        if programs::on_path("npm").is_some() {
            npm =
                NpmSettings::of_host().map_err(|cause| Error::io("read npm's settings", cause))?;
        } else if self.uses_engine() {
            npm.registry = Some(self.engine().default_registry(&self.config.sandbox.image)?);
        }
        npm.warnings.iter().for_each(|warning| self.out.warn(warning));
        let Some(registry) = npm.registry else {
            let path = self.home.config_path().display();
            let message = format!("npm names no https registry; set registry.url in {path}");
            return Err(Error::new(Code::InvalidConfig, message));
        };
        self.file.fill(&["registry", "url"], &registry)?;
        for (scope, url) in &npm.scopes {
            self.file.fill(&["registry", "scopes", scope], url)?;
        }
        for (key, value) in [("proxy", npm.proxy), ("ca_file", npm.ca_file)] {
            if let Some(value) = value
                && self.file.fill(&["egress", key], &value)?
            {
                self.out.note(format!("Set egress.{key} to {value}, as npm has it."));
            }
        }
        self.save()
    }

    fn pin_mirror(&mut self, url: &str) -> Result<()> {
        let url = Url::parse(url).ok();
        let target = url.as_ref().and_then(|url| url.domain().zip(url.port_or_known_default()));
        let Some((name, port)) = target else { return Ok(()) };
        let (egress, key) = (&self.config.egress, format!("{name}:{port}"));
        if egress.mirrors.contains_key(&key) || port == 443 && egress.mirrors.contains_key(name) {
            return Ok(());
        }
        let (mut proven, mut problem) = (Vec::new(), None);
        match mirror::private_addresses(name, port) {
            Err(cause) => problem = Some(format!("cannot resolve the registry {name}: {cause}")),
            Ok(addresses) => {
                for address in addresses {
                    match mirror::verify(name, (address, port).into(), &egress.ca_file) {
                        Ok(()) => proven.push(address.to_string()),
                        Err(cause) => {
                            let claim = format!("the private address {address} is {name}");
                            problem = Some(format!("cannot verify that {claim}: {cause}"));
                        }
                    }
                }
            }
        }
        if !proven.is_empty() {
            let addresses = proven.join(", ");
            self.out.note(format!(
                "{key} is at a private address ({addresses}) with a valid certificate: \
                 pinned in egress.mirrors."
            ));
            self.file.set(&["egress", "mirrors", &key], toml_edit::Array::from_iter(proven))?;
            self.save()?;
        } else if let Some(problem) = problem.filter(|_| egress.proxy.is_empty()) {
            self.out.warn(format!("{problem}; mend that and run `redstone setup` again"));
        }
        Ok(())
    }

    /// Only projects with a pnpm lockfile need it, so a failure stops nothing.
    fn provide_pnpm(&self) {
        let tools = self.tools();
        if pnpm::installed_version(&tools).as_deref() == Some(pnpm::VERSION) {
            return;
        }
        self.out.step(format!("Fetching pnpm {}", pnpm::VERSION));
        let installed = pnpm::install(&tools, &self.config)
            .and_then(|()| fs::set_permissions(&tools, fs::Permissions::from_mode(0o755)));
        if let Err(cause) = installed {
            let advice = "projects that use it cannot install until `redstone setup` gets it";
            self.out.warn(format!("cannot fetch pnpm: {cause}; {advice}"));
        }
    }
}
