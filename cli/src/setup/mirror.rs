//! Finds the private addresses at which a registry proves its name, since egressd dials no others.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use redstone_common::address::{can_be_pinned, is_public};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};

const PATIENCE: Duration = Duration::from_secs(5);

/// The addresses of `name` that egressd would refuse unless they are pinned.
pub fn private_addresses(name: &str, port: u16) -> io::Result<Vec<IpAddr>> {
    let resolved = (name, port).to_socket_addrs()?.map(|address| address.ip());
    let mut addresses: Vec<_> =
        resolved.filter(|ip| !is_public(*ip) && can_be_pinned(*ip)).collect();
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}

/// Completes a TLS handshake for `name` at `address`, trusting what an install would.
pub fn verify(name: &str, address: SocketAddr, ca_file: &str) -> io::Result<()> {
    let trusted = redstone_supervisor::authorities(ca_file, &mut Vec::new());
    let trusted = trusted.map_err(io::Error::other)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(trusted.as_bytes()).flatten());
    #[expect(deprecated, reason = "no secret crosses, so post-quantum key exchange is moot")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
    let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
    let mut tls = ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?;
    let mut stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut stream)?;
    }
    Ok(())
}
