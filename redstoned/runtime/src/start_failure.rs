//! Says in one line why an app did not start, from the end of what it or its install printed.
//!
//! That output is the project's own word. A name is taken from it whole or not at all, since half of a
//! secret could not be masked.

use crate::diagnosis;
use crate::outcome::{EARLIER_OUTPUT, Outcome};

const MAX_NAME: usize = 120;
const MAX_LINE: usize = 300;

const NO_POSTGRES: &str = "it cannot reach PostgreSQL; give it a database with `redstone db add`";
const KNOWN: &[(&[&str], &str)] = &[
    (
        &["ECONNREFUSED 127.0.0.1:5432", "ECONNREFUSED ::1:5432", "server at `localhost:5432`"],
        NO_POSTGRES,
    ),
    (
        &[
            "ECONNREFUSED 127.0.0.1:27017",
            "ECONNREFUSED 127.0.0.1:3306",
            "ECONNREFUSED 127.0.0.1:6379",
        ],
        "it expects MongoDB, MySQL or Redis on this machine, and Redstone has only PostgreSQL and SQLite",
    ),
    (&["EADDRINUSE"], "two of its servers want the same port; give each its own"),
    (
        &["Missing script:", "ERR_PNPM_NO_SCRIPT"],
        "it runs a script that its package.json lacks; choose another with `redstone configure --script`",
    ),
    (
        &["Cannot find module '/"],
        "a file that it loads is missing; if its build makes that file, have the dev script build first",
    ),
];
/// A line with one of these and the name of a variable says that the variable is missing.
const UNSET: [&str; 7] = [
    "must be set",
    "not set",
    "is required",
    "is missing",
    "missing ",
    "not found: ",
    "must be defined",
];

/// Completes "…, since".
pub fn cause(output: &str) -> Option<String> {
    // The line after the mark may have lost its beginning.
    let whole =
        output.strip_prefix(EARLIER_OUTPUT).map(|cut| cut.split_once('\n').unwrap_or_default().1);
    let lines = || whole.unwrap_or(output).lines().map(str::trim);
    let known = || {
        let (_, cause) =
            KNOWN.iter().find(|(signs, _)| signs.iter().any(|it| output.contains(it)))?;
        Some((*cause).to_owned())
    };
    // Node quotes the line of source that threw, before the error itself.
    let errors = || lines().filter(|line| is_an_error(line));
    diagnosis::limit_named(output)
        .map(String::from)
        .or_else(|| lines().find_map(missing_piece))
        .or_else(known)
        .or_else(|| errors().find_map(missing_variable))
        .or_else(|| diagnosis::lack_named(output).map(String::from))
        .or_else(|| {
            let is_whole = |line: &&str| line.len() <= MAX_LINE && !line.contains(char::is_control);
            Some(format!("it stopped at \"{}\"", errors().find(is_whole)?))
        })
}

/// The first line of a failed install's message, with the rest after it.
pub fn of_install(outcome: &Outcome) -> String {
    let lines = || outcome.stderr.lines().chain(outcome.stdout.lines());
    let version =
        |line: &str| name_between(line, "No matching version found for ", " ").map(String::from);
    let unknown = ["E404", "ERR_PNPM_FETCH_404", "YN0035"].iter().any(|it| outcome.mentions(it));
    let cause = lines()
        .find_map(|line| version(&format!("{} ", line.trim_end_matches('.'))))
        .map(|wanted| format!("the registry has no version that fits {wanted}"))
        .or(unknown.then(|| "a package that it asks for is not in the registry".to_owned()))
        .or_else(|| diagnosis::install_fault(outcome).map(String::from));
    let since = cause.map(|cause| format!(", since {cause}")).unwrap_or_default();
    format!("the install failed{since}:\n{}", outcome.summary())
}

fn missing_piece(line: &str) -> Option<String> {
    let openings = ["Cannot find package '", "Cannot find module '"];
    if let Some(name) = openings.iter().find_map(|opening| name_between(line, opening, "'")) {
        return match name.chars().next()? {
            '/' => None,
            '.' => Some(format!("it imports {name}, and there is no such file")),
            _ => Some(format!(
                "it needs the package {name}, which is not installed; add it to package.json"
            )),
        };
    }
    if let Some(host) = ["ENOTFOUND ", "EAI_AGAIN "].iter().find_map(|it| line.split_once(it)) {
        let host = Some(host.1).filter(|host| is_plain(host))?;
        return Some(format!(
            "it may not reach {host}; approve that host with `redstone connect add`"
        ));
    }
    let command = line.strip_suffix(": not found").or(line.strip_suffix(": command not found"));
    let command = command.filter(|it| it.contains("sh: ")).and_then(|it| it.rsplit(' ').next());
    let command =
        command.or_else(|| line.strip_prefix("redstone: ")?.strip_suffix(" is not installed"));
    let command = command.filter(|command| is_plain(command))?;
    Some(format!(
        "its script runs {command}, which is not installed; add its package to package.json"
    ))
}

fn missing_variable(line: &str) -> Option<String> {
    let lower = line.to_ascii_lowercase();
    let is_variable = |word: &&str| {
        word.contains('_')
            && word.len() <= MAX_NAME
            && !word.starts_with("ERR_")
            && word.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_')
    };
    let mut words =
        line.split_whitespace().map(|word| word.trim_matches(|c: char| "\"'`.,:()".contains(c)));
    let name = words.find(is_variable).filter(|_| UNSET.iter().any(|sign| lower.contains(sign)))?;
    Some(match name {
        "DATABASE_URL" => "it needs DATABASE_URL; give it a database with `redstone db add`".into(),
        _ => format!("it needs the variable {name}; set that with `redstone secret set`"),
    })
}

/// Such as `TypeError: …`, `Error [ERR_X]: …` or `error: …`.
fn is_an_error(line: &str) -> bool {
    let Some((start, _)) = line.split_once(": ") else { return false };
    let kind = start.split(" [").next().unwrap_or(start);
    !kind.contains(' ') && kind.to_ascii_lowercase().ends_with("error")
}

fn name_between<'a>(line: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    Some(line.split_once(opening)?.1.split_once(closing)?.0).filter(|name| is_plain(name))
}

fn is_plain(name: &str) -> bool {
    let is_usual = |byte: u8| byte.is_ascii_alphanumeric() || b"@/._-^~:".contains(&byte);
    (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_usual)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_usual_failure_has_its_sentence() {
        for (output, said) in [
            (
                "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'cors' imported from /a.js",
                "it needs the package cors,",
            ),
            ("Error: Cannot find module './db'\nRequire stack:", "it imports ./db,"),
            (
                "Error: Cannot find module '/project/dist/index.js'",
                "a file that it loads is missing",
            ),
            ("> nodemon a.js\n\nsh: 1: nodemon: not found", "its script runs nodemon,"),
            ("Error: getaddrinfo ENOTFOUND rates.test", "it may not reach rates.test;"),
            ("Error: connect ECONNREFUSED 127.0.0.1:5432", "it cannot reach PostgreSQL"),
            (
                "Error: DATABASE_URL must be set. Did you forget?",
                "it needs DATABASE_URL; give it a",
            ),
            (
                "OpenAIError: The `OPENAI_API_KEY` variable is missing",
                "it needs the variable OPENAI_API_KEY;",
            ),
            ("Error: libssl.so.3: cannot open shared object file", "a package needs OpenSSL,"),
            (
                "redstone: the sandbox reached its memory limit (sandbox.memory_mb)",
                diagnosis::MEMORY,
            ),
            ("Error: listen EADDRINUSE: address already in use", "two of its servers"),
            (
                "throw new Error('a: b')\n^\nSyntaxError: Unexpected token",
                "it stopped at \"SyntaxError: Unexpected token\"",
            ),
        ] {
            let cause = cause(output).unwrap_or_default();
            assert!(cause.starts_with(said), "{output}: {cause}");
        }
        assert_eq!(cause("GET /a 404: not found\nbye"), None);
        assert_eq!(cause(&format!("{EARLIER_OUTPUT}Error: the end of a cut line\nbye")), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cause_is_one_short_line(
            output in "(Error: |Cannot find module '|ENOTFOUND |: not found|A_B| not set|'|a{200}|[\n\r\u{1b}é.]){0,8}",
        ) {
            let cause = cause(&output).unwrap_or_default();
            prop_assert!(cause.len() < 400 && !cause.contains(char::is_control));
        }
    }
}
