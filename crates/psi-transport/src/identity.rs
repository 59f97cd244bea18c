//! A server's certificate and key, and the accepting side of TLS.

use std::{fmt, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject},
    version::TLS13,
};
use tokio_rustls::TlsAcceptor;
use zeroize::Zeroizing;

use crate::{Error, Pin, Stream, tls};

/// What a server proves itself with.
#[derive(Clone)]
pub struct Identity {
    acceptor: TlsAcceptor,
    pin: Pin,
}

impl Identity {
    /// A self-signed Ed25519 certificate. The same secret seed always gives the same pin.
    pub fn from_seed(seed: &[u8; 32]) -> Result<Self, Error> {
        // The PKCS #8 wrapping of an Ed25519 seed (RFC 8410, section 10.3).
        const PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        let wrapped = Zeroizing::new([PKCS8, seed].concat());
        let key = PrivatePkcs8KeyDer::from(wrapped.as_slice());
        let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519);
        let pair = Zeroizing::new(pair.map_err(unusable)?);
        let certificate = rcgen::CertificateParams::default().self_signed(&*pair);
        Self::new(vec![certificate.map_err(unusable)?.into()], key.clone_key().into())
    }

    /// The operator's own PEM certificate chain, leaf first, and its PEM private key.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain: Result<_, _> = CertificateDer::pem_slice_iter(chain).collect();
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| unusable("no private key"))?;
        Self::new(chain.map_err(unusable)?, key)
    }

    /// The pin that clients check.
    pub fn pin(&self) -> Pin {
        self.pin
    }

    /// Runs the server's side of the TLS handshake.
    pub async fn accept<S: Stream>(&self, stream: S) -> Result<impl Stream + use<S>, Error> {
        self.acceptor.accept(stream).await.map_err(Error::Tls)
    }

    fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, Error> {
        let leaf = chain.first().ok_or_else(|| unusable("no certificate"))?;
        let pin = Pin::of(leaf).map_err(unusable)?;
        let mut config = ServerConfig::builder_with_provider(tls::provider())
            .with_protocol_versions(&[&TLS13])
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(unusable)?;
        // Resumption would let the server link a client's runs.
        config.send_tls13_tickets = 0;
        Ok(Self { acceptor: Arc::new(config).into(), pin })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("pin", &self.pin).finish_non_exhaustive()
    }
}

fn unusable(cause: impl ToString) -> Error {
    Error::Certificate(cause.to_string())
}
