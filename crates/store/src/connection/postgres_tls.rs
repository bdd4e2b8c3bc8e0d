//! Whom a connection to PostgreSQL trusts.
//!
//! As in libpq, a file of authorities is checked in every mode that uses TLS, and then no other
//! authority counts. Only `verify-full` checks the host's name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::bad_url;
use super::postgres_url::Parameters;
use crate::{Error, Result};

pub(super) fn config(parameters: &Parameters) -> Result<ClientConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Verifier {
        authorities: authorities(parameters)?,
        checks_name: parameters.ssl_mode() == "verify-full",
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match (parameters.get("sslcert"), parameters.get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let chain = read_certificates(certificate.as_ref())?;
            let private_key =
                PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key.as_ref(), error))?;
            builder
                .with_client_auth_cert(chain, private_key)
                .map_err(|error| unusable(key.as_ref(), error))?
        }
        _ => return Err(bad_url("sslcert and sslkey go together")),
    };
    // PostgreSQL insists on this for `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

/// The authorities to trust, or none if the certificate is not to be checked.
fn authorities(parameters: &Parameters) -> Result<Option<Authorities>> {
    let default_file =
        || Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|file| file.is_file());
    let file = match parameters.get("sslrootcert") {
        Some("system") => None,
        Some(file) => Some(PathBuf::from(file)),
        None => default_file(),
    };
    let mut authorities = Authorities {
        roots: RootCertStore::empty(),
        named: Vec::new(),
    };
    match (parameters.ssl_mode(), file) {
        ("disable" | "allow", _) => return Ok(None),
        (_, Some(file)) => {
            for certificate in read_certificates(&file)? {
                authorities
                    .roots
                    .add(certificate.clone())
                    .map_err(|error| unusable(&file, error))?;
                authorities.named.push(certificate);
            }
        }
        ("verify-full", None) => {
            _ = authorities
                .roots
                .add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
        }
        (mode, None) if mode == "verify-ca" || parameters.get("sslrootcert").is_some() => {
            return Err(bad_url(
                "anyone can get a certificate from a public authority; use sslmode=verify-full, or name your own authority with sslrootcert=FILE",
            ));
        }
        (_, None) => return Ok(None),
    }
    Ok(Some(authorities))
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(file, error))?;
    if certificates.is_empty() {
        return Err(unusable(file, "it holds no certificate in PEM form"));
    }
    Ok(certificates)
}

fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Setup(format!(
        "cannot use the certificate or key in {}: {cause}",
        file.display()
    ))
}

#[derive(Debug)]
struct Authorities {
    roots: RootCertStore,
    /// The certificates of the file that the URL names.
    named: Vec<CertificateDer<'static>>,
}

fn is_out_of_date(error: &rustls::Error) -> bool {
    use rustls::CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(
        error,
        rustls::Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. }
        )
    )
}

#[derive(Debug)]
struct Verifier {
    authorities: Option<Authorities>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(authorities) = &self.authorities {
            let is_named_itself = authorities.named.contains(certificate);
            let certificate = ParsedCertificate::try_from(certificate)?;
            let checked = verify_server_cert_signed_by_trust_anchor(
                &certificate,
                &authorities.roots,
                intermediates,
                now,
                self.algorithms.all,
            );
            // A self-signed certificate calls itself an authority, which rustls refuses from a server.
            if let Err(error) = checked
                && (!is_named_itself || is_out_of_date(&error))
            {
                return Err(error);
            }
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
