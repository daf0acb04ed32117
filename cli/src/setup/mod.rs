//! `redstone setup` and `redstone image`: pin the images and the registry, and fetch pnpm and Yarn.
//!
//! Decisions read the settings in force, the environment's included. The file receives only what
//! set-up itself found out, and only where the operator has written nothing.

mod config_file;
mod debian_packages;
mod docker_config;
mod engine;
mod host_browser;
mod host_files;
mod host_node;
mod host_postgres;
mod host_toolchain;
mod image;
mod mirror;
mod npm_settings;
mod on_demand;
mod programs;
mod reference;
mod roles;
mod rootfs;
mod tools;

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use redstone_common::config::{self, Config};
use redstone_common::images::ImageRole;
use redstone_common::{Code, Error, Home, Result, home};
use serde_json::json;
use url::Url;

use crate::output::{Exit, Output};
use config_file::ConfigFile;
use docker_config::{Context, DockerConfig};
use engine::Engine;
use image::Wanted;
use npm_settings::NpmSettings;
use tools::{PLAYWRIGHT, PNPM, Tool, YARNS};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the settings, and pin the image and the npm registry. Your own edits stay
    Setup,
    /// Manage the images that sandboxes run
    #[command(subcommand)]
    Image(ImageCommand),
}

#[derive(clap::Subcommand)]
pub enum ImageCommand {
    /// Pull or assemble an image anew, and pin it
    Update {
        #[arg(default_value = "node", value_parser = PossibleValuesParser::new(ImageRole::ALL.map(ImageRole::name)))]
        role: String,
    },
    /// Answer one request of the service's for an image, on standard input and output
    #[command(hide = true)]
    Serve,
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
            let pnpm = tools::installed_version(&PNPM, &setup.tools());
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
        Command::Image(ImageCommand::Update { role }) => {
            let (previous, image, takes_effect) = match roles::named(&role)? {
                ImageRole::Node => {
                    let previous = setup.config.sandbox.image.clone();
                    setup.pin_image(&setup.node_image_name())?;
                    let when = "after `redstone reload`, or from the next start";
                    (previous, setup.config.sandbox.image, when)
                }
                role => {
                    let (previous, image) =
                        on_demand::update(&home, &setup.engine(), &setup.config, role)?;
                    (previous, image, "from their next start")
                }
            };
            let text = match image == previous {
                true => format!("The image is still {image}."),
                false => format!("Pinned {image}. Sandboxes use it {takes_effect}."),
            };
            Ok(out.result(&json!({"image": image, "changed": image != previous}), text))
        }
        Command::Image(ImageCommand::Serve) => {
            let engine = Engine { report: |out, line| out.note(line), ..setup.engine() };
            Ok(on_demand::serve(&home, &engine, &setup.config))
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
    } else {
        setup.renew_tools();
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
        let mut setup = Self { home, out, config, file: ConfigFile::open(home.config_path())? };
        setup.adopt_docker_context()?;
        Ok(setup)
    }

    /// Only for a new home: its image and packages then stay in that engine, whatever `docker` uses later.
    fn adopt_docker_context(&mut self) -> Result<()> {
        let settings = &self.config.sandbox;
        let is_chosen = std::env::var_os("DOCKER_HOST").is_some_and(|host| !host.is_empty())
            || self.file.text("sandbox", "docker_socket").is_some()
            || settings.docker_socket != Config::default().sandbox.docker_socket;
        if is_chosen || !settings.image.is_empty() || !self.uses_engine() {
            return Ok(());
        }
        let context = DockerConfig::of_user().ok().and_then(|docker| docker.context());
        let Some(Context { name, host }) = context else { return Ok(()) };
        let socket = host.strip_prefix("unix://").filter(|socket| Path::new(socket).exists());
        let Some(socket) = socket else {
            self.out.warn(format!(
                "the Docker context \"{name}\" has no socket on this host, so Redstone uses {}; \
                 for another engine, set sandbox.docker_socket",
                settings.docker_socket
            ));
            return Ok(());
        };
        self.out.note(format!(
            "Set sandbox.docker_socket to {socket}, as the Docker context \"{name}\" has it."
        ));
        self.file.set(&["sandbox", "docker_socket"], socket)?;
        self.save()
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
        let (socket, pull_s) = (&self.config.sandbox.docker_socket, self.config.timeout.pull_s);
        Engine { socket, pull_s, out: self.out, report: |out, line| out.tick(line) }
    }

    fn tools(&self) -> PathBuf {
        self.home.path().join(home::TOOLS)
    }

    fn node_image_name(&self) -> String {
        (roles::recipe(ImageRole::Node).image_name)(&self.config.sandbox)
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
        let name = self.node_image_name();
        self.pin_image(if image::is_digest(&pin) { &pin } else { &name })
    }

    fn pin_image(&mut self, reference: &str) -> Result<()> {
        let settings = &self.config.sandbox;
        if settings.image != self.file.text("sandbox", "image").unwrap_or_default() {
            let message = "REDSTONE_SANDBOX_IMAGE names the image; unset it to let set-up pin one";
            return Err(Error::new(Code::InvalidConfig, message));
        }
        let wanted =
            Wanted { reference, was_pulled: image::is_digest(&settings.image), format: None };
        let obtained = image::obtain(&self.engine(), settings, ImageRole::Node, &wanted)?;
        self.file.set(&["sandbox", "image"], obtained.pin)?;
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
        self.provide(&PNPM);
        self.renew_tools();
        Ok(())
    }

    fn adopt_npm_settings(&mut self) -> Result<()> {
        let mut npm = NpmSettings::default();
        if programs::on_path("npm").is_some() {
            npm =
                NpmSettings::of_host().map_err(|cause| Error::io("read npm's settings", cause))?;
        } else if self.uses_engine() {
            let ask = ["npm", "config", "get", "registry"];
            npm.registry = Some(self.engine().output_of(&self.config.sandbox.image, &ask)?);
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

    /// Brings those that are there up to date. Where pnpm could not be fetched, nor could Yarn.
    fn renew_tools(&self) {
        let is_there = |tool: &&Tool| tools::installed_version(tool, &self.tools()).is_some();
        [PNPM, PLAYWRIGHT].iter().filter(is_there).for_each(|tool| self.provide(tool));
        YARNS.iter().filter(|_| is_there(&&PNPM)).for_each(|tool| self.provide(tool));
    }

    /// Only some projects need it, so a failure stops nothing.
    fn provide(&self, tool: &Tool) {
        if let Err(cause) = tools::provide(tool, &self.tools(), &self.config, self.out) {
            let advice = "what uses it may not work until `redstone setup` gets it";
            self.out.warn(format!("cannot fetch {}: {cause}; {advice}", tool.name));
        }
    }
}
