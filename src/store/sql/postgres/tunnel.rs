//! TLS that trusts only the authorities in `sslrootcert`, as libpq's does.
//!
//! sqlx adds the system's authorities to that file, and accepts neither a TLS configuration nor a
//! socket. So the handshake is made here, and sqlx reaches the stream through a loopback connection.

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

use crate::entropy::{SystemEntropy, generate_bytes};

/// The protocol's `SSLRequest` message: its length, and its request code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// PostgreSQL's limit on the size of a startup message.
const MAX_STARTUP_MESSAGE_BYTES: u32 = 10_000;

#[derive(Clone)]
pub(super) struct TlsTunnel {
    /// `hostaddr`, which replaces the lookup of the host name.
    pub address: Option<IpAddr>,
    pub root_certificates: PathBuf,
    /// The client's certificate chain and key.
    pub client_identity: Option<(PathBuf, PathBuf)>,
    pub requires_tls: bool,
    pub verifies_host_name: bool,
}

impl TlsTunnel {
    pub async fn connect(&self, options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
        // The files are read for each connection, so that a renewed certificate needs no restart.
        let connector = TlsConnector::from(Arc::new(self.build_client_config().map_err(sqlx::Error::Tls)?));
        let host = options.get_host().trim_matches(['[', ']']);
        let mut stream = match self.address {
            Some(address) => TcpStream::connect((address, options.get_port())).await?,
            None => TcpStream::connect((host, options.get_port())).await?,
        };
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        match stream.read_u8().await? {
            b'S' => {
                let name = ServerName::try_from(host.to_owned()).map_err(|error| sqlx::Error::Tls(error.into()))?;
                connect_over_stream(connector.connect(name, stream).await?, options).await
            }
            b'N' if !self.requires_tls => connect_over_stream(stream, options).await,
            _ => Err(sqlx::Error::Tls("server does not support TLS".into())),
        }
    }

    fn build_client_config(&self) -> Result<ClientConfig, BoxDynError> {
        let mut roots = RootCertStore::empty();
        for certificate in read_certificates("sslrootcert", &self.root_certificates)? {
            roots.add(certificate)?;
        }
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = if self.verifies_host_name {
            builder.with_webpki_verifier(verifier)
        } else {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(ChainVerifier(verifier)))
        };
        let Some((certificate, key)) = &self.client_identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| format!("cannot read sslkey: {error}"))?;
        Ok(builder.with_client_auth_cert(read_certificates("sslcert", certificate)?, key)?)
    }
}

fn read_certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => Err(format!("{parameter} contains no PEM certificate")),
        result => result.map_err(|error| format!("cannot read {parameter}: {error}")),
    }
}

/// Any local user can connect to the loopback port, and must not get a stream that a client
/// certificate has authenticated. sqlx identifies itself with a nonce as its `application_name`.
async fn connect_over_stream(
    mut server: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    options: &PgConnectOptions,
) -> sqlx::Result<PgConnection> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let nonce = const_hex::encode(generate_bytes::<16>(&SystemEntropy));
    let local_options = options.clone().hostaddr(Ipv4Addr::LOCALHOST).port(listener.local_addr()?.port());
    let local_options = local_options.ssl_mode(PgSslMode::Disable).application_name(&nonce);
    let start_relay = async {
        let (mut client, _) = listener.accept().await?;
        client.set_nodelay(true)?;
        let mut body = vec![0; client.read_u32().await?.clamp(4, MAX_STARTUP_MESSAGE_BYTES) as usize - 4];
        client.read_exact(&mut body).await?;
        let index = body.windows(nonce.len()).position(|bytes| bytes == nonce.as_bytes());
        let index = index.ok_or_else(|| io::Error::other("another process connected to the TLS tunnel"))?;
        body.splice(index..index + nonce.len(), options.get_application_name().unwrap_or_default().bytes());
        server.write_all(&[&(body.len() as u32 + 4).to_be_bytes(), &body[..]].concat()).await?;
        server.flush().await?;
        tokio::spawn(relay_until_closed(client, server));
        Ok(())
    };
    Ok(tokio::try_join!(local_options.connect(), start_relay)?.0)
}

/// Closes both sides as soon as one closes, since the other may be unreachable.
async fn relay_until_closed(mut client: TcpStream, server: impl AsyncRead + AsyncWrite) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), io::split(server));
    tokio::select! {
        _ = io::copy(&mut from_client, &mut to_server) => {}
        _ = io::copy(&mut from_server, &mut to_client) => {}
    }
}

/// `verify-ca`. The inner verifier checks the host name last, so that error implies a valid chain.
#[derive(Debug)]
struct ChainVerifier(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for ChainVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
