//! What a static file's name says: its type, whether it compresses, and whether it can ever change.

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub content_type: &'static str,
    pub compresses: bool,
}

pub const UNKNOWN: Kind = Kind { content_type: "application/octet-stream", compresses: false };

/// Where frameworks put only files that are named for their content.
const HASHED_FOLDERS: [&str; 3] = ["_next/static/", "_astro/", "_app/immutable/"];
/// Where such files may lie beside the project's own.
const MIXED_FOLDERS: [&str; 3] = ["assets/", "static/", "_nuxt/"];
const HASH_LENGTH: usize = 8;

/// Nothing if the extension is not a known one.
pub fn of(path: &str) -> Option<Kind> {
    let (content_type, compresses) = match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "html" | "htm" => ("text/html; charset=utf-8", true),
        "js" | "mjs" | "cjs" => ("text/javascript; charset=utf-8", true),
        "css" => ("text/css; charset=utf-8", true),
        "txt" => ("text/plain; charset=utf-8", true),
        "md" => ("text/markdown; charset=utf-8", true),
        "csv" => ("text/csv; charset=utf-8", true),
        "ics" => ("text/calendar; charset=utf-8", true),
        "vtt" => ("text/vtt; charset=utf-8", true),
        "json" | "map" => ("application/json", true),
        "webmanifest" => ("application/manifest+json", true),
        "yaml" | "yml" => ("application/yaml", true),
        "xml" => ("application/xml", true),
        "rss" => ("application/rss+xml", true),
        "atom" => ("application/atom+xml", true),
        "wasm" => ("application/wasm", true),
        "svg" => ("image/svg+xml", true),
        "ico" => ("image/x-icon", true),
        "bmp" => ("image/bmp", true),
        "ttf" => ("font/ttf", true),
        "otf" => ("font/otf", true),
        "gltf" => ("model/gltf+json", true),
        "glb" => ("model/gltf-binary", false),
        "woff" => ("font/woff", false),
        "woff2" => ("font/woff2", false),
        "png" => ("image/png", false),
        "jpg" | "jpeg" => ("image/jpeg", false),
        "gif" => ("image/gif", false),
        "webp" => ("image/webp", false),
        "avif" => ("image/avif", false),
        "mp3" => ("audio/mpeg", false),
        "m4a" => ("audio/mp4", false),
        "wav" => ("audio/wav", false),
        "flac" => ("audio/flac", false),
        "ogg" | "opus" => ("audio/ogg", false),
        "mp4" => ("video/mp4", false),
        "mov" => ("video/quicktime", false),
        "webm" => ("video/webm", false),
        "pdf" => ("application/pdf", false),
        "zip" => ("application/zip", false),
        "gz" => ("application/gzip", false),
        "bin" => (UNKNOWN.content_type, false),
        _ => return None,
    };
    Some(Kind { content_type, compresses })
}

/// A wrong yes would keep an old file in browsers for a year, and a wrong no costs them one request.
/// So a name counts as hashed only if its end jumps between capitals, small letters and digits as no
/// word or date does.
pub fn is_immutable(path: &str) -> bool {
    let is_in = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
    let (stem, extension) = path.rsplit_once('.').unwrap_or_default();
    let Some((_, [b'-' | b'.' | b'/', hash @ ..])) =
        stem.as_bytes().split_last_chunk::<{ HASH_LENGTH + 1 }>()
    else {
        return is_in(&HASHED_FOLDERS);
    };
    let class = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let jumps = hash.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    // Scripts and styles in these folders are nearly always a bundler's.
    let enough = if matches!(extension, "js" | "css") { 2 } else { 4 };
    is_in(&HASHED_FOLDERS) || (is_in(&MIXED_FOLDERS) && jumps >= enough && !hash.contains(&b'/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_a_bundler_made_is_cached_for_good() {
        for hashed in [
            "assets/index-BXkqzLmN.js",
            "assets/logo-D3_x9a-Q.svg",
            "static/js/main.3f2a9c1b.js",
            "_next/static/chunks/a.js",
            "_nuxt/Cq3xBv9k.js",
        ] {
            assert!(is_immutable(hashed), "{hashed}");
        }
        for own in [
            "index.html",
            "index-BXkqzLmN.js",
            "assets/team-Portrait.png",
            "assets/photo-20240101.jpg",
            "assets/my-MyPhotos.png",
            "assets/app-settings.js",
            "_nuxt/builds/latest.json",
        ] {
            assert!(!is_immutable(own), "{own}");
        }
    }
}
