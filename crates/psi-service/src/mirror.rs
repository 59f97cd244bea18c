//! Fetches a publication's files from a static HTTP server.
//!
//! A mirror is not trusted, and neither is whoever names it. It gets plain GETs with no
//! credentials, cookies or proxy, and its redirects are not followed.

use std::{
    env, fmt, fs,
    io::{self, Read},
    str::FromStr,
    time::Duration,
};

use bytes::Bytes;
use psi_store::{Id, PieceRef};
use psi_transport::IDLE_TIMEOUT;
use ureq::{
    Agent, BodyReader,
    config::ConfigBuilder,
    http::{StatusCode, Uri},
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
    typestate::AgentScope,
};

use crate::{Error, wire::CHUNK};

const URL_LIMIT: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A response is cut off and resumed after this long, so that a trickle cannot last for ever.
const RESPONSE_TIME: Duration = Duration::from_secs(60);
/// A piece is given up after this many responses that each brought less than a chunk.
const POOR_RESPONSES: u8 = 3;

/// The URL of a publication: `http` or `https`, a host, and perhaps a port and a plain path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mirror(String);

/// Text that is no mirror's URL. The message never repeats the text, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a mirror is http(s)://HOST[:PORT][/PATH], with no user, query, escape or dot segment")]
#[non_exhaustive]
pub struct MirrorError;

/// Connections to a mirror. All its methods block.
#[derive(Clone)]
pub(crate) struct Fetcher {
    pub(crate) mirror: Mirror,
    agent: Agent,
}

/// Why a mirror did not deliver.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it lacks a file, so it may be out of date")]
    Missing,
    #[error("a piece does not match its hash")]
    Forged,
    #[error("it answers with status {0}")]
    Status(u16),
    #[error("{}", .0.to_string().escape_debug())]
    Http(#[from] ureq::Error),
    #[error("its responses keep breaking off")]
    Cut,
}

/// One piece on its way.
pub(crate) struct Transfer {
    fetcher: Fetcher,
    piece: PieceRef,
    position: u64,
    /// The open response, and the position at which it began.
    response: Option<(BodyReader<'static>, u64)>,
    poor_responses: u8,
}

impl FromStr for Mirror {
    type Err = MirrorError;

    fn from_str(text: &str) -> Result<Self, MirrorError> {
        let url = text.trim_end_matches('/');
        let rest =
            url.strip_prefix("https://").or(url.strip_prefix("http://")).ok_or(MirrorError)?;
        let only = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let mut parts = rest.split('/');
        let plain = url.len() <= URL_LIMIT
            && parts.next().is_some_and(|authority| only(authority, "-._:[]"))
            && parts.all(|segment| only(segment, "-._~") && !matches!(segment, "." | ".."))
            && url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        plain.then(|| Self(url.to_owned())).ok_or(MirrorError)
    }
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Fetcher {
    pub(crate) fn new(mirror: Mirror) -> Self {
        Self {
            mirror,
            agent: http_settings().timeout_recv_body(Some(RESPONSE_TIME)).build().into(),
        }
    }

    /// Starts to fetch a piece from an offset on. The caller checks the bytes.
    pub(crate) fn transfer(&self, piece: PieceRef, position: u64) -> Transfer {
        Transfer { fetcher: self.clone(), piece, position, response: None, poor_responses: 0 }
    }

    /// A whole piece, checked.
    pub(crate) fn piece(&self, piece: PieceRef) -> Result<Bytes, Fault> {
        let (mut transfer, mut bytes) = (self.transfer(piece, 0), Vec::new());
        while let Some(chunk) = transfer.next()? {
            bytes.extend(chunk);
        }
        if Id::of(&bytes) == piece.id { Ok(bytes.into()) } else { Err(Fault::Forged) }
    }

    /// The publication's manifest, unchecked.
    #[cfg(feature = "server")]
    pub(crate) fn manifest(&self) -> Result<Bytes, Fault> {
        let mut response = self.get(psi_store::Publication::NAME, ("cache-control", "no-cache"))?;
        let body = response.body_mut().with_config().limit(crate::wire::REPLY_LIMIT as u64);
        Ok(body.read_to_vec()?.into())
    }

    pub(crate) fn error(&self, fault: &Fault) -> Error {
        Error::Mirror { mirror: self.mirror.clone(), cause: fault.to_string() }
    }

    fn get(
        &self,
        name: &str,
        (header, value): (&str, &str),
    ) -> Result<ureq::http::Response<ureq::Body>, Fault> {
        let url = format!("{}/{name}", self.mirror);
        let response = self.agent.get(url).header(header, value).call()?;
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            // A bucket that may not be listed says 403 of a file that it lacks.
            403 | 404 | 410 => Err(Fault::Missing),
            other => Err(Fault::Status(other)),
        }
    }
}

impl Transfer {
    /// The next bytes, until all have come. A response that breaks off is resumed.
    pub(crate) fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        while self.position < self.piece.len {
            let (mut body, start) = match self.response.take() {
                Some(open) => open,
                None => (self.request()?, self.position),
            };
            let wanted = (self.piece.len - self.position).min(CHUNK as u64);
            let mut chunk = Vec::with_capacity(wanted as usize);
            // After a failure, the chunk holds what came before it.
            _ = body.by_ref().take(wanted).read_to_end(&mut chunk);
            self.position += chunk.len() as u64;
            if chunk.len() as u64 == wanted {
                self.response = Some((body, start));
            } else if self.position - start < CHUNK as u64 {
                self.poor_responses += 1;
            }
            if !chunk.is_empty() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    fn request(&self) -> Result<BodyReader<'static>, Fault> {
        if self.poor_responses == POOR_RESPONSES {
            return Err(Fault::Cut);
        }
        let (name, range) = (self.piece.id.published_name(), format!("bytes={}-", self.position));
        let response = self.fetcher.get(&name, ("range", &range))?;
        // A server that does not know ranges starts from the beginning.
        let skipped = if response.status() == StatusCode::OK { self.position } else { 0 };
        let mut body = response.into_body().into_reader();
        io::copy(&mut body.by_ref().take(skipped), &mut io::sink()).map_err(|_| Fault::Cut)?;
        Ok(body)
    }
}

/// What all our HTTP clients have in common. Certificates must come from a public authority, or
/// from one in the file that `SSL_CERT_FILE` names.
pub(crate) fn http_settings() -> ConfigBuilder<AgentScope> {
    let file = env::var_os("SSL_CERT_FILE").and_then(|path| fs::read(path).ok());
    let roots = file.map_or(RootCerts::WebPki, |pem| {
        RootCerts::from(parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        }))
    });
    // ring, as for our own connections, but with TLS 1.2 too: many web servers have nothing newer.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
    Agent::config_builder()
        .tls_config(tls.root_certs(roots).build())
        .user_agent("")
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_recv_response(Some(IDLE_TIMEOUT))
        .timeout_per_read(Some(IDLE_TIMEOUT))
        .timeout_per_write(Some(IDLE_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_urls_are_mirrors() {
        for url in ["http://cdn.example", "https://cdn.example:8443/a/b.c", "http://[::1]:80/~a"] {
            assert_eq!(format!("{url}/").parse::<Mirror>().unwrap().to_string(), url);
        }
        let long = format!("http://cdn.example/{}", "a".repeat(URL_LIMIT));
        let tails = ["?a=", "#", "/..", "/a/./b", "/%2e%2e", "/a;b", "//a", "/a b", "\r\nx: y"];
        let others = ["", "http://", "http://:80", "file:///a", "ftp://a", "http://u:p@a", &long];
        let tails = tails.map(|tail| format!("http://cdn.example{tail}"));
        for url in tails.iter().map(String::as_str).chain(others) {
            assert_eq!(url.parse::<Mirror>(), Err(MirrorError), "{url}");
        }
    }
}
