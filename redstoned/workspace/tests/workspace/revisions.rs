//! Listing only what has changed.

use std::fs;

use proptest::prelude::*;
use redstone_workspace::{Limits, Tree};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_changes_since_any_revision_lead_to_the_present(
        steps in prop::collection::vec((0..5u8, "[abc]", "[12]"), 1..10),
    ) {
        let home = Home::new();
        let project = home.project(&[("kept", ""), ("a", "")]);
        let mut lists = vec![project.list("").unwrap()];
        for (kind, name, text) in steps {
            // A step that is refused must leave no trace either.
            let _ = match kind {
                0 => put(&project, &name, &text).ok(),
                1 => project.apply(vec![delete(&name)]).ok(),
                2 => project.apply(vec![rename(&name, &text)]).ok(),
                3 => project.set_secret(&path(&name), text == "1").ok().map(drop),
                _ => fs::write(home.on_disk(&project, &name), text).ok(),
            };
            lists.push(project.list("").unwrap());
        }
        for then in lists {
            let (now, mut tree) = (project.list(&then.revision).unwrap(), Tree::clone(&then.tree));
            for path in now.changed.unwrap() {
                prop_assert_ne!(path.as_str(), "kept");
                tree.remove(&path);
                tree.extend(now.tree.get(&path).map(|entry| (path, *entry)));
            }
            prop_assert_eq!(&tree, &*now.tree);
        }
    }
}

#[test]
fn a_revision_that_is_too_old_or_from_elsewhere_tells_nothing() {
    let home = Home::new();
    let project = home.project(&[("a", "")]);
    let revision = project.list("").unwrap().revision;
    for unknown in ["", "0-0", &format!("{revision}9")] {
        assert_eq!(project.list(unknown).unwrap().changed, None);
    }
    assert_eq!(home.restart(&project, Limits::default()).list(&revision).unwrap().changed, None);
    project.apply((0..1000).map(|n| write(&n.to_string(), "")).collect()).unwrap();
    assert_eq!(project.list(&revision).unwrap().changed.unwrap().len(), 1000);
    put(&project, "one more", "").unwrap();
    assert_eq!(project.list(&revision).unwrap().changed, None);
}
