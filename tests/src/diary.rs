//! Keeps lines in the data folder of a script app, so that a test can tell its states apart.

use crate::Redstone;
pub use crate::script_app::FILES;

pub const READ: &str = r#"fs.existsSync(`${D}/diary`) ? fs.readFileSync(`${D}/diary`, "utf8").trim().split("\n") : []"#;

pub fn append(line: &str) -> String {
    format!(r#"fs.appendFileSync(`${{D}}/diary`, "{line}\n", {{ flush: true }})"#)
}

#[track_caller]
pub fn read(redstone: &Redstone, project: &str) -> Vec<String> {
    serde_json::from_value(redstone.script_app(project).run(READ)).unwrap()
}

#[track_caller]
pub fn write(redstone: &Redstone, project: &str, line: &str) {
    assert!(redstone.script_app(project).run(&append(line)).is_null());
}

/// Makes a file of this many random mebibytes beside the diary.
#[track_caller]
pub fn weigh(redstone: &Redstone, project: &str, mebibytes: u32) {
    let bytes = format!("require('node:crypto').randomBytes({mebibytes} << 20)");
    let script = format!("fs.writeFileSync(`${{D}}/ballast`, {bytes}, {{ flush: true }})");
    assert!(redstone.script_app(project).run(&script).is_null());
}
