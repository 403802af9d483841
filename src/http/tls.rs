//! The certificate that `serve` presents, which follows its files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// Each look wakes an idle gateway.
const LOOK_EVERY: Duration = Duration::from_secs(5);

pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    acceptor: Mutex<TlsAcceptor>,
    /// What the last look found, so that each change is acted on and logged once.
    seen: Mutex<Result<Pem, String>>,
}

#[derive(PartialEq)]
struct Pem {
    certificate: String,
    key: String,
}

impl Tls {
    pub fn load(certificate: PathBuf, key: PathBuf) -> Result<Arc<Self>, String> {
        let pem = Pem::read(&certificate, &key)?;
        let acceptor = Mutex::new(pem.acceptor()?);
        Ok(Arc::new(Self { certificate, key, acceptor, seen: Mutex::new(Ok(pem)) }))
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.lock().clone()
    }

    /// Compares contents, since renewals swap links and may keep a file's time.
    pub(super) fn follow_files(self: &Arc<Self>) {
        let weak = Arc::downgrade(self);
        // A timer of the runtime would wake two threads, and each more than once.
        let follow = move || {
            loop {
                thread::sleep(LOOK_EVERY);
                let Some(tls) = weak.upgrade() else { return };
                tls.reload();
            }
        };
        if let Err(error) = thread::Builder::new().name("tls".to_owned()).spawn(follow) {
            tracing::error!("a renewed TLS certificate will take a restart: {error}");
        }
    }

    fn reload(&self) {
        let found = Pem::read(&self.certificate, &self.key);
        let mut seen = self.seen.lock();
        if *seen == found {
            return;
        }
        match found.as_ref().map_err(String::clone).and_then(Pem::acceptor) {
            Ok(acceptor) => {
                *self.acceptor.lock() = acceptor;
                tracing::info!("reloaded the TLS certificate");
            }
            Err(why) => tracing::warn!("the last good TLS certificate stays in use: {why}"),
        }
        *seen = found;
    }
}

impl Pem {
    fn read(certificate: &Path, key: &Path) -> Result<Self, String> {
        let text = |path: &Path| match fs::read(path) {
            Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        };
        Ok(Self { certificate: text(certificate)?, key: text(key)? })
    }

    /// The parser's own errors are left out, since they can quote a line of the key.
    fn acceptor(&self) -> Result<TlsAcceptor, String> {
        let chain = CertificateDer::pem_slice_iter(self.certificate.as_bytes());
        let chain = chain.collect::<Result<Vec<_>, _>>().unwrap_or_default();
        if chain.is_empty() {
            return Err("--tls-cert holds no complete certificate in PEM form".to_owned());
        }
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|_| "--tls-key holds no unencrypted private key in PEM form".to_owned())?;
        let mut config =
            ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
                .map_err(|error| {
                    format!("--tls-cert and --tls-key are not a usable pair: {error}")
                })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(TlsAcceptor::from(Arc::new(config)))
    }
}
