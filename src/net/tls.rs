//! TLS settings for the gateway's own connections, to HTTP servers and to PostgreSQL.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier as SystemVerifier;

use super::certificate::Verifier;

/// The certificates that a connection trusts.
#[derive(Clone, Copy)]
pub enum Roots<'a> {
    /// For a connection that uses no TLS.
    None,
    /// The system's, and those that the environment names.
    Machine,
    /// Only those in a PEM file.
    File(&'a Path),
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("no certificate can be read from {}: {}", .0.display(), .1)]
    File(PathBuf, String),
    #[error("certificates cannot be checked: {0}")]
    Verifier(String),
}

/// This reads files, so call it where blocking is allowed.
pub fn client_config(roots: Roots) -> Result<ClientConfig, TlsError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| TlsError::Verifier(error.to_string()))?;
    let verifier = match roots {
        Roots::None => {
            return Ok(builder
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth());
        }
        Roots::Machine => machine_verifier(provider)?,
        Roots::File(path) => file_verifier(path, provider)?,
    };
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(builder.with_no_client_auth())
}

/// The variables are read here because the verifiers of macOS and Windows do not look at them.
fn machine_verifier(provider: Arc<CryptoProvider>) -> Result<Verifier, TlsError> {
    let (mut named, mut problems) = (Vec::new(), Vec::new());
    for variable in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR"] {
        let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else { continue };
        let found = match variable {
            "SSL_CERT_DIR" => read_folders(env::split_paths(&value)),
            _ => read_file(Path::new(&value)),
        };
        match found {
            Ok(certificates) => named.extend(certificates),
            Err(why) => problems.push(format!("{variable} leads to no usable certificate: {why}")),
        }
    }
    // On Windows, extra roots need a certificate engine of their own, even if there are none.
    let system = match named.is_empty() {
        true => SystemVerifier::new(provider.clone()),
        false => SystemVerifier::new_with_extra_roots(named.clone(), provider.clone()),
    };
    match system {
        Ok(system) => {
            problems.iter().for_each(|problem| tracing::warn!("{problem}"));
            Ok(Verifier::new(Arc::new(system), named, provider))
        }
        Err(error) => {
            problems.push(match error {
                rustls::Error::General(why) => why,
                other => other.to_string(),
            });
            Err(TlsError::Verifier(problems.join("; ")))
        }
    }
}

fn file_verifier(path: &Path, provider: Arc<CryptoProvider>) -> Result<Verifier, TlsError> {
    let named = read_file(path).map_err(|why| TlsError::File(path.to_owned(), why))?;
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(named.iter().cloned());
    let chains: Arc<dyn ServerCertVerifier> =
        WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone())
            .build()
            .map_err(|error| TlsError::Verifier(error.to_string()))?;
    Ok(Verifier::new(chains, named, provider))
}

fn read_folders(
    folders: impl Iterator<Item = PathBuf>,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let files = folders.flat_map(fs::read_dir).flatten().flatten();
    at_least_one(files.flat_map(|file| read_file(&file.path())).flatten().collect())
}

fn read_file(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let all = CertificateDer::pem_slice_iter(text.as_bytes()).flatten();
    at_least_one(all.filter(|root| RootCertStore::empty().add(root.clone()).is_ok()).collect())
}

fn at_least_one<T>(certificates: Vec<T>) -> Result<Vec<T>, String> {
    Some(certificates).filter(|all| !all.is_empty()).ok_or("it has none in PEM form".to_owned())
}
