//! An HTTP client that follows the machine's proxy and certificate settings.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use reqwest::{Certificate, Client, ClientBuilder, redirect, retry};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::fault::Fault;

const CONNECT_WITHIN: Duration = Duration::from_secs(20);
/// Node and uvicorn close an idle connection after 5 s. A call that crosses such a closing would
/// have to be charged without having run.
const REUSE_WITHIN: Duration = Duration::from_secs(4);

/// It follows no redirect and repeats no request. `adjust` has the last word on its settings.
pub async fn build(
    is_secure: bool,
    adjust: impl Fn(ClientBuilder) -> ClientBuilder + Send + 'static,
) -> Result<Client, Fault> {
    let building = tokio::task::spawn_blocking(move || {
        let builder = || {
            adjust(
                Client::builder()
                    .user_agent(concat!("gateway/", env!("CARGO_PKG_VERSION")))
                    .redirect(redirect::Policy::none())
                    .retry(retry::never())
                    .connect_timeout(CONNECT_WITHIN)
                    .pool_idle_timeout(REUSE_WITHIN),
            )
        };
        if !is_secure && !has_secure_proxy() {
            return builder().tls_certs_only([]).build();
        }
        // A bare container has no roots of its own, which fails the first form.
        let with_system_roots = builder().tls_certs_merge(named_roots()).build();
        with_system_roots.or_else(|_| builder().tls_certs_only([]).build())
    });
    let failed = |detail| Fault::new("no HTTP client could be set up for it").with_detail(detail);
    let built = building.await.map_err(|error| failed(error.to_string()))?;
    built.map_err(|error| failed(super::fault::chain(&error)))
}

fn has_secure_proxy() -> bool {
    let proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].map(env::var);
    proxies.into_iter().flatten().any(|proxy| proxy.starts_with("https:"))
}

/// The roots that the environment names. The verifiers of macOS and Windows would not look there.
fn named_roots() -> Vec<Certificate> {
    let mut roots = Vec::new();
    for variable in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR"] {
        let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else { continue };
        let files: Vec<PathBuf> = if variable == "SSL_CERT_DIR" {
            let folders = env::split_paths(&value).flat_map(fs::read_dir);
            folders.flatten().flatten().map(|entry| entry.path()).collect()
        } else {
            vec![value.into()]
        };
        let before = roots.len();
        roots.extend(files.iter().flat_map(fs::read).flat_map(|pem| usable_roots(&pem)));
        if roots.len() == before {
            tracing::warn!("{variable} leads to no usable PEM certificate");
        }
    }
    roots
}

fn usable_roots(pem: &[u8]) -> Vec<Certificate> {
    CertificateDer::pem_slice_iter(pem)
        .flatten()
        .filter(|root| RootCertStore::empty().add(root.clone()).is_ok())
        .flat_map(|root| Certificate::from_der(&root))
        .collect()
}
