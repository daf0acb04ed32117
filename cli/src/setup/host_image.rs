//! Chooses the host's files that make an image where no container registry answers: Node, npm, a
//! shell, the core utilities, and the libraries that they and native packages load.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use redstone_common::{Code, Error, Result};

use super::programs::{on_path, stdout_of};
use super::rootfs::{Entry, Rootfs};

const PROGRAMS: &str = "sh bash env ldd getconf awk sed grep find xargs tar gzip which cmp diff [ \
    base64 basename cat chmod chown cp cut date dd df dirname du echo expr false head id kill ln ls \
    md5sum mkdir mkfifo mknod mktemp mv nproc od printenv printf pwd readlink realpath rm rmdir seq \
    sha256sum sleep sort stat tail tee test timeout touch tr true truncate uname uniq wc whoami yes";

/// Prebuilt native packages load these whether or not Node does.
const LIBRARIES: &str = "libanl.so.1 libatomic.so.1 libcrypt.so.1 libdl.so.2 libgcc_s.so.1 \
    libm.so.6 libmvec.so.1 libnss_files.so.2 libpthread.so.0 libresolv.so.2 librt.so.1 \
    libstdc++.so.6 libutil.so.1 libz.so.1";

/// Debian's Node keeps parts of itself here, and Debian's npm all of its dependencies.
const DEBIAN_MODULES: &str = "/usr/share/nodejs";

const TEXTS: [(&str, &str); 3] = [
    (
        "/etc/passwd",
        "root:x:0:0::/:/bin/false\nredstone:x:60900:60900::/tmp:/bin/sh\n\
         nobody:x:65534:65534::/:/bin/false\n",
    ),
    ("/etc/group", "root:x:0:\nredstone:x:60900:\nnogroup:x:65534:\n"),
    ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
];

pub struct HostNode {
    pub version: String,
    program: PathBuf,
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

    pub fn rootfs(&self) -> Result<Rootfs> {
        let mut root = Rootfs::default();
        for name in ["bin", "lib", "lib64"] {
            root.add(format!("/usr/{name}"), Entry::Folder(0o755));
            root.add(format!("/{name}"), Entry::Link(format!("usr/{name}").into()));
        }
        for folder in ["/tmp", "/var/tmp"] {
            root.add(folder, Entry::Folder(0o1777));
        }
        for (path, text) in TEXTS {
            root.add(path, Entry::Text(text));
        }
        let mut programs = add_programs(&mut root);
        programs.push(self.program.clone());
        self.add_libraries(&mut root, &programs)?;
        self.add_node(&mut root).map_err(|cause| Error::io("read the host's npm", cause))?;
        Ok(root)
    }

    fn add_node(&self, root: &mut Rootfs) -> std::io::Result<()> {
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

    fn add_libraries(&self, root: &mut Rootfs, programs: &[PathBuf]) -> Result<()> {
        // ldd fails if one of the programs is a script, yet still lists the others' libraries.
        let listed = Command::new("ldd").args(programs).env_remove("LD_PRELOAD").output();
        let listed = listed.map_err(|cause| Error::io("run ldd", cause))?.stdout;
        let listed = String::from_utf8_lossy(&listed);
        let libraries: Vec<_> = listed.lines().filter_map(library).collect();
        let libc = libraries.iter().find(|(name, _)| *name == "libc.so.6");
        let Some(system) = libc.and_then(|(_, path)| path.parent()) else {
            let advice = "let the engine reach a container registry";
            let message = format!("an image can be assembled only on a host with glibc; {advice}");
            return Err(Error::new(Code::InvalidConfig, message));
        };
        let searched = under_usr(system);
        for name in LIBRARIES.split(' ').filter(|name| system.join(name).is_file()) {
            root.add(searched.join(name), Entry::File(system.join(name)));
        }
        // A Node outside /usr, such as conda's, brings libraries that it seeks in ../lib.
        let prefix = self.program.ancestors().nth(2).filter(|prefix| *prefix != Path::new("/usr"));
        for (name, path) in &libraries {
            let file = Entry::File(path.to_path_buf());
            if name.starts_with('/') {
                root.add(under_usr(Path::new(name)), file);
            } else if prefix.is_some_and(|prefix| path.starts_with(prefix)) {
                let own = Path::new("/usr/local/lib").join(name);
                root.add(searched.join(name), Entry::Link(own.clone()));
                root.add(own, file);
            } else {
                root.add(searched.join(name), file);
            }
        }
        Ok(())
    }
}

/// Adds the shell and the utilities, and returns where the host has them.
fn add_programs(root: &mut Rootfs) -> Vec<PathBuf> {
    let mut first_names = HashMap::new();
    let mut sources = Vec::new();
    for name in PROGRAMS.split(' ') {
        let found = ["/usr/bin", "/bin"].into_iter().find_map(|folder| {
            let source = Path::new(folder).join(name);
            Some((fs::metadata(&source).ok()?, source))
        });
        let Some((file, source)) = found else { continue };
        // Some distributions have one large program behind all of these names.
        let first = *first_names.entry((file.dev(), file.ino())).or_insert(name);
        let path = Path::new("/usr/bin").join(name);
        if first == name {
            root.add(path, Entry::File(source.clone()));
            sources.push(source);
        } else {
            root.add(path, Entry::Link(first.into()));
        }
    }
    sources
}

/// The name that a program asks for and the file that answers, from one line of ldd's.
fn library(line: &str) -> Option<(&str, &Path)> {
    let (line, _address) = line.strip_prefix('\t')?.rsplit_once(" (")?;
    let (name, path) = line.split_once(" => ").unwrap_or((line, line));
    path.starts_with('/').then_some((name, Path::new(path)))
}

/// In the image, `/lib` and `/lib64` are links into `/usr`.
fn under_usr(path: &Path) -> PathBuf {
    match path.strip_prefix("/") {
        Ok(rest) if !rest.starts_with("usr") => Path::new("/usr").join(rest),
        _ => path.to_owned(),
    }
}

/// The frameworks whose current releases do not run on this version of Node.
pub fn outgrown_by(version: &str) -> Vec<&'static str> {
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().unwrap_or(0));
    let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    let modern = version >= (22, 12);
    let vite = modern || ((20, 19)..(21, 0)).contains(&version);
    [("Vite", vite), ("SvelteKit", vite), ("Next", version >= (20, 9)), ("Astro", modern)]
        .into_iter()
        .filter_map(|(framework, runs)| (!runs).then_some(framework))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_name_a_file_are_libraries() {
        let loader = "/lib64/ld-linux-x86-64.so.2";
        for (line, expected) in [
            (
                "\tlibz.so.1 => /my (own)/libz.so.1 (0x7f)",
                Some(("libz.so.1", "/my (own)/libz.so.1")),
            ),
            ("\t/lib64/ld-linux-x86-64.so.2 (0x7f)", Some((loader, loader))),
            ("\tlinux-vdso.so.1 (0x7f)", None),
            ("\tlibgone.so => not found", None),
            ("\tnot a dynamic executable", None),
            ("/opt/node (old)/bin/node:", None),
        ] {
            assert_eq!(library(line), expected.map(|(name, path)| (name, Path::new(path))));
        }
    }

    #[test]
    fn an_old_node_names_the_frameworks_that_it_cannot_run() {
        assert_eq!(outgrown_by("18.19.1"), ["Vite", "SvelteKit", "Next", "Astro"]);
        assert_eq!(outgrown_by("20.20.2"), ["Astro"]);
        assert_eq!(outgrown_by("22.11.0"), ["Vite", "SvelteKit", "Astro"]);
        assert!(outgrown_by("24.0.0").is_empty());
    }
}
