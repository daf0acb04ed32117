//! The previous versions of files that a person replaced or deleted.

use std::fs;

use redstone_common::Code;
use redstone_workspace::{Limits, Project, Reason};

use crate::support::*;

fn listed(project: &Project, of: Option<&str>) -> Vec<String> {
    let versions = project.versions(of.map(path).as_ref()).unwrap();
    assert!(versions.is_sorted_by(|newer, older| newer.id > older.id));
    let described = versions.iter().map(|version| {
        let text = std::io::read_to_string(project.open_version(version.id).unwrap().0).unwrap();
        format!("{} {} {text}", version.path, version.cause.as_str())
    });
    described.collect()
}

#[test]
fn what_a_person_replaces_or_deletes_can_be_recovered() {
    let home = Home::new();
    let project = sample(&home);
    let tree = project.refresh().unwrap();
    save(&project, "a", "1");
    save(&project, "a", "2");
    save(&project, "a", "2");
    project.apply_keeping_versions(vec![delete("src/run"), rename("src/z", "z")]).unwrap();
    project.apply_keeping_versions(vec![delete("a"), delete("absent")]).unwrap_err();
    project.set_secret_file(&path(".env"), "A=2".into()).unwrap();

    let project = home.restart(&project, Limits::default());
    assert_eq!(listed(&project, None), ["src/run deleted #!/bin/sh", "a replaced 1"]);
    for version in project.versions(None).unwrap() {
        project.recover_version(version.id).unwrap();
    }
    assert_eq!(project.refresh().unwrap()["src/run"], tree["src/run"]);
    assert_eq!(cat(&project, "a"), "1");
    assert_eq!(listed(&project, Some("a")), ["a replaced 2", "a replaced 1"]);
    assert_refused(project.recover_version(7), Code::NotFound, "no version 7");
}

#[test]
fn saves_push_out_neither_snapshots_nor_the_only_version_of_another_file() {
    let home = Home::with(Limits { snapshots: 2, ..Limits::default() });
    let project = home.project(&[("gone", "old")]);
    let snapshot = project.snapshot(Reason::BeforeEdits).unwrap();
    project.apply_keeping_versions(vec![delete("gone")]).unwrap();
    (0..60).for_each(|round| save(&project, "a", &round.to_string()));
    let all = listed(&project, None);
    assert_eq!((all.len(), &*all[0], &*all[50]), (51, "a replaced 58", "gone deleted old"));
    assert_eq!(project.history().unwrap(), [snapshot]);

    let many = Vec::from_iter((0..1100).map(|number| number.to_string()));
    project.apply(many.iter().map(|name| write(name, "")).collect()).unwrap();
    project.apply_keeping_versions(many.iter().map(|name| delete(name)).collect()).unwrap();
    let stored = fs::read_dir(home.on_disk(&project, "../.redstone/versions")).unwrap();
    assert_eq!((project.versions(None).unwrap().len(), stored.count()), (1000, 1000));
}

#[test]
fn versions_are_bounded_in_bytes_count_as_usage_and_can_be_dropped() {
    let limits = Limits { history_bytes: 100_000, ..Limits::default() };
    let home = Home::with(limits);
    let project = home.project(&[]);
    ["a", "b", "c", "d", "e"].iter().for_each(|text| save(&project, "a", &text.repeat(10_000)));
    let used = project.disk_usage().unwrap().history_bytes;
    assert!(listed(&project, None).len() == 2 && (20_000..=25_000).contains(&used));
    assert_eq!(home.restart(&project, limits).disk_usage().unwrap().history_bytes, used);

    assert_eq!(project.drop_versions(1).unwrap(), used / 2);
    assert!(listed(&home.restart(&project, limits), None)[0].ends_with("ddd"));
    assert_eq!(project.disk_usage().unwrap().history_bytes, used / 2);
}

#[test]
fn a_version_that_was_cut_short_is_ignored_and_a_damaged_one_is_not_put_back() {
    let home = Home::new();
    let project = home.project(&[("a", "first")]);
    ["second", "third"].iter().for_each(|text| save(&project, "a", text));
    let ids = Vec::from_iter(project.versions(None).unwrap().iter().map(|version| version.id));
    for (id, old, new) in [(ids[0], "second", "sec"), (ids[1], "first", "FIRST")] {
        let file = home.on_disk(&project, &format!("../.redstone/versions/{id}"));
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(old, new)).unwrap();
    }
    let project = home.restart(&project, Limits::default());
    assert_refused(project.recover_version(ids[0]), Code::NotFound, "no version");
    assert_refused(project.recover_version(ids[1]), Code::Conflict, "damaged");
    assert_eq!(cat(&project, "a"), "third");
}
