//! The header in which a balancer names the client: HAProxy's PROXY protocol, versions 1 and 2.

use std::{io, net::IpAddr};

use ppp::{v1, v2};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// The longest header of version 1.
const LINE_LIMIT: u64 = 107;

/// Reads exactly the header. It names no client if the balancer speaks for itself.
pub(super) async fn read_header(
    stream: &mut (impl AsyncBufRead + Unpin),
) -> io::Result<Option<IpAddr>> {
    let invalid = || io::Error::other("no valid PROXY protocol header");
    let mut header = vec![0; v2::PROTOCOL_PREFIX.len()];
    stream.read_exact(&mut header).await?;
    if header.starts_with(v1::PROTOCOL_PREFIX.as_bytes()) {
        stream.take(LINE_LIMIT).read_until(b'\n', &mut header).await?;
        return Ok(match v1::Header::try_from(&header[..]).map_err(|_| invalid())?.addresses {
            v1::Addresses::Tcp4(addresses) => Some(addresses.source_address.into()),
            v1::Addresses::Tcp6(addresses) => Some(addresses.source_address.into()),
            v1::Addresses::Unknown => None,
        });
    }
    if header != v2::PROTOCOL_PREFIX {
        return Err(invalid());
    }
    let (kind, len) = (stream.read_u16().await?, stream.read_u16().await?);
    header.extend([kind, len].map(u16::to_be_bytes).as_flattened());
    stream.take(len.into()).read_to_end(&mut header).await?;
    let header = v2::Header::try_from(&header[..]).map_err(|_| invalid())?;
    Ok(match (header.command, header.addresses) {
        (v2::Command::Proxy, v2::Addresses::IPv4(addresses)) => {
            Some(addresses.source_address.into())
        }
        (v2::Command::Proxy, v2::Addresses::IPv6(addresses)) => {
            Some(addresses.source_address.into())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BINARY: &[u8] =
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\x02\x07\xc0\0\x02\x01\x10\0\x1e\x3c";

    #[tokio::test]
    async fn both_versions_name_the_client_and_leave_the_rest() {
        for (header, client) in [
            (BINARY, "192.0.2.7"),
            (b"PROXY TCP4 192.0.2.7 192.0.2.1 4096 7740\r\n", "192.0.2.7"),
            (b"PROXY TCP6 2001:db8::7 2001:db8::1 4096 7740\r\n", "2001:db8::7"),
            (b"PROXY UNKNOWN\r\n", ""),
            (b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0", ""),
        ] {
            let mut stream = &[header, b"rest"].concat()[..];
            assert_eq!(read_header(&mut stream).await.unwrap(), client.parse().ok());
            assert_eq!(stream, b"rest");
            for cut in 0..header.len() {
                assert!(read_header(&mut &header[..cut]).await.is_err(), "{client} {cut}");
            }
        }
        assert!(read_header(&mut &[0x16; 300][..]).await.is_err());
    }
}
