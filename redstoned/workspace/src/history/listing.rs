//! How a tree is stored: as pages of entries, and a root that lists the pages' hashes.
//!
//! A page ends after a path whose hash says so. Its bounds therefore do not move when other files
//! come and go, and one edit costs one new page and a root, whatever the shape of the project.
//!
//! An entry is 32 bytes of hash, 8 of size, 1 of executable bit, 2 of length, and the path. Numbers
//! are little-endian.

use crate::{Entry, Hash, Tree};

const ENTRIES_PER_PAGE: u8 = 128;

pub(crate) struct Listing {
    pub root: Hash,
    /// The pages and the root.
    pub objects: Vec<(Hash, Vec<u8>)>,
}

pub(crate) fn encode(tree: &Tree) -> Listing {
    let mut objects = Vec::new();
    let mut page = Vec::new();
    for (index, (path, entry)) in tree.iter().enumerate() {
        let path = path.as_str().as_bytes();
        page.extend_from_slice(entry.hash.as_bytes());
        page.extend_from_slice(&entry.size.to_le_bytes());
        page.push(entry.executable.into());
        page.extend_from_slice(&(path.len() as u16).to_le_bytes());
        page.extend_from_slice(path);
        if index + 1 == tree.len() || Hash::of(path).as_bytes()[0].is_multiple_of(ENTRIES_PER_PAGE)
        {
            objects.push((Hash::of(&page), std::mem::take(&mut page)));
        }
    }
    let pages: Vec<u8> = objects.iter().flat_map(|(hash, _)| *hash.as_bytes()).collect();
    let root = Hash::of(&pages);
    objects.push((root, pages));
    Listing { root, objects }
}

pub(crate) fn pages(root: &[u8]) -> impl Iterator<Item = Hash> {
    root.as_chunks().0.iter().copied().map(Hash::from_bytes)
}

pub(crate) fn entries(mut page: &[u8]) -> impl Iterator<Item = (&[u8], Entry)> {
    std::iter::from_fn(move || {
        let (hash, rest) = page.split_first_chunk()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (executable, rest) = rest.split_first()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (path, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        page = rest;
        let (hash, size) = (Hash::from_bytes(*hash), u64::from_le_bytes(*size));
        Some((path, Entry { hash, size, executable: *executable != 0 }))
    })
}
