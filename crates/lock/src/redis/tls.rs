//! Turns the certificates in the options into settings for TLS.

use std::sync::Arc;

use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, ClientConfig, InconsistentKeys, RootCertStore};

use super::RedisOptions;
use crate::background;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(super) fn client_config(options: &RedisOptions) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &options.root_certificates {
        Some(pem) => certificates(pem, "the authorities")?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if roots.is_empty() {
        return Err("found no root certificate to trust".into());
    }
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    Ok(match &options.client_certificate {
        Some((pem, key)) => {
            let identity = SingleCertAndKey::from(identity(pem, key, &provider)?);
            config.with_client_cert_resolver(Arc::new(identity))
        }
        None => config.with_no_client_auth(),
    })
}

/// Makes the library's thread draw its first random bytes now. aws-lc frees its source of seeds when
/// the process exits, and aborts if another thread is just then asking for its first one.
pub(super) async fn seed_background_thread() {
    let random = crypto::aws_lc_rs::default_provider().secure_random;
    background::run(async move { random.fill(&mut [0]).ok() }).await;
}

fn identity(pem: &[u8], key: &[u8], provider: &CryptoProvider) -> Result<CertifiedKey> {
    let chain = certificates(pem, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(text(key).as_bytes())
        .map_err(|_| "found no private key for the client certificate, in PEM and unencrypted")?;
    let identity = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
    // Any other failure is a certificate that only Redis needs to understand, such as the X.509
    // version 1 that `openssl x509 -req` makes.
    if identity.keys_match()
        == Err(rustls::Error::InconsistentKeys(
            InconsistentKeys::KeyMismatch,
        ))
    {
        return Err("the private key does not belong to the client certificate".into());
    }
    Ok(identity)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let pem = text(pem);
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<std::result::Result<Vec<_>, _>>()
    {
        Ok(found) if found.is_empty() => Err(format!("found no PEM certificate for {what}").into()),
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read {what}: {error}").into()),
    }
}

/// A byte-order mark would hide the section after it, also where files have been joined.
fn text(pem: &[u8]) -> String {
    String::from_utf8_lossy(pem).replace('\u{feff}', "")
}
