//! A throwaway certificate authority, and a certificate from it for 127.0.0.1.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use crate::process::{Scratch, program, run};

/// The paths of three PEM files. The certificate serves for both servers and clients.
#[derive(Clone)]
pub struct Certificates(Arc<Scratch>);

impl Certificates {
    pub fn generate() -> Self {
        Self::generate_for("IP:127.0.0.1")
    }

    /// The authority's own certificate stands in for the host's.
    pub fn self_signed() -> Self {
        let certificates = Self::generate();
        for (from, to) in [("authority.pem", "host.pem"), ("authority.key", "host.key")] {
            std::fs::copy(certificates.0.join(from), certificates.0.join(to)).expect("copy a file");
        }
        certificates
    }

    /// `name` is a subject's alternative name, such as `DNS:localhost`.
    pub fn generate_for(name: &str) -> Self {
        let folder = Scratch::new();
        let issue = |name: &str, options: &str| {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            let mut openssl = Command::new(program("openssl"));
            run(openssl
                .args(arguments.split_whitespace())
                .current_dir(folder.path()));
        };
        issue("authority", "");
        issue(
            "host",
            &format!(
                "-CA authority.pem -CAkey authority.key -addext subjectAltName={name} \
                 -addext basicConstraints=CA:FALSE"
            ),
        );
        Self(Arc::new(folder))
    }

    /// A certificate for the same key in X.509 version 1, as `openssl x509 -req` makes by default.
    pub fn version_one(&self) -> PathBuf {
        for arguments in [
            "req -new -key host.key -subj /CN=old -out old.csr",
            "x509 -req -in old.csr -CA authority.pem -CAkey authority.key -out old.pem",
        ] {
            run(Command::new(program("openssl"))
                .args(arguments.split(' '))
                .current_dir(self.0.path()));
        }
        self.0.join("old.pem")
    }

    pub fn authority(&self) -> PathBuf {
        self.0.join("authority.pem")
    }

    pub fn certificate(&self) -> PathBuf {
        self.0.join("host.pem")
    }

    pub fn key(&self) -> PathBuf {
        self.0.join("host.key")
    }
}
