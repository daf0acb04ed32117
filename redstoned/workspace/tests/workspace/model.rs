//! Random sequences of operations, against a map that plays the project.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use redstone_workspace::{Edit, Limits, Reason};

use crate::support::*;

type Files = BTreeMap<String, String>;

#[derive(Clone, Debug)]
enum Step {
    Apply(Vec<Edit>),
    Snapshot,
    Restore(Index),
    Restart,
}

/// So few names that files and folders often collide.
fn step() -> impl Strategy<Value = Step> {
    let name = || "[ab](/[ab]){0,2}|[cd]";
    let edit = prop_oneof![
        5 => (name(), "[xy]{0,2}").prop_map(|(name, text)| write(&name, &text)),
        1 => name().prop_map(|name| delete(&name)),
        1 => (name(), name()).prop_map(|(from, to)| rename(&from, &to)),
    ];
    prop_oneof![
        8 => prop::collection::vec(edit, 1..4).prop_map(Step::Apply),
        2 => Just(Step::Snapshot),
        2 => any::<Index>().prop_map(Step::Restore),
        1 => Just(Step::Restart),
    ]
}

fn after(mut files: Files, edits: &[Edit], limits: &Limits) -> Option<Files> {
    for edit in edits {
        match edit {
            Edit::Write { path, content, .. } => {
                files.insert(path.to_string(), String::from_utf8(content.clone()).unwrap());
            }
            Edit::Delete { path, .. } => drop(files.remove(path.as_str())?),
            Edit::Rename { to, .. } if files.contains_key(to.as_str()) => return None,
            Edit::Rename { from, to } => {
                let text = files.remove(from.as_str())?;
                files.insert(to.to_string(), text);
            }
        }
    }
    let is_folder =
        |name: &String| files.keys().any(|other| other.starts_with(&format!("{name}/")));
    (!files.keys().any(is_folder) && files.len() <= limits.files).then_some(files)
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_project_behaves_like_a_map_with_a_list_of_copies(steps in prop::collection::vec(step(), 1..50)) {
        let limits = Limits { files: 5, snapshots: 4, ..Limits::default() };
        let home = Home::with(limits);
        let mut project = home.project(&[]);
        let (mut files, mut copies) = (Files::new(), BTreeMap::new());
        for step in steps {
            match step {
                Step::Apply(edits) => {
                    let expected = after(files.clone(), &edits, &limits);
                    prop_assert_eq!(project.apply(edits).is_ok(), expected.is_some());
                    files = expected.unwrap_or(files);
                }
                Step::Snapshot => {
                    copies.insert(project.snapshot(Reason::Requested)?.id, files.clone());
                }
                Step::Restore(index) if !copies.is_empty() => {
                    let id = index.get(&project.history()?).id.clone();
                    copies.insert(project.restore(&id)?.saved.id, files);
                    files = copies[&id].clone();
                }
                Step::Restore(_) | Step::Restart => project = home.restart(&project, limits),
            }
            prop_assert_eq!(&texts(&project), &files);
            prop_assert_eq!(project.tree()?, project.refresh()?);
            prop_assert_eq!(project.history()?.len(), copies.len().min(limits.snapshots));
        }
        for snapshot in project.history()? {
            prop_assert_eq!(snapshot.files as usize, copies[&snapshot.id].len());
            for (name, text) in &copies[&snapshot.id] {
                prop_assert_eq!(project.read_at(&snapshot.id, &path(name))?, text.as_bytes());
            }
        }
    }
}
