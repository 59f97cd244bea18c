//! Addresses, URLs, the PROXY header, greetings and frames.

/// The listener calls this on a socket, so no public function leads to it without one.
#[path = "../../../crates/psi-service/src/server/proxy.rs"]
mod proxy;

use ppp::{v1, v2};
use psi_service::Mirror;
use psi_transport::{Address, Connection, Error, Greeting, Identity, Token};
use tokio::io::{AsyncReadExt, duplex};

use crate::{
    Decoder,
    sessions::{recording, shown},
    sets::block_on,
};

pub(super) const DECODERS: &[Decoder] = &[
    Decoder { run: address, seeds: addresses, mutations: 500 },
    Decoder { run: mirror, seeds: mirrors, mutations: 500 },
    Decoder { run: proxy_header, seeds: proxy_headers, mutations: 500 },
    Decoder { run: from_client, seeds: client_streams, mutations: 200 },
    Decoder { run: from_server, seeds: server_streams, mutations: 200 },
];

const BODY_LIMIT: usize = 1000;

type Message = (u64, String);
type Link = Connection<Message, Message>;

fn address(input: &[u8]) -> Option<()> {
    let address: Address = shown(str::from_utf8(input).ok()?.parse())?;
    assert_eq!(address.expose().parse().as_ref(), Ok(&address));
    assert_eq!(address.to_string().parse(), Ok(Address { token: None, ..address }));
    Some(())
}

fn addresses() -> Vec<Vec<u8>> {
    let (token, pin) = (Token::new([1; 16]), Identity::from_seed(&[2; 32]).unwrap().pin());
    let hosts = [
        ("psi.example", Some(token), Some(pin)),
        ("2001:db8::1", None, Some(pin)),
        ("192.0.2.1", None, None),
    ];
    let address =
        |(host, token, pin): (&str, _, _)| Address { host: host.into(), port: 7740, token, pin };
    hosts.map(|host| address(host).expose().into_bytes()).into()
}

fn mirror(input: &[u8]) -> Option<()> {
    let mirror: Mirror = str::from_utf8(input).ok()?.parse().ok()?;
    let url = mirror.to_string();
    assert!(!url.contains(['@', '?', '#', '%', '\\']), "{url}");
    assert!(url.split('/').skip(3).all(|segment| segment != ".."), "{url}");
    assert_eq!(url.parse(), Ok(mirror));
    Some(())
}

fn mirrors() -> Vec<Vec<u8>> {
    ["https://mirror.example/a/b.c/", "http://[2001:db8::1]:8080"].map(Vec::from).into()
}

/// What follows a header must neither change its meaning nor be taken with it.
fn proxy_header(input: &[u8]) -> Option<()> {
    let mut rest = input;
    let client = block_on(proxy::read_header(&mut rest)).ok()?;
    let followed = [&input[..input.len() - rest.len()], b"\x16\r\n"].concat();
    let mut rest = &followed[..];
    assert_eq!(block_on(proxy::read_header(&mut rest)).unwrap(), client);
    assert_eq!(rest, b"\x16\r\n");
    Some(())
}

fn proxy_headers() -> Vec<Vec<u8>> {
    let mut headers = vec![v1::Addresses::Unknown.to_string().into_bytes()];
    for address in ["192.0.2.7:4096", "[2001:db8::7]:4096"] {
        let address: std::net::SocketAddr = address.parse().unwrap();
        headers.push(v1::Addresses::from((address, address)).to_string().into_bytes());
        let command = v2::Version::Two | v2::Command::Proxy;
        let binary = v2::Builder::with_addresses(command, v2::Protocol::Stream, (address, address));
        headers.push(binary.write_tlv(v2::Type::NoOp, &[1]).unwrap().build().unwrap());
    }
    headers
}

fn from_client(input: &[u8]) -> Option<()> {
    block_on(async {
        let greeting = shown(Greeting::read(recording(input.to_vec())).await)?;
        drain(greeting.accept(BODY_LIMIT), input.len()).await
    })
}

fn client_streams() -> Vec<Vec<u8>> {
    let stream = |token: Option<Token>| {
        let (near, far) = duplex(BODY_LIMIT);
        block_on(async { spoken(Connection::open(near, token.as_ref(), 0), far).await })
    };
    [None, Some(Token::new([1; 16]))].map(stream).into()
}

fn from_server(input: &[u8]) -> Option<()> {
    let stream = recording(input.to_vec());
    block_on(async { drain(Connection::open(stream, None, BODY_LIMIT), input.len()).await })
}

fn server_streams() -> Vec<Vec<u8>> {
    let (near, far) = duplex(BODY_LIMIT);
    let stream = tokio::io::join(crate::sessions::CLIENT_GREETING, near);
    vec![block_on(async { spoken(Greeting::read(stream).await.unwrap().accept(0), far).await })]
}

async fn drain(mut link: Link, input_len: usize) -> Option<()> {
    let end = loop {
        match link.receiver.receive().await {
            Ok((_, body)) => assert!(body.len() <= BODY_LIMIT),
            Err(error) => break error,
        }
    };
    assert!(link.traffic().received <= input_len as u64);
    link.close().await;
    shown(if matches!(end, Error::Closed) { Ok(()) } else { Err(end) })
}

/// The bytes that reach the far end when a link sends two frames.
async fn spoken(link: Link, mut far: impl AsyncReadExt + Unpin) -> Vec<u8> {
    for body in ["", "a body"] {
        link.sender.send(&(300, "a message".into()), body).await.unwrap();
    }
    link.close().await;
    let mut bytes = Vec::new();
    far.read_to_end(&mut bytes).await.unwrap();
    bytes
}
