//! A DNS server on loopback that knows only what a test tells it.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::{Arc, Mutex};

use crate::instance::Redstone;
use crate::wait::wait_for;

const A: u8 = 1;
const TXT: u8 = 16;

/// By name and type.
type Records = HashMap<(String, u8), Vec<u8>>;

#[derive(Clone)]
pub struct NameServer {
    pub address: SocketAddr,
    records: Arc<Mutex<Records>>,
}

impl NameServer {
    /// It lasts as long as the process. A text comes only over TCP, as a long answer would.
    pub fn start() -> Self {
        let (tcp, udp) = wait_for("a port that is free for both", || {
            let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
            UdpSocket::bind(tcp.local_addr().unwrap()).ok().map(|udp| (tcp, udp))
        });
        let server = Self { address: tcp.local_addr().unwrap(), records: Arc::default() };
        let (over_udp, over_tcp) = (server.clone(), server.clone());
        std::thread::spawn(move || {
            let mut query = [0; 1500];
            while let Ok((length, from)) = udp.recv_from(&mut query) {
                let _ = udp.send_to(&over_udp.answer(&query[..length], true), from);
            }
        });
        std::thread::spawn(move || {
            for mut stream in tcp.incoming().flatten() {
                let mut length = [0; 2];
                stream.read_exact(&mut length).unwrap();
                let mut query = vec![0; u16::from_be_bytes(length).into()];
                stream.read_exact(&mut query).unwrap();
                let answer = over_tcp.answer(&query, false);
                let _ =
                    stream.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat());
            }
        });
        server
    }

    /// Has `redstone` look up custom domains here, and nowhere else.
    pub fn asked_by(&self, redstone: Redstone) -> Redstone {
        redstone.set("egress.name_servers", vec![self.address.to_string()])
    }

    /// `name` may begin with `*.`.
    pub fn point(&self, name: &str, address: impl Into<Ipv4Addr>) {
        self.records.lock().unwrap().insert((name.into(), A), address.into().octets().into());
    }

    pub fn set_text(&self, name: &str, text: &str) {
        let data = [&[text.len() as u8], text.as_bytes()].concat();
        self.records.lock().unwrap().insert((name.into(), TXT), data);
    }

    /// Questions about the name's text get a server failure, until it is set again.
    pub fn fail_text(&self, name: &str) {
        self.records.lock().unwrap().insert((name.into(), TXT), Vec::new());
    }

    pub fn remove_text(&self, name: &str) {
        self.records.lock().unwrap().remove(&(name.to_owned(), TXT));
    }

    fn answer(&self, query: &[u8], is_udp: bool) -> Vec<u8> {
        let (mut labels, mut at) = (Vec::new(), 12);
        while query[at] != 0 {
            let end = at + 1 + usize::from(query[at]);
            labels.push(String::from_utf8_lossy(&query[at + 1..end]).to_lowercase());
            at = end;
        }
        let (kind, mut answer) = (query[at + 2], query[..at + 5].to_vec());
        answer[2..12].copy_from_slice(&[0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0]);
        let names = [labels.join("."), format!("*.{}", labels[1..].join("."))];
        match names
            .into_iter()
            .find_map(|name| self.records.lock().unwrap().get(&(name, kind)).cloned())
        {
            Some(data) if data.is_empty() => answer[3] |= 0x02,
            Some(_) if kind == TXT && is_udp => answer[2] |= 0x02,
            Some(data) => {
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 0, 0, data.len() as u8]);
                answer.extend(data);
            }
            None => {}
        }
        answer
    }
}
