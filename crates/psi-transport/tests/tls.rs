//! TLS on loopback: pins, the operator's certificates and a late server.
#![cfg(feature = "server")]

use std::{sync::Arc, time::Duration};

use psi_transport::{Address, Error, Identity, Pin, dial};
use rustls::{
    ServerConfig,
    pki_types::PrivatePkcs8KeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;

fn address(port: u16, pin: Option<Pin>) -> Address {
    Address { host: "127.0.0.1".to_owned(), port, token: None, pin }
}

async fn handshake(identity: &Identity, pin: Option<Pin>) -> Result<(), Error> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = address(listener.local_addr().unwrap().port(), pin);
    let accept = async { identity.accept(listener.accept().await.unwrap().0).await };
    tokio::join!(dial(&address), accept).0.map(drop)
}

#[tokio::test]
async fn only_the_pinned_key_is_accepted() {
    let [ours, restarted, other] = [1, 1, 2].map(|seed| Identity::from_seed(&[seed; 32]).unwrap());
    handshake(&restarted, Some(ours.pin())).await.unwrap();
    assert!(matches!(handshake(&other, Some(ours.pin())).await, Err(Error::WrongPin)));
    assert!(matches!(handshake(&ours, None).await, Err(Error::Untrusted(_))));
}

#[tokio::test]
async fn the_pinned_certificate_is_of_no_use_without_its_key() {
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    let pem = ours.signing_key.serialize_pem();
    let pin = Identity::from_pem(ours.cert.pem().as_bytes(), pem.as_bytes()).unwrap().pin();
    for (key, accepted) in [(&ours.signing_key, true), (&other.signing_key, false)] {
        let provider = psi_transport::provider();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let key = provider.key_provider.load_private_key(key).unwrap();
        let shown = SingleCertAndKey::from(CertifiedKey::new(vec![ours.cert.der().clone()], key));
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(shown));
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = address(listener.local_addr().unwrap().port(), Some(pin));
        let accept = async { acceptor.accept(listener.accept().await.unwrap().0).await };
        assert_eq!(tokio::join!(dial(&address), accept).0.is_ok(), accepted);
    }
}

#[tokio::test]
async fn an_operators_certificate_is_served_only_with_its_own_key() {
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    let load = |key: &rcgen::KeyPair| {
        Identity::from_pem(ours.cert.pem().as_bytes(), key.serialize_pem().as_bytes())
    };
    let identity = load(&ours.signing_key).unwrap();
    handshake(&identity, Some(identity.pin())).await.unwrap();
    assert!(matches!(load(&other.signing_key), Err(Error::Certificate(_))));
    assert!(matches!(Identity::from_pem(b"", b""), Err(Error::Certificate(_))));
}

#[tokio::test]
async fn the_client_waits_for_a_server_that_is_starting() {
    let identity = Identity::from_seed(&[1; 32]).unwrap();
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = address(socket.local_addr().unwrap().port(), Some(identity.pin()));
    let late = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        identity.accept(socket.listen(1).unwrap().accept().await.unwrap().0).await
    };
    let (client, server) = tokio::join!(dial(&address), late);
    assert!(client.is_ok() && server.is_ok());
}
