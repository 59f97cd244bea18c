//! `psi://TOKEN@HOST:PORT/PIN`: where a server is, who it is, and leave to query it.

use std::{fmt, str::FromStr};

use data_encoding::BASE32_DNSSEC as BASE32;
use rustls::pki_types::ServerName;

use crate::{Pin, Token};

/// A server's address. It needs no quoting in a shell.
///
/// `Display` and `Debug` leave the token out; [`Address::expose`] gives the whole address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A DNS name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Absent for a public server.
    pub token: Option<Token>,
    /// Without a pin, the certificate must come from a public authority and name the host.
    pub pin: Option<Pin>,
}

/// Text that is no address. The message never repeats the text, which may hold a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the address {0}; copy the whole psi://TOKEN@HOST:PORT/PIN line that the server printed")]
pub struct AddressError(&'static str);

impl Address {
    /// The whole address, token included.
    pub fn expose(&self) -> String {
        let token = self.token.as_ref().map(|token| BASE32.encode(token.expose()) + "@");
        let pin = self.pin.map(|pin| format!("/{}", BASE32.encode(&pin.0)));
        format!("psi://{}{}{}", token.unwrap_or_default(), self.endpoint(), pin.unwrap_or_default())
    }

    /// `HOST:PORT`.
    pub fn endpoint(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// What identifies the server: its pin, or else the name that its certificate must hold.
    pub fn server_id(&self) -> String {
        self.pin.map_or_else(|| self.endpoint(), |pin| BASE32.encode(&pin.0))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Self { token: None, ..self.clone() }.expose())
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let rest = text.trim().strip_prefix("psi://");
        let rest = rest.ok_or(AddressError("does not start with psi://"))?;
        let (token, rest) = rest.split_once('@').unwrap_or(("", rest));
        let (endpoint, pin) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = endpoint.rsplit_once(':').ok_or(AddressError("has no port"))?;
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        ServerName::try_from(host).map_err(|_| AddressError("has an invalid host"))?;
        Ok(Self {
            host: host.to_owned(),
            port: port.parse().map_err(|_| AddressError("has an invalid port"))?,
            token: decode(token, "has a cut or mistyped token")?.map(Token::new),
            pin: decode(pin, "has a cut or mistyped pin")?.map(Pin),
        })
    }
}

fn decode<const N: usize>(
    text: &str,
    fault: &'static str,
) -> Result<Option<[u8; N]>, AddressError> {
    if text.is_empty() {
        return Ok(None);
    }
    let bytes = BASE32.decode(text.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.map(Some).ok_or(AddressError(fault))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(host: &str) -> Address {
        let (token, pin) = (Some(Token::new([0xff; 16])), Some(Pin([7; 32])));
        Address { host: host.to_owned(), port: 7878, token, pin }
    }

    #[test]
    fn addresses_round_trip() {
        for host in ["127.0.0.1", "::1", "psi.example.org"] {
            let whole = address(host);
            let public = Address { token: None, ..whole.clone() };
            let unpinned = Address { pin: None, ..whole.clone() };
            for address in [whole, public, unpinned] {
                assert_eq!(format!("{}\r\n", address.expose()).parse(), Ok(address));
            }
        }
    }

    #[test]
    fn only_expose_shows_the_token() {
        let address = address("::1");
        assert!(address.expose().contains("vvvv"));
        assert!(!format!("{address} {address:?}").contains("vvvv"));
        assert!(!format!("{address:?}").contains("255"));
    }

    #[test]
    fn a_cut_address_is_refused_without_showing_the_token() {
        let whole = address("localhost").expose();
        let pin_start = whole.rfind('/').unwrap() + 1;
        for end in (0..whole.find(":7878").unwrap()).chain(pin_start + 1..whole.len()) {
            let error = whole[..end].parse::<Address>().unwrap_err();
            assert!(!error.to_string().contains("vvvv"));
        }
    }
}
