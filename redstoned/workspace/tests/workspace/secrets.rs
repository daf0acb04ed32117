//! Secret files: who reaches them, which values they hold, and their placeholders.

use proptest::prelude::*;
use redstone_common::Code;
use redstone_workspace::{Project, Reason};

use crate::support::*;

/// The values in a secret file, and its placeholder.
fn read(name: &str, content: &[u8]) -> (Vec<String>, String) {
    let home = Home::new();
    let project = home.project(&[]);
    project.set_secret_file(&path(name), content.to_vec()).unwrap();
    let placeholder = project.placeholder_secret_files().unwrap().remove(0).1;
    (project.secret_values().unwrap(), String::from_utf8(placeholder).unwrap())
}

fn secret_names(project: &Project) -> Vec<String> {
    project.secret_paths().unwrap().iter().map(|(path, _)| path.to_string()).collect()
}

#[test]
fn ordinary_operations_cannot_reach_a_secret_file() {
    let home = Home::new();
    let project = home.project(&[(".env", "A=hidden"), (".env.example", "A=")]);
    assert_refused(project.read(&path(".env")), Code::SecretFile, ".env is a secret file");
    for edit in [
        write(".env", ""),
        write(".ENV", ""),
        delete(".env"),
        rename(".env", "a"),
        rename(".env.example", "a.key"),
    ] {
        assert_refused(project.apply(vec![edit]), Code::SecretFile, "secret file");
    }
    assert_eq!(project.secret_files().unwrap(), [(path(".env"), b"A=hidden".to_vec())]);
    project.apply(vec![write(".env.example", "B="), rename(".env.example", "a")]).unwrap();
}

#[test]
fn secret_files_stay_out_of_search_changesets_snapshots_and_exports() {
    let home = Home::new();
    let project = home.project(&[("a", "shown")]);
    let (before, changes) = (project.snapshot(Reason::Requested).unwrap(), project.changes());
    project.set_secret_file(&path("api/.env"), "A=hidden".into()).unwrap();
    assert!(changes.has_changed().unwrap());

    assert_eq!(project.search("h", 10, None).unwrap().hits.len(), 1);
    assert_eq!(project.diff(Some(&before.id), None).unwrap().changes, []);
    assert_eq!(project.snapshot(Reason::Requested).unwrap().state, before.state);
    let exported = home.import(&project.export_zip(Vec::new()).unwrap()).unwrap().project;
    assert!(secret_names(&exported).is_empty());

    assert_eq!(secret_names(&project), ["api/.env"]);
    assert_refused(
        project.set_secret_file(&path("a"), vec![]),
        Code::InvalidArgument,
        "not the name",
    );
    project.remove_secret_file(&path("api/.env")).unwrap();
    assert!(secret_names(&project).is_empty());
}

#[test]
fn env_files_are_read_however_they_were_saved() {
    let text = "KEY=value-1\nOTHER=value-2\n";
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 10] = [
        text.into(),
        windows.clone().into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        text.replace('\n', "\r").into(),
        "# note\n\n  export KEY = \"value-1\" # why\nOTHER='value-2';".into(),
        "KEY: value-1 # why\nnot a setting\nset OTHER=`value-2`\t".into(),
        "KEY=value-1  \nOTHER=value-2".into(),
        b"# caf\xe9\nKEY=value-1\nOTHER=value-2".into(),
    ];
    for form in forms {
        let (values, placeholder) = read(".env.local", &form);
        assert_eq!(values, ["value-1", "value-2"], "{}", form.escape_ascii());
        assert_eq!(placeholder, "KEY=placeholder\nOTHER=placeholder\n");
    }
}

#[test]
fn placeholders_keep_the_shape_and_none_of_the_values() {
    let env = "# old: forgotten\nPORT=3000\nNODE_ENV=production\nEMPTY=\nDB=postgres://me:hunter22@db/app\n\
        PEM=\"first-line\\nsecond-line\"\nOPEN=\"unclosed-quote\nHASH=before#after\n\
        RAW=-----BEGIN KEY-----\nbody0123456789\ntail01==\n-----END KEY-----\nLAST=\"x\"\n";
    let rendered = "PORT=1\nNODE_ENV=production\nEMPTY=\nDB=postgres://placeholder.invalid\nPEM=placeholder\n\
        OPEN=placeholder\nHASH=placeholder\nRAW=placeholder\nLAST=placeholder\n";
    let script = "export const KEY = JSON.parse('\"placeholder\"');\n";
    let env_values =
        ["hunter22", "second-line", "unclosed-quote", "before", "before#after", "body0123456789"];
    for (name, content, hidden, placeholder) in [
        (".env", env, &env_values[..], rendered),
        (".npmrc", "save-exact=always\n//registry.example/:_authToken=token-1", &["token-1"], ""),
        (
            "credentials.json",
            r#"{"a":{"key":"value-1"},"pin":[1234]}"#,
            &["value-1"],
            "{\"a\":{\"key\":\"placeholder\"},\"pin\":[1]}\n",
        ),
        ("secrets.yaml", "db:\n  password: value-1\n", &["value-1"], ""),
        ("secrets.ts", "export const KEY: string = 'value-1';", &["value-1"], script),
        (
            "a.pem",
            "-----BEGIN X-----\nAAAABBBBCCCCDDDDEEEE0123\n-----END X-----",
            &["AAAABBBBCCCCDDDDEEEE0123"],
            "",
        ),
    ] {
        let (values, rendition) = read(name, content.as_bytes());
        assert!(hidden.iter().all(|value| values.contains(&value.to_string())), "{values:?}");
        assert!(!values.iter().any(|value| ["3000", "production", "always"].contains(&&**value)));
        assert_eq!(rendition, placeholder);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_value_is_found_and_never_reaches_a_placeholder(
        value in "v4lue[A-Za-z0-9=:/+$!é -]{0,20}z",
        quote in "[\"'`]?",
        junk in "[a-z=#: \n]{0,12}",
    ) {
        let (values, placeholder) = read(".env", format!("{junk}\nKEY={quote}{value}{quote}\n{junk}").as_bytes());
        prop_assert!(values.contains(&value), "{values:?}");
        prop_assert!(!placeholder.contains("v4lue"));
    }
}
