//! No module of a crate imports from a module that imports from it, directly or through others.
//!
//! A module is a file. A name counts for the file that defines it, whoever re-exports it, so `mod x;`
//! and `pub use` lines import nothing, and nothing is imported from a file of `impl` blocks. Code
//! under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use redstone_tests::{Run, host};

/// A path such as `crate::a::B`, or a module's own path from the crate's root.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    /// Every word of its code, which takes in the names that its macros define.
    words: BTreeSet<String>,
    /// What each `use` brings into scope, and from where.
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The paths in its code and in its private `use` lines.
    needs: Vec<Segments>,
}

struct Crate(BTreeMap<Segments, Module>);

/// Words, `::` and single marks, without comments and literals.
fn tokens(mut source: &str) -> VecDeque<String> {
    let mut tokens = VecDeque::new();
    while let Some(first) = source.chars().next() {
        let word = source.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(source.len());
        let mark = if source.starts_with("::") { 2 } else { first.len_utf8() };
        let (skipped, length) = (comment_or_literal(source), word.max(mark));
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push_back(source[..length].to_owned());
        }
        source = &source[skipped.unwrap_or(length)..];
    }
    tokens
}

/// The length of the comment, string or character that `source` begins with.
fn comment_or_literal(source: &str) -> Option<usize> {
    let through = |from: usize, end: &str| source[from..].find(end).map(|at| from + at + end.len());
    if let Some(raw) = source.strip_prefix('r').or(source.strip_prefix("br")) {
        let hashes = &raw[..raw.find(|c| c != '#')?];
        let inside = raw[hashes.len()..].strip_prefix('"')?;
        return through(source.len() - inside.len(), &format!("\"{hashes}"));
    }
    let mut chars = source.char_indices();
    match (chars.next()?.1, chars.clone().next()?.1) {
        ('/', '/') => through(2, "\n"),
        ('/', '*') => through(2, "*/"),
        ('\'', '\\') => through(3, "'"),
        // Otherwise it is a lifetime.
        ('\'', _) => chars.nth(1).filter(|(_, c)| *c == '\'').map(|(at, _)| at + 1),
        ('"', _) => loop {
            match chars.next()? {
                (at, '"') => return Some(at + 1),
                (_, '\\') => _ = chars.next(),
                _ => {}
            }
        },
        _ => None,
    }
}

/// Takes `expected` from the front, if it is there.
fn take(tokens: &mut VecDeque<String>, expected: &str) -> bool {
    let words = expected.split(' ');
    let is_there =
        words.clone().enumerate().all(|(at, word)| tokens.get(at).is_some_and(|t| t == word));
    if is_there {
        tokens.drain(..words.count());
    }
    is_there
}

fn skip_item(tokens: &mut VecDeque<String>) {
    let mut depth = 0;
    while let Some(token) = tokens.pop_front() {
        match token.as_str() {
            "{" | "[" | "(" => depth += 1,
            "}" | "]" | ")" => depth -= 1,
            _ => {}
        }
        if depth <= 0 && matches!(token.as_str(), "}" | ";") {
            return;
        }
    }
}

/// Each name that the tree after `use` brings in, with its path. A glob's name is `*`.
fn use_tree(tokens: &mut VecDeque<String>, mut path: Segments) -> Vec<(String, Segments)> {
    take(tokens, "::");
    if take(tokens, "{") {
        let mut leaves = Vec::new();
        while !take(tokens, "}") {
            leaves.extend(use_tree(tokens, path.clone()));
            take(tokens, ",");
        }
        return leaves;
    }
    let word = tokens.pop_front().unwrap();
    if word != "self" || path.is_empty() {
        path.push(word);
    }
    if tokens.front().is_some_and(|next| next == "::") {
        return use_tree(tokens, path);
    }
    let name = if take(tokens, "as") { tokens.pop_front() } else { path.last().cloned() };
    vec![(name.unwrap(), path)]
}

impl Module {
    /// The module, and the names of its children.
    fn parse(file: &str, source: &str) -> (Self, Vec<String>) {
        let (mut module, mut children) =
            (Self { file: file.into(), ..Self::default() }, Vec::new());
        let mut tokens = tokens(source);
        while !tokens.is_empty() {
            let is_public =
                ["pub ( crate )", "pub ( super )", "pub"].iter().any(|p| take(&mut tokens, p));
            if take(&mut tokens, "# [ cfg ( test ) ]") {
                skip_item(&mut tokens);
            } else if take(&mut tokens, "mod") {
                children.extend(tokens.pop_front().filter(|_| take(&mut tokens, ";")));
            } else if !take(&mut tokens, "use <") && take(&mut tokens, "use") {
                for (name, path) in use_tree(&mut tokens, Vec::new()) {
                    module.needs.extend((!is_public).then(|| path.clone()));
                    match name.as_str() {
                        "*" => module.globs.push(path),
                        _ => drop(module.imported.insert(name, path)),
                    }
                }
            } else {
                let mut path = Vec::from_iter(tokens.pop_front());
                while take(&mut tokens, "::") {
                    path.extend(tokens.pop_front());
                }
                module.words.extend(path.first().cloned());
                module.needs.extend((path.len() > 1).then_some(path));
            }
        }
        (module, children)
    }
}

/// Where a path leads.
enum Target {
    Module(Segments),
    ItemOf(Segments),
}

impl Crate {
    fn read(src: &Path) -> Self {
        let (mut modules, mut pending) = (BTreeMap::new(), vec![Segments::new()]);
        while let Some(path) = pending.pop() {
            let stem = if path.is_empty() { "lib".into() } else { path.join("/") };
            let files = [format!("{stem}.rs"), format!("{stem}/mod.rs")];
            let file = files.iter().find(|file| src.join(file).exists());
            let file = file.unwrap_or_else(|| panic!("{} has no module {stem}", src.display()));
            let (module, children) =
                Module::parse(file, &fs::read_to_string(src.join(file)).unwrap());
            pending.extend(children.into_iter().map(|child| [path.clone(), vec![child]].concat()));
            modules.insert(path, module);
        }
        Self(modules)
    }

    /// `None` if it leads out of the crate.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<Target> {
        let mut here = from.clone();
        for (at, name) in path.iter().enumerate() {
            let (module, child) = (&self.0[&here], [here.clone(), vec![name.clone()]].concat());
            // A function may have its module's name, as in `pub use blocking::blocking`.
            let import = module.imported.get(name).filter(|import| at > 0 || import[0] != *name);
            let is_child = self.0.contains_key(&child) && (import.is_none() || at + 1 < path.len());
            let target = match (name.as_str(), import) {
                ("crate", _) => Target::Module(Vec::new()),
                ("self", _) => Target::Module(here),
                ("super", _) => Target::Module(here.split_last()?.1.to_vec()),
                _ if is_child => Target::Module(child),
                (_, Some(import)) => self.resolve(&here, import)?,
                _ if at == 0 => return None,
                _ => Target::ItemOf(self.through_globs(&here, name).unwrap_or(here)),
            };
            match target {
                Target::Module(module) => here = module,
                item => return Some(item),
            }
        }
        Some(Target::Module(here))
    }

    fn through_globs(&self, module: &Segments, name: &String) -> Option<Segments> {
        let globs = self.0[module].globs.iter().filter(|_| !self.0[module].words.contains(name));
        let sources =
            globs.filter_map(|glob| match self.resolve(module, &glob[..glob.len() - 1])? {
                Target::Module(source) => Some(source),
                Target::ItemOf(_) => None,
            });
        { sources }.find(|source| {
            self.0[source].words.contains(name) && !self.0[source].imported.contains_key(name)
        })
    }

    /// For each file, the files that it imports from.
    fn imports(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let of = |(from, module): (&Segments, &Module)| {
            let targets =
                module.needs.iter().filter_map(|path| match self.resolve(from, path)? {
                    Target::ItemOf(other) if other != *from => Some(self.0[&other].file.as_str()),
                    _ => None,
                });
            targets.collect()
        };
        self.0.iter().map(|entry| (entry.1.file.as_str(), of(entry))).collect()
    }

    /// The shortest circle through each file, as `a.rs > b.rs > a.rs`.
    fn circles(&self) -> BTreeSet<String> {
        let imports = self.imports();
        let shortest = |start: &str| {
            let (mut seen, mut ways) =
                (BTreeSet::new(), VecDeque::from([vec![*imports.get_key_value(start)?.0]]));
            while let Some(mut way) = ways.pop_front() {
                let next = &imports[way.last()?];
                if next.contains(start) {
                    let first = (0..way.len()).min_by_key(|at| way[*at])?;
                    way.rotate_left(first);
                    return Some(format!("{} > {}", way.join(" > "), way[0]));
                }
                let unseen = next.iter().filter(|file| seen.insert(**file));
                ways.extend(unseen.map(|file| [way.as_slice(), &[*file]].concat()));
            }
            None
        };
        imports.keys().filter_map(|file| shortest(file)).collect()
    }
}

#[test]
fn no_crate_has_an_import_circle() {
    let root = host::repository();
    let mut git = host::command("git");
    git.args(["ls-files", "--cached", "--others", "--exclude-standard", "*/src/lib.rs"]);
    let libraries = Run::of(git.current_dir(&root)).succeeded().stdout;
    assert!(libraries.contains("common/src/lib.rs"), "{libraries}");
    let mut report = String::new();
    for src in libraries.lines().filter_map(|library| library.strip_suffix("/lib.rs")) {
        for circle in Crate::read(&root.join(src)).circles() {
            report += &format!("{src}: {circle}\n");
        }
    }
    assert!(report.is_empty(), "these files import from each other:\n{report}");
}

#[test]
fn a_planted_circle_is_found_through_re_exports_and_what_only_looks_like_one_is_not() {
    let circles = |leaf: &str| {
        let src = host::scratch();
        let files = [
            ("lib.rs", "mod a; mod b; pub use a::A; pub fn main() { b::run() }"),
            ("a.rs", "use crate::b::{self, Leaf as L}; pub struct A(L);"),
            ("b/mod.rs", "mod leaf; mod more; pub use leaf::*; pub struct B; pub fn run() {}"),
            ("b/more.rs", "use super::B; impl B { fn a(_: crate::A) {} }"),
            ("b/leaf.rs", &format!("pub struct Leaf; {leaf}")),
        ];
        host::write_files(src.path(), &files);
        Vec::from_iter(Crate::read(src.path()).circles())
    };
    let harmless = r##"
        // crate::A
        const TEXTS: (char, &str, &str) = ('"', "crate::A \" crate::A", r#"" crate::A"#);
        use super::B;
        #[cfg(test)]
        mod tests { use crate::A; }"##;
    assert_eq!(circles(harmless), [""; 0]);
    for planted in ["use crate::{A};", "fn f<'a>(_: &'a super::super::a::A) {}", "use crate::a::*;"]
    {
        assert_eq!(circles(planted), ["a.rs > b/leaf.rs > a.rs"], "{planted}");
    }
}
