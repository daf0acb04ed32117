//! Literal, bounded search.

use redstone_common::Code;
use redstone_workspace::{Edit, Expect};

use crate::support::*;

#[test]
fn search_is_literal_and_bounded() {
    let home = Home::new();
    let many = "a.*b\n".repeat(2000);
    let project =
        home.project(&[("a", "axxb\r\nsee a.*b\r\n"), ("binary", "a.*b\0"), ("many", &many)]);
    let found = project.search("a.*b", 2, None).unwrap();
    let hits: Vec<_> =
        found.hits.iter().map(|hit| (hit.path.as_str(), hit.line, &*hit.excerpt)).collect();
    assert_eq!(hits, [("a", 2, "see a.*b"), ("many", 1, "a.*b")]);
    assert!(found.truncated && !project.search("see", 1, None).unwrap().truncated);
    assert_eq!(project.search("a.*b", usize::MAX, None).unwrap().hits.len(), 1000);
    for query in ["", "two\nlines", &"q".repeat(1025)] {
        assert_refused(project.search(query, 1, None), Code::InvalidArgument, "one line");
    }
}

#[test]
fn a_hit_in_a_huge_line_is_cut_at_character_boundaries() {
    let home = Home::new();
    let side = "日".repeat(350_000);
    let project = home.project(&[("bundle.js", &format!("{side}needle{side}"))]);
    let near = "日".repeat(33);
    assert_eq!(
        project.search("needle", 5, None).unwrap().hits[0].excerpt,
        format!("…{near}needle{near}…")
    );
}

#[test]
fn a_file_that_is_not_utf_8_is_searched_unless_it_is_large() {
    let home = Home::new();
    let project = home.project(&[]);
    let file = |name, size| Edit::Write {
        path: path(name),
        content: [&b"caf\xe9 needle\n"[..], &vec![0xff; size]].concat(),
        expect: Expect::Any,
    };
    project.apply(vec![file("latin-1", 10), file("large", 1 << 20)]).unwrap();
    let hits = project.search("needle", 5, None).unwrap().hits;
    let hits = Vec::from_iter(hits.iter().map(|hit| (hit.path.as_str(), &*hit.excerpt)));
    assert_eq!(hits, [("latin-1", "caf\u{fffd} needle")]);
}

#[test]
fn a_search_in_any_case_is_still_literal() {
    let home = Home::new();
    let project = home.project(&[("a", "İ Café (1)\nCAFÉ (1)\ncafé 1")]);
    let hits = project.search_any_case("café (1)", 5).unwrap().hits;
    let excerpts: Vec<_> = hits.iter().map(|hit| hit.excerpt.as_str()).collect();
    assert_eq!(excerpts, ["İ Café (1)", "CAFÉ (1)"]);
    assert_eq!(project.search_any_case(&"k".repeat(1024), 5).unwrap().hits, []);
}
