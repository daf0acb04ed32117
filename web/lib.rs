//! The web console, which `build.rs` builds with Vite, as constant files for a server to send.

pub struct File {
    /// As a request names it, such as `/index.html`.
    pub path: &'static str,
    pub content_type: &'static str,
    pub bytes: &'static [u8],
}

impl File {
    /// Whether the path holds a hash of the content, so that a browser may keep the file for ever.
    pub fn is_immutable(&self) -> bool {
        self.path.starts_with("/assets/")
    }
}

/// Every file of the console. Its one page is `/index.html`, to be served at `/`.
pub fn files() -> &'static [File] {
    include!(concat!(env!("OUT_DIR"), "/files.rs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_names_only_embedded_files_and_has_no_inline_code() {
        let page = files().iter().find(|file| file.path == "/index.html").unwrap();
        let page = str::from_utf8(page.bytes).unwrap();
        let named = [" src=\"", " href=\""].map(|attribute| page.split(attribute).skip(1));
        let named: Vec<_> =
            named.into_iter().flatten().flat_map(|at| at.split('"').next()).collect();
        assert!(named.len() >= 2, "{page}");
        for path in named {
            assert!(files().iter().any(|file| file.path == path), "{path}");
        }
        assert_eq!(page.matches("<script").count(), page.matches("\"></script>").count());
        assert!(!page.contains("<style") && !page.contains("style="));
    }
}
