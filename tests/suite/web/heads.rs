//! What a connection may make the gateway hold before it shows a token.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::client::Served;
use crate::support::PATIENCE;

#[test]
fn a_request_head_past_64_kib_is_refused_without_waiting_for_its_end() {
    let served = Served::start("", &[]);
    let start = "GET /healthz HTTP/1.1\r\nhost: localhost\r\nx-filler: ";
    for (length, end, status) in [(60 << 10, "\r\n\r\n", "200"), (64 << 10, "", "431")] {
        let mut stream = TcpStream::connect(&served.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let filler = "x".repeat(length - start.len());
        stream.write_all([start, filler.as_str(), end].concat().as_bytes()).unwrap();
        let mut line = [0_u8; 12];
        stream.read_exact(&mut line).unwrap();
        assert_eq!(String::from_utf8_lossy(&line), format!("HTTP/1.1 {status}"));
    }
}
