//! What must hold for any bytes from a sandbox or a name server. See `fuzz/`.

use futures_util::FutureExt;
use redstone_common::target::{Name, Target};
use tokio::io::AsyncReadExt;

use crate::dns::{self, Kind, Reply};
use crate::{client_hello, head};

/// A `CONNECT`, and the start of its tunnel.
pub fn connect(mut bytes: &[u8]) {
    let Some(Ok(head)) = head::read(&mut bytes, 8192).now_or_never() else { return };
    let request = head::Request::parse(&head);
    let reported = request.host_for_report();
    assert!(reported.len() <= 264 && reported.bytes().all(|byte| byte.is_ascii_graphic()));

    let Some(target) = request.authority().ok().and_then(Target::parse) else { return };
    assert_eq!(Target::parse(&target.to_string()).as_ref(), Some(&target));
    let Some(name) = target.name() else { return };
    let (first, rest) = bytes.split_at(bytes.len() / 3);
    if let Some(Ok(hello)) = client_hello::expect(name, &mut first.chain(rest)).now_or_never() {
        assert!(bytes.starts_with(&hello));
        assert!(hello.is_empty() || client_hello::may_begin(&hello));
    }
}

/// A name server's reply.
pub fn dns_replies(bytes: &[u8]) {
    let name = Name::parse("a.example").expect("a name");
    for kind in [Kind::A, Kind::Aaaa, Kind::Txt] {
        if let Some(Reply::Records(records)) = dns::reply(&dns::query(7, &name, kind), kind, bytes)
        {
            let is_printable = |text: &String| text.bytes().all(|it| (b' '..=b'~').contains(&it));
            assert!(records.len() <= 32);
            assert!(records.iter().all(|text| text.len() <= 255 && is_printable(text)));
        }
    }
}
