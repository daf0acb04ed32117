// A path that is typed in the console reaches the file that was meant, and the tree lists each file once.
import assert from "node:assert/strict";
import { posix } from "node:path";
import { test } from "node:test";
import { entriesOf, rowsOf } from "../../web/src/project/files/folders.ts";
import { afterMove, cleanPath, foldersAbove } from "../../web/src/project/files/paths.ts";
import { forAll } from "./seeded.mjs";

test("paths_are_read_as_people_mean_them", () => {
  const meant = { "./a.txt": "a.txt", "/a.txt": "a.txt", "src/../a.txt": "a.txt", "src\\ui//a.txt": "src/ui/a.txt", "..a/.b": "..a/.b" };
  for (const [typed, path] of Object.entries(meant)) assert.equal(cleanPath(typed), path);
  assert.throws(() => cleanPath("../a.txt"), /“\.\.\/a\.txt” is outside the project/);
  assert.throws(() => cleanPath("./"), /Type a name/);
});

test("a_clean_path_is_what_a_file_system_would_open_and_survives_being_in_an_address", () =>
  forAll((pick) => {
    const typed = Array.from({ length: 1 + pick(6) }, () => pick(["a", "B c", ".", "..", "", "...", "%2e%2e", "é?#"])).join("/");
    const normal = posix.normalize(`./${typed}/`).slice(0, -1);
    if (normal === "." || normal.split("/")[0] === "..") return assert.throws(() => cleanPath(typed));
    assert.equal(cleanPath(typed), normal);
    const address = `/files/${normal.split("/").map(encodeURIComponent).join("/")}`;
    assert.equal(new URL(address, "http://console").pathname, address);
  }));

test("a_move_takes_along_only_what_is_inside", () => {
  const moved = ["a", "a/x", "ab/x", "a.txt"].map((path) => afterMove(path, "a", "c/d"));
  assert.deepEqual(moved, ["c/d", "c/d/x", "ab/x", "a.txt"]);
});

test("folders_come_first_and_names_are_sorted_as_people_count", () => {
  const entries = entriesOf(["b10.txt", "B2.txt", "a.txt", "z/.gitkeep", "y/x"]);
  assert.deepEqual(rowsOf(entries, new Set(["z"])).map(({ path }) => path), ["y", "z", "a.txt", "B2.txt", "b10.txt"]);
});

test("the_tree_has_one_row_for_each_path_whose_folders_are_all_open", () =>
  forAll((pick) => {
    const path = () => [...Array.from({ length: pick(4) }, () => pick(["a", "ab", "A"])), pick(["x", "a.txt"])].join("/");
    const paths = [...new Set(Array.from({ length: pick(12) }, path))];
    const folders = [...new Set(paths.flatMap(foldersAbove))];
    const open = new Set(folders.filter(() => pick(3) > 0));
    const expected = [...paths, ...folders].filter((each) => foldersAbove(each).every((folder) => open.has(folder)));
    assert.deepEqual(rowsOf(entriesOf(paths), open).map((row) => row.path).toSorted(), expected.toSorted());
  }));
