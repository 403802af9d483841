//! Passwords and TLS.
// The server wants its key to have an owner and permission bits.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use serde_json::json;

use crate::cluster::{self, Outage, new_database};
use crate::team::Team;

#[test]
fn a_wrong_password_is_named_as_the_cause_and_never_shown() {
    let url = new_database("password").replacen("gateway:", "gateway:hunter2", 1);
    let team = Team::on(&url);
    let mut host = team.machine(0);
    let refusal = host.call("buy", json!({}));
    assert_eq!(refusal.refusal(), Some("LEDGER_UNAVAILABLE"));
    let logged = host.wait_for_stderr("password authentication failed");
    for text in [&refusal.raw, &logged, &team.run(&["status"]).exits(1).stderr] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn tls_is_used_only_with_a_certificate_that_is_trusted_and_names_the_host() {
    let url = new_database("tls");
    let status = |options: &str| Team::on(&format!("{url}?{options}")).run(&["status"]);
    assert!(status("sslmode=require").exits(1).stderr.contains("offers no TLS"));

    let right = serve_certificate_for("127.0.0.1", "right");
    status(&format!("sslmode=verify-full&sslrootcert={right}")).exits(0);
    assert!(status("sslmode=require").exits(1).stderr.contains("certificate"));

    let misnamed = serve_certificate_for("elsewhere.test", "misnamed");
    for trusted in [right, misnamed] {
        assert!(status(&format!("sslrootcert={trusted}")).exits(1).stderr.contains("certificate"));
    }
}

#[test]
fn a_certificate_from_openssl_req_is_trusted_if_it_names_the_host() {
    let url = new_database("openssl");
    for (host, code) in [("127.0.0.1", 0), ("elsewhere.test", 1)] {
        let mut made = rcgen::CertificateParams::default();
        made.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        made.distinguished_name.push(rcgen::DnType::CommonName, host);
        let own = serve_certificate(&made, host);
        let team = Team::on(&format!("{url}?sslmode=verify-full&sslrootcert={own}"));
        let status = team.run(&["status"]).exits(code);
        assert_eq!(status.stderr.contains("not valid for name"), code == 1, "{}", status.stderr);
    }
    cluster::execute("ALTER SYSTEM SET ssl = 'off'");
    drop(Outage::begin());
}

fn serve_certificate_for(host: &str, name: &str) -> String {
    serve_certificate(&rcgen::CertificateParams::new([host.to_owned()]).unwrap(), name)
}

/// Returns the path of the certificate.
fn serve_certificate(made: &rcgen::CertificateParams, name: &str) -> String {
    let pair = rcgen::KeyPair::generate().unwrap();
    let own = made.self_signed(&pair).unwrap();
    let folder = cluster::folder();
    let (certificate, key) =
        (folder.join(format!("{name}.crt")), folder.join(format!("{name}.key")));
    for (path, pem) in [(&certificate, own.pem()), (&key, pair.serialize_pem())] {
        fs::write(path, pem).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        chown(path, Some(folder.metadata().unwrap().uid()), None).unwrap();
    }
    let (certificate, key) = (certificate.to_str().unwrap(), key.to_str().unwrap());
    for (setting, value) in [("ssl_cert_file", certificate), ("ssl_key_file", key), ("ssl", "on")] {
        cluster::execute(&format!("ALTER SYSTEM SET {setting} = '{value}'"));
    }
    drop(Outage::begin());
    certificate.to_owned()
}
