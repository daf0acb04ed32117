//! Chooses the host's files for the `node` image: Node, npm, and what native packages load.

use std::path::{Path, PathBuf};
use std::process::Command;

use redstone_common::{Code, Error, Result};

use super::host_files::{HostFiles, Libraries, library_folders};
use super::programs::{on_path, stdout_of};
use super::rootfs::{Entry, Rootfs};
use crate::output::Output;

/// Prebuilt native packages load these whether or not Node does.
pub const LIBRARIES: &str = "libanl.so.1 libatomic.so.1 libcrypt.so.1 libdl.so.2 libgcc_s.so.1 \
    libm.so.6 libmvec.so.1 libnss_dns.so.2 libnss_files.so.2 libpthread.so.0 libresolv.so.2 \
    librt.so.1 libstdc++.so.6 libutil.so.1 libz.so.1 libzstd.so.1 libcrypto.so.3 libssl.so.3";
const OPENSSL: &str = "libssl.so.3";
/// That of the default image.
const TESTED_MAJOR: u32 = 24;

/// Debian's Node keeps parts of itself here, and Debian's npm all of its dependencies.
const DEBIAN_MODULES: &str = "/usr/share/nodejs";

pub fn files(out: &Output) -> Result<HostFiles> {
    let node = HostNode::find()?;
    let version = &node.version;
    let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
    if major.is_some_and(|major| major < TESTED_MAJOR) {
        out.warn(format!(
            "Node {version} may be too old for an app's packages, and a failure then names them; put \
             Node {TESTED_MAJOR} first on PATH and run `redstone image update`"
        ));
    }
    let libraries = Libraries { also: LIBRARIES, prefix: node.prefix(), ..Libraries::default() };
    let programs = vec![node.program.clone()];
    let mut files = HostFiles::new(format!("this host's Node {version}"), programs, &libraries)?;
    // Prisma looks in this folder, to choose among its engines.
    let mut systems = library_folders(Path::new("/")).into_iter().map(|it| it.join(OPENSSL));
    if let Some(library) = systems.find(|library| library.is_file()) {
        files.root.add(Path::new("/usr/lib").join(OPENSSL), Entry::Link(library));
    }
    node.add_node(&mut files.root).map_err(|cause| Error::io("read the host's npm", cause))?;
    Ok(files)
}

pub struct HostNode {
    version: String,
    pub program: PathBuf,
    /// The folder of npm's package.
    npm: PathBuf,
}

impl HostNode {
    pub fn find() -> Result<Self> {
        let missing = |name: &str| {
            let advice = "install Node 24 with npm, or let the engine reach a container registry";
            Error::new(Code::InvalidConfig, format!("no working {name} is on PATH; {advice}"))
        };
        // What is on PATH may be a version manager's wrapper, so Node is asked where it is.
        let script = "process.versions.node + ' ' + process.execPath";
        let said = stdout_of(Command::new("node").args(["-p", script]));
        let said = said.map_err(|_| missing("node"))?;
        let (version, program) = said.trim_end().split_once(' ').ok_or_else(|| missing("node"))?;
        let program = PathBuf::from(program);
        let npm = [on_path("npm"), Some(program.with_file_name("npm"))]
            .into_iter()
            .filter_map(|link| Some(link?.canonicalize().ok()?.parent()?.parent()?.to_owned()))
            .find(|folder| folder.join("bin/npm-cli.js").is_file())
            .ok_or_else(|| missing("npm"))?;
        Ok(Self { version: version.into(), program, npm })
    }

    /// A Node outside /usr, such as conda's, brings libraries that it seeks in ../lib.
    pub fn prefix(&self) -> Option<&Path> {
        self.program.ancestors().nth(2).filter(|prefix| *prefix != Path::new("/usr"))
    }

    pub fn add_node(&self, root: &mut Rootfs) -> std::io::Result<()> {
        let mut npm = Path::new("/usr/local/lib/node_modules/npm");
        if self.program.starts_with("/usr/bin") {
            // A distribution's Node finds its modules relative to itself.
            root.add(&self.program, Entry::File(self.program.clone()));
            root.add("/usr/local/bin/node", Entry::Link(self.program.clone()));
        } else {
            root.add("/usr/local/bin/node", Entry::File(self.program.clone()));
        }
        let debians_npm = self.npm.starts_with(DEBIAN_MODULES);
        if debians_npm || self.program.starts_with("/usr/bin") && Path::new(DEBIAN_MODULES).is_dir()
        {
            root.add_tree(Path::new(DEBIAN_MODULES), Path::new(DEBIAN_MODULES))?;
            root.add("/usr/share/node_modules", Entry::Link("nodejs".into()));
        }
        if debians_npm {
            npm = &self.npm;
        } else {
            root.add_tree(npm, &self.npm)?;
        }
        for name in ["npm", "npx"] {
            let script = npm.join(format!("bin/{name}-cli.js"));
            root.add(format!("/usr/local/bin/{name}"), Entry::Link(script));
        }
        Ok(())
    }
}
