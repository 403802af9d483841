//! What lies between the gateway and a server: redirects, proxies and TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::server::{Server, status, with_header};
use super::{WORK, config, connect, serve, spent};
use crate::support::Sandbox;

#[test]
fn a_redirect_within_the_origin_is_followed_with_the_credentials() {
    let server = Server::start(|seen| {
        (seen.uri == "/mcp").then(|| with_header(status(307), "location", "/mcp/"))
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "headers = { X-Key = 'k' }");
    assert_eq!(host.call(WORK, json!({})).text(), "done");
    assert_eq!(server.received("tools/call")[1].header("x-key"), Some("k"));
    assert_eq!(spent(&mut host), 1.0);
}

#[test]
fn a_redirect_to_another_origin_is_not_followed_and_costs_nothing() {
    let other = Server::start(|_| None);
    let target = other.url("/mcp");
    let server = Server::start(move |seen| {
        seen.is_call().then(|| with_header(status(307), "location", &target))
    });
    let (_sandbox, mut host) = serve(&server.url("/mcp"), "headers = { X-Key = 'k' }");
    assert!(host.call(WORK, json!({})).text().contains("redirects to another origin"));
    assert_eq!((other.seen().len(), spent(&mut host)), (0, 0.0));
}

#[test]
fn the_proxy_variables_are_honoured() {
    for (exempt, is_proxied) in [("", true), ("127.0.0.1", false)] {
        let (server, proxy) = (Server::start(|_| None), Server::start(|_| None));
        let sandbox = Sandbox::new();
        sandbox.config(&config(&server.url("/mcp"), ""));
        let mut host = connect(&sandbox, &[("HTTP_PROXY", &proxy.url("")), ("NO_PROXY", exempt)]);
        assert_eq!(host.call(WORK, json!({})).text(), "done");
        assert_eq!((server.seen().is_empty(), proxy.seen().is_empty()), (is_proxied, !is_proxied));
        assert!(proxy.seen().iter().all(|seen| seen.uri.to_string() == server.url("/mcp")));
    }
}

#[test]
fn a_private_authority_is_trusted_only_when_the_environment_names_it() {
    let (server, sandbox) = (Server::start(|_| None), Sandbox::new());
    let (address, authority) = behind_tls(server.address);
    sandbox.write("roots/ca.pem", authority);
    sandbox.config(&config(&format!("https://{address}/mcp"), ""));
    connect(&sandbox, &[]).wait_for_stderr("TLS certificate is not trusted");
    assert!(server.seen().is_empty());
    for setting in [
        ("SSL_CERT_FILE", "roots/ca.pem"),
        ("SSL_CERT_DIR", "roots"),
        ("NODE_EXTRA_CA_CERTS", "roots/ca.pem"),
    ] {
        assert_eq!(connect(&sandbox, &[setting]).call(WORK, json!({})).text(), "done");
    }
}

/// Puts TLS in front of `backend`. Gives the new address, and the PEM of its authority.
fn behind_tls(backend: SocketAddr) -> (SocketAddr, String) {
    let mut root = rcgen::CertificateParams::default();
    root.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    root.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
    let root =
        rcgen::CertifiedIssuer::self_signed(root, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let chain = vec![leaf.signed_by(&key, &root).unwrap().der().clone()];
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let settings =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let settings = settings.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let (listener, settings) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(settings));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let client = StreamOwned::new(ServerConnection::new(settings.clone()).unwrap(), socket);
            thread::spawn(move || forward_one_request(client, backend));
        }
    });
    (address, root.pem())
}

fn forward_one_request(client: impl Read + Write, backend: SocketAddr) -> io::Result<()> {
    let (mut client, mut backend) = (BufReader::new(client), TcpStream::connect(backend)?);
    let (mut line, mut length) = (String::new(), 0);
    while client.read_line(&mut line)? > 2 {
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
        backend.write_all(std::mem::take(&mut line).as_bytes())?;
    }
    backend.write_all(b"connection: close\r\n\r\n")?;
    io::copy(&mut client.by_ref().take(length), &mut backend)?;
    io::copy(&mut backend, client.get_mut())?;
    client.get_mut().flush()
}
