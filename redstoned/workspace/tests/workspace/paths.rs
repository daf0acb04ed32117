//! The path rules.

use std::path::{Component, Path};

use proptest::prelude::*;
use redstone_common::Code;
use redstone_workspace::ProjectPath;

use crate::support::{assert_refused, path, seeded};

fn check(cases: &[(&str, &str, &str)]) {
    for (refused, rule, twin) in cases {
        assert_refused(refused.parse::<ProjectPath>(), Code::InvalidPath, rule);
        assert_eq!(path(twin).as_str(), *twin);
    }
}

#[test]
fn paths_that_could_leave_the_project_are_refused() {
    check(&[
        ("../a", "`..`", "..a"),
        ("src/../a", "`..`", "src/[...a]/b"),
        ("/etc/passwd", "relative", "etc/passwd"),
        ("//server/share", "relative", "server/share"),
        (r"\\server\share", "relative", "share"),
        (r"a\..\b", "`\\`", "a/b"),
        ("C:/a", "`:`", "C/a"),
        (".//a", "relative", ".a"),
    ]);
    assert_eq!(path("./src/a"), path("src/a"));
}

#[test]
fn names_that_another_system_would_misread_are_refused() {
    check(&[
        ("", "empty", "a"),
        ("a//b", "empty", "a/b"),
        ("a/", "empty", "a"),
        ("a\0b", "control", "ab"),
        ("a\nb", "control", "a b"),
        ("a\u{9b}b", "control", "aéb"),
        ("%2e%2E/a", "%2e", "%20/a"),
        ("a%2Fb", "%2f", "100%"),
        ("a%5cb", "%5c", "%é"),
        ("a%00", "%00", "a%0"),
        ("a.txt:stream", "`:`", "a.txt"),
        ("src/CON", "device", "src/config"),
        ("nul.tar.gz", "device", "null.tar.gz"),
        ("Com1 .js", "device", "com10.js"),
        ("lpt²/a", "device", "lpt/a"),
        ("a./b", "dot", "a.b"),
        ("a/./b", "dot", "a/.b"),
        ("a ", "space", " a"),
        ("ENV~1", "short name", "env~"),
        ("a/envloc~2.loc", "short name", "a/photo~2.jpg"),
        ("CREDEN~1.JSO", "short name", "credit~1.js"),
        ("ID_RSA~1", "short name", "ID~1"),
        (&"a".repeat(256), "255", &"a".repeat(255)),
        (&("a/".repeat(512) + "a"), "1024", &("a/".repeat(511) + "a")),
    ]);
}

#[test]
fn a_refusal_repeats_no_host_path_and_no_control_character() {
    let message = |text: &str| text.parse::<ProjectPath>().unwrap_err().message;
    assert!(!message("/home/me/app").contains("home"));
    assert!(!message("a\x1b[2Jb").contains('\x1b'));
    assert!(message(&"é".repeat(100_000)).len() < 600);
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn an_accepted_path_has_only_plain_names(text in r"([./\\: %2eaé\x00]|\.\.|\./){0,8}") {
        if let Ok(path) = text.parse::<ProjectPath>() {
            let parts: Vec<_> = Path::new(path.as_str()).components().collect();
            prop_assert!(parts.iter().all(|part| matches!(part, Component::Normal(_))));
            prop_assert_eq!(parts.len(), path.as_str().split('/').count());
            prop_assert!(!path.as_str().contains(['\\', ':', '\0']));
            prop_assert_eq!(path.as_str().parse(), Ok(path));
        }
    }

    #[test]
    fn one_bad_name_spoils_a_good_path(
        mut names in prop::collection::vec(r"x[a-z\[\]()$+@ éж日.-]{0,6}[a-z]", 1..5),
        at in any::<prop::sample::Index>(),
        bad in r"\.\.|a[\x00-\x1f\x7f:\\]|a%(2e|2F|5c|00)|(?i-u:aux|prn|com[1-9])(\.js)?|a[. ]",
    ) {
        prop_assert_eq!(path(&names.join("/")).to_string(), names.join("/"));
        names.insert(at.index(names.len() + 1), bad);
        prop_assert!(names.join("/").parse::<ProjectPath>().is_err());
    }
}
