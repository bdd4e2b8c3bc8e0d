//! Opens sockets, with or without TLS.

use std::fmt::Display;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, CertificateError};

use super::address::{Server, Setup};
use super::{RedisOptions, tls};
use crate::Error;

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub(super) struct Dialer {
    connector: Option<TlsConnector>,
    /// The name that every certificate must have, if the user has given one.
    server_name: Option<String>,
    /// The hosts in a Sentinel or Cluster URL. Those servers announce each other by IP address,
    /// which certificates seldom have, so a certificate for one of these hosts will do for them.
    url_hosts: Vec<String>,
}

impl Dialer {
    /// Certificates are read only if some server needs them.
    pub fn new(options: &RedisOptions, setup: &Setup) -> Result<Self, Error> {
        let bad = |fault: &dyn Display| Error::Invalid(format!("bad TLS settings: {fault}"));
        let config = setup
            .uses_tls()
            .then(|| tls::client_config(options))
            .transpose();
        let connector = config
            .map_err(|error| bad(&error))?
            .map(|config| Arc::new(config).into());
        if let Some(name) = &options.server_name
            && ServerName::try_from(&**name).is_err()
        {
            return Err(bad(&format!("`{name}` is not a host name")));
        }
        let mut url_hosts: Vec<_> = setup.seeds().iter().map(|seed| seed.host.clone()).collect();
        url_hosts.retain(|host| !is_ip_address(host));
        url_hosts.dedup();
        Ok(Self {
            connector,
            server_name: options.server_name.clone(),
            url_hosts,
        })
    }

    pub async fn dial(&self, server: &Server) -> io::Result<Box<dyn Socket>> {
        let name = self.server_name.as_ref().unwrap_or(&server.host);
        let error = match self.dial_as(server, name).await {
            Err(error) if is_for_another_name(&error) && self.server_name.is_none() => error,
            outcome => return outcome,
        };
        if is_ip_address(&server.host) {
            for name in &self.url_hosts {
                match self.dial_as(server, name).await {
                    Err(error) if is_for_another_name(&error) => {}
                    outcome => return outcome,
                }
            }
        }
        let advice = "give its name by --redis-server-name or RedisOptions::server_name";
        Err(io::Error::other(format!("{error}; {advice}")))
    }

    async fn dial_as(&self, server: &Server, name: &str) -> io::Result<Box<dyn Socket>> {
        let socket = TcpStream::connect((&*server.host, server.port)).await?;
        socket.set_nodelay(true)?;
        let Some(connector) = self.connector.as_ref().filter(|_| server.tls) else {
            return Ok(Box::new(socket));
        };
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(connector.connect(name, socket).await?))
    }
}

fn is_ip_address(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok()
}

fn is_for_another_name(error: &io::Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(
        error.get_ref().and_then(|inner| inner.downcast_ref()),
        Some(rustls::Error::InvalidCertificate(
            NotValidForName | NotValidForNameContext { .. }
        ))
    )
}
