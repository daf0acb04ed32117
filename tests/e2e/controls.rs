//! Keeps `docs/security.md` in step with the tests, and the public names in step with the code.

use std::fs;
use std::path::{Path, PathBuf};

use redstone_common::Code;
use redstone_tests::host;

const CONTROLS: [(char, u32); 14] = [
    ('W', 16),
    ('K', 9),
    ('A', 9),
    ('B', 4),
    ('S', 17),
    ('R', 6),
    ('E', 7),
    ('C', 7),
    ('P', 12),
    ('T', 6),
    ('L', 7),
    ('G', 3),
    ('D', 7),
    ('U', 9),
];

/// The repository's files with this extension, by their relative paths.
fn files(extension: &str) -> Vec<(PathBuf, String)> {
    let root = host::repository();
    let (mut folders, mut found) = (vec![root.clone()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, name) = (entry.path(), entry.file_name().into_string().unwrap());
            if name.starts_with('.') || name == "target" || name == "node_modules" {
                continue;
            } else if entry.file_type().unwrap().is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|own| own == extension) {
                let text = fs::read_to_string(&path).unwrap();
                found.push((path.strip_prefix(&root).unwrap().to_owned(), text));
            }
        }
    }
    found
}

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The functions that follow a test attribute, and are not ignored.
fn test_names(source: &str) -> impl Iterator<Item = &str> {
    let marked =
        ["#[test]", "#[tokio::test"].into_iter().flat_map(|mark| source.split(mark).skip(1));
    marked.filter_map(|rest| {
        let (attributes, function) = rest.split_once("fn ")?;
        function.split('(').next().filter(|_| !attributes.contains("#[ignore"))
    })
}

/// What is wrong with a page of controls.
fn faults(page: &str, tests: &[&str]) -> Vec<String> {
    let ids =
        CONTROLS.iter().flat_map(|(letter, last)| (1..=*last).map(move |n| format!("{letter}{n}")));
    let mut faults = Vec::new();
    for id in ids {
        let start = format!("| {id} |");
        let [row] = page.lines().filter(|line| line.starts_with(&start)).collect::<Vec<_>>()[..]
        else {
            faults.push(format!("{id} does not have exactly one row"));
            continue;
        };
        let named = Vec::from_iter(in_backticks(row.rsplit('|').nth(1).unwrap()));
        if named.is_empty() && !row.contains("Not built") {
            faults.push(format!("{id} names no test, and does not say \"Not built\""));
        }
        let missing = named.iter().filter(|name| !tests.contains(name));
        faults.extend(missing.map(|name| format!("{id} names {name}, which is not a test")));
    }
    faults
}

#[test]
fn every_control_has_a_row_and_every_test_in_a_row_exists() {
    let sources = files("rs");
    let tests = Vec::from_iter(sources.iter().flat_map(|(_, source)| test_names(source)));
    let page = fs::read_to_string(host::repository().join("docs/security.md")).unwrap();
    assert_eq!(faults(&page, &tests), [""; 0]);

    let spoilt = page.replace("| W1 |", "| W2 |").replace("| S3 |", "| S3 | | | `files` |\n");
    let expected = [
        "W1 does not have exactly one row",
        "W2 does not have exactly one row",
        "S3 names files, which is not a test",
    ];
    assert_eq!(faults(&spoilt, &tests), expected);
}

/// The Rust under `folder` as two texts, without comments: the product, and its tests.
fn product_and_tests(sources: &[(PathBuf, String)], folder: &str) -> [String; 2] {
    let [mut product, mut tests] = [String::new(), String::new()];
    for (path, source) in sources.iter().filter(|(path, _)| path.starts_with(folder)) {
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        let code = Vec::from_iter(code).join("\n");
        let (shipped, tested) = match path.to_string_lossy().contains("tests") {
            true => ("", code.as_str()),
            false => code.split_once("#[cfg(test)]\nmod tests {").unwrap_or((&code, "")),
        };
        product += shipped;
        tests += if path == Path::new(file!()) { "" } else { tested };
    }
    [product, tests]
}

fn camel_case(name: &str) -> String {
    name.split('_').map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase()).collect()
}

/// The public API's events, which are the fields of each `oneof event`, and its states, which
/// stand in the comments on `state` and `status` fields.
fn events_and_states(schema: &str) -> Vec<&str> {
    let blocks = schema.split("oneof event {").skip(1).map(|rest| rest.split('}').next().unwrap());
    let fields =
        blocks.flat_map(str::lines).filter(|line| line.ends_with(';') && !line.contains("//"));
    let events = fields.filter_map(|field| field.split_whitespace().nth(1));
    let declarations = schema.split_inclusive(";\n");
    let states = declarations
        .filter(|text| text.contains("string state =") || text.contains("string status ="))
        .flat_map(|text| in_backticks(text.rsplit('{').next().unwrap()));
    events.chain(states).collect()
}

#[test]
fn every_public_code_event_and_state_is_named_by_the_product_and_by_a_test() {
    let sources = files("rs");
    let ([product, tests], [gateway, gateway_tests]) =
        (product_and_tests(&sources, ""), product_and_tests(&sources, "redstoned/ai"));
    let mut absent = Vec::new();
    for code in Code::ALL.iter().map(|code| code.as_str()) {
        // The gateway has an enum of its own, whose variants it also uses bare.
        let (made, tested) = match code.strip_prefix("AI_").map(camel_case) {
            Some(variant) => {
                (gateway.matches(&variant).count() > 1, gateway_tests.contains(&variant))
            }
            None => {
                let variant = format!("Code::{}", camel_case(code));
                (product.contains(&variant), tests.contains(&variant))
            }
        };
        absent.extend((!made).then(|| format!("nothing makes {code}")));
        let tested = tested || tests.contains(&format!("\"{code}\""));
        absent.extend((!tested).then(|| format!("no test names {code}")));
    }

    let schemas = files("proto");
    let public = schemas.iter().filter(|(path, _)| path.starts_with("proto/redstone/v1"));
    let names = Vec::from_iter(public.flat_map(|(_, schema)| events_and_states(schema)));
    assert!(names.contains(&"repair_started") && names.contains(&"frozen"), "{names:?}");
    for name in names {
        let spellings = [format!("\"{name}\""), format!("::{}", camel_case(name))];
        let is_in = |text: &str| spellings.iter().any(|spelling| text.contains(spelling));
        absent.extend((!is_in(&product)).then(|| format!("nothing makes {name}")));
        absent.extend((!is_in(&tests)).then(|| format!("no test names {name}")));
    }
    assert_eq!(absent, [""; 0]);
}
