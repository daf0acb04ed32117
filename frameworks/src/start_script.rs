//! Recognises a `start` script that only runs Node. A package manager in between would take longer
//! to load than most servers do, each time that a published app wakes.

/// What npm runs in a package that has this file and no `start` script.
pub const DEFAULT_START: &str = "node server.js";

/// The words of `script`, if a shell would do nothing to them and the first is `node`.
pub fn plain_node_command(script: &str) -> Option<Vec<&str>> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" -_./=@:".contains(&byte);
    let words = Vec::from_iter(script.split_whitespace());
    (script.bytes().all(is_plain) && matches!(words[..], ["node", _, ..])).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_script_that_needs_no_shell_is_plain() {
        let words = plain_node_command("node --import tsx  server/index.ts");
        assert_eq!(words.unwrap(), ["node", "--import", "tsx", "server/index.ts"]);
        for script in
            ["node", "nodemon a", "A=1 node a", "node a && b", "node $A", "node 'a'", "node a\nb"]
        {
            assert_eq!(plain_node_command(script), None, "{script}");
        }
    }
}
