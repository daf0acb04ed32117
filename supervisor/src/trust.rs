//! Gathers the certificate authorities that installs and model calls trust.

use std::collections::BTreeSet;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use redstone_common::Result;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::error::misconfigured;

/// The host's authorities and the extra ones, as PEM. It is written anew from the certificates
/// alone, since sandboxes read it and an operator's file may hold a private key too.
pub fn authorities(ca_file: &str, warnings: &mut Vec<String>) -> Result<String> {
    let from_file = |file: &Path| load_certs_from_paths(Some(file), None);
    let mut certificates = load_native_certs().certs;
    if let Some(file) = std::env::var_os("NODE_EXTRA_CA_CERTS") {
        certificates.extend(from_file(file.as_ref()).certs);
    }
    if !ca_file.is_empty() {
        let extra = from_file(ca_file.as_ref());
        if extra.certs.is_empty() {
            let why = extra.errors.first().map_or("it holds none".into(), ToString::to_string);
            return Err(misconfigured(format!(
                "egress.ca_file: cannot read a PEM certificate from {ca_file}: {why}"
            )));
        }
        certificates.extend(extra.certs);
    }
    if certificates.is_empty() {
        warnings.push("this host trusts no certificate authority; install ca-certificates".into());
    }
    let distinct: BTreeSet<&[u8]> = certificates.iter().map(AsRef::as_ref).collect();
    Ok(distinct.into_iter().map(pem).collect())
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extra_authority_is_added_without_the_key_beside_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let load = || authorities(file.path().to_str().unwrap(), &mut Vec::new());
        let key = pem(b"key").replace("CERTIFICATE", "PRIVATE KEY");
        std::fs::write(&file, &key).unwrap();
        assert!(load().unwrap_err().message.starts_with("egress.ca_file"));

        let certificate = pem(&[7; 100]);
        std::fs::write(&file, format!("{key}{certificate}").replace('\n', "\r\n")).unwrap();
        let bundle = load().unwrap();
        assert!(bundle.contains(&certificate) && !bundle.contains("PRIVATE"));
    }
}
