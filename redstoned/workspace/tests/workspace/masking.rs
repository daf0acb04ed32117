//! Credentials in ordinary files, on their way to a model and back.

use proptest::prelude::*;
use redstone_common::Code;
use redstone_workspace::Masker;

use crate::support::*;

/// Joined to its prefix at run time, so that no scanner takes this file for a leak.
const RANDOM: &str = "Zx81Qm4Lp0Vb7Tn2Kd5Wc9Hs3Jf6Rg1Ya8U";

fn masker() -> Masker {
    Masker::new("scope", vec!["known-value".to_owned()])
}

#[test]
fn credentials_are_masked_and_ordinary_code_is_not() {
    for template in [
        "new OpenAI('sk-proj-@')",
        "x = 'sk-ant-api03-@'",
        "stripe(`sk_live_@`)",
        "git clone with ghp_@",
        "maps?key=AIza@&v=3",
        "jwt(eyJhbGciOiJIUzI1.eyJzdWIiOiIx.@)",
        "postgres://app:@\u{40}db/app",
        "headers: { Authorization: 'Bearer @' }",
        "const apiKey: string = \"@\";",
        "\"client_secret\": \"@\",",
        "DB_PASSWORD: @\r\nnext: 1",
        "-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----\n",
    ] {
        let text = template.replacen('@', RANDOM, 1);
        let masked = masker().mask(&text);
        assert!(masked.count == 1 && !masked.text.contains(&RANDOM[..8]), "{}", masked.text);
        assert_eq!(masked.text.lines().count(), text.lines().count());
        assert_eq!(masker().unmask(&masked.text, &text).unwrap(), text);
    }
    for text in [
        "const apiKey = import.meta.env.VITE_API_KEY_2;",
        "password: 'Enter your password', token: \"access_token\"",
        "const secret = `${prefix}-2024`; resetPassword: '/v1/reset'",
        "className=\"task-item-with-a-very-long-name sk-folding-cube-container\"",
        "\"js-tokens\": \"^4.0.0\", \"jsonwebtoken\": \"^10.12.100\"",
        "token = useSessionTokenV2Hook\n",
        "postgres://user:password@localhost:5432/app",
    ] {
        assert_eq!(masker().mask(text).text, text);
    }
}

#[test]
fn an_edit_to_a_masked_file_keeps_the_real_value() {
    let original = format!("const token = '{RANDOM}';\nlog('known-value');\n");
    let shown = masker().mask(&original).text;
    assert_eq!(masker().mask(&format!("\n{original}")).text, format!("\n{shown}"));
    assert_ne!(Masker::new("other", vec![]).mask(&original).text[..38], shown[..38]);
    let edited = shown.replace("const", "export const");
    assert_eq!(masker().unmask(&edited, &original).unwrap(), format!("export {original}"));
}

#[test]
fn a_model_cannot_move_a_credential_into_view() {
    let original = format!("const token = '{RANDOM}';");
    let shown = masker().mask(&original).text;
    assert_refused(masker().unmask(&shown, "another file"), Code::InvalidArgument, "this file");
    let renamed = shown.replace("token", "title");
    assert_refused(masker().unmask(&renamed, &original), Code::InvalidArgument, "exposed");
    masker().unmask(&shown.replace("token", "apiToken"), &original).unwrap();
}

#[test]
fn a_masked_search_cannot_spell_out_a_credential() {
    let home = Home::new();
    let source = format!("const token = '{RANDOM}'; use('from-env-file')");
    let project = home.project(&[("a.js", &source), (".env", "A=from-env-file")]);
    let masker = project.masker().unwrap();
    for guess in [&RANDOM[..4], "from-env"] {
        assert_eq!(project.search(guess, 5, None).unwrap().hits.len(), 1);
        assert_eq!(project.search(guess, 5, Some(&masker)).unwrap().hits, []);
    }
    let hit = project.search("token", 5, Some(&masker)).unwrap().hits.remove(0);
    assert_eq!(hit.excerpt, masker.mask(&source).text);
}

#[test]
fn the_key_of_a_mask_is_a_projects_own_secret_and_outlasts_a_restart() {
    let home = Home::new();
    let project = home.project(&[(".env", "A=known-value")]);
    let token = |masker: Masker| masker.mask("known-value").text;
    let ours = token(project.masker().unwrap());
    assert_eq!(token(home.restart(&project, Default::default()).masker().unwrap()), ours);
    assert_ne!(token(Masker::new(project.id().as_str(), vec!["known-value".into()])), ours);
    let fork = home.workspaces.fork(project.id(), &redstone_common::ids::ProjectId::random());
    assert_ne!(token(fork.unwrap().masker().unwrap()), ours);
}

#[test]
fn no_part_of_a_credential_passes_wherever_a_text_is_cut() {
    let spaced = format!("{} {}", &RANDOM[..18], &RANDOM[18..]);
    let masker = Masker::new("key", vec![spaced.clone()]);
    let key = format!("-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\n-----END PRIVATE KEY-----");
    for credential in [spaced, format!("sk-proj-{RANDOM}"), format!("token = '{RANDOM}'"), key] {
        for filler in ["wörd ", "line\n"].map(|word| word.repeat(70)) {
            let text = format!("start {filler}{credential} {filler}end");
            for (cut, _) in text.char_indices().filter(|(at, _)| *at >= filler.len()) {
                let (head, tail) = masker.mask_cut(&text[..cut], &text[cut..]);
                let shown = format!("{head} {tail}");
                let mut parts = (3..=RANDOM.len()).map(|end| &RANDOM[end - 3..end]);
                assert!(!parts.any(|part| shown.contains(part)), "{shown}");
                assert!(head.starts_with("start") && shown.len() > text.len().saturating_sub(700));
            }
        }
    }
}

#[test]
fn what_goes_at_a_cut_tells_nothing_about_a_guess() {
    let around = |guess| masker().mask_cut(&format!("a\nb {guess}"), &format!("{guess} c\nd"));
    for guess in ["known-", "-value", "wrong!"] {
        assert_eq!(around(guess), ("a\n".to_owned(), "d".to_owned()));
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn unmasking_undoes_masking(
        text in r"(token|=|'|\n| |é|known-value|sk-[a-z0-9]{20}|[A-Z0-9]{9}|\[\[masked:0{12}\]\]){0,16}",
    ) {
        let masked = masker().mask(&text).text;
        prop_assert!(!masked.contains("known-value"));
        prop_assert_eq!(masker().unmask(&masked, &text)?, text);
    }
}
