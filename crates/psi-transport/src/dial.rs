//! The connecting side of TCP and TLS.

use std::{io, sync::Arc, time::Duration};

use rustls::pki_types::ServerName;
use tokio::{
    io::BufReader,
    net::TcpStream,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsConnector;

use crate::{Address, Error, IDLE_TIMEOUT, Pin, Stream, tls};

/// How long a refused connection is retried: the server may be about to start.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// rustls reads a few kilobytes at a time, which without a buffer is a system call each.
const READ_BUFFER: usize = 256 << 10;

/// Connects over TLS 1.3 and checks the server against the address. The token is not yet sent.
pub async fn dial(address: &Address) -> Result<impl Stream + use<>, Error> {
    dial_and_identify(address).await.map(|(stream, _)| stream)
}

/// Like [`dial`], and also gives the pin of the key that the server proved to have, whether or not
/// the address has one.
pub async fn dial_and_identify(address: &Address) -> Result<(impl Stream + use<>, Pin), Error> {
    let unreachable = |cause| Error::Unreachable { endpoint: address.endpoint(), cause };
    let name = ServerName::try_from(address.host.clone());
    let name = name.map_err(|cause| unreachable(io::Error::other(cause)))?;
    let stream = timeout(CONNECT_TIMEOUT, connect(address)).await;
    let stream = stream.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(unreachable)?;
    stream.set_nodelay(true)?;
    let stream = BufReader::with_capacity(READ_BUFFER, stream);

    let connector = TlsConnector::from(Arc::new(tls::client_config(address.pin)));
    let handshake = timeout(IDLE_TIMEOUT, connector.connect(name, stream));
    let stream = handshake.await.map_err(|_| Error::Silent)?.map_err(explain)?;
    let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let pin = leaf.ok_or(rustls::Error::NoCertificatesPresented).and_then(Pin::of);
    Ok((stream, pin.map_err(|cause| Error::Tls(io::Error::other(cause)))?))
}

async fn connect(address: &Address) -> io::Result<TcpStream> {
    let give_up = Instant::now() + PATIENCE;
    loop {
        match TcpStream::connect((address.host.as_str(), address.port)).await {
            Err(error)
                if error.kind() == io::ErrorKind::ConnectionRefused && Instant::now() < give_up =>
            {
                sleep(RETRY_PAUSE).await;
            }
            result => return result,
        }
    }
}

fn explain(error: io::Error) -> Error {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(cause)) if *cause == tls::WRONG_PIN => {
            Error::WrongPin
        }
        Some(rustls::Error::InvalidCertificate(cause)) => Error::Untrusted(cause.to_string()),
        _ => Error::Tls(error),
    }
}
