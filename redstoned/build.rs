//! Rebuilds the daemon when a starter that it embeds changes.

fn main() {
    println!("cargo::rerun-if-changed=starters");
}
