//! A publication in an S3 bucket.
//!
//! `object_store` signs and retries. Its requests go through the HTTP client that mirrors use, so
//! that there is only one in the build.

use std::{error::Error as _, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::BodyExt;
use object_store::{
    Attribute, Attributes, ClientConfigKey, ClientOptions, ObjectStore, ObjectStoreExt,
    RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    },
    path::Path,
    prefix::PrefixStore,
};
use psi_store::{Destination, Error, Publication};
use tokio::runtime::Handle;
use ureq::{Agent, http::Request};

use crate::{compute::blocking, mirror::http_settings, wire::REPLY_LIMIT};

/// How long a failing request is retried.
const PATIENCE: Duration = Duration::from_secs(10);

/// A prefix in a bucket of S3 or of a compatible store.
#[derive(Debug)]
pub struct Bucket {
    url: String,
    store: PrefixStore<AmazonS3>,
    runtime: Handle,
}

#[derive(Debug)]
struct Connector;

#[derive(Debug)]
struct Service(Agent);

impl Bucket {
    /// Takes `s3://BUCKET/PREFIX`, and all other settings from the `AWS_*` environment variables.
    /// Without an access key there, it asks for the credentials of the machine's role.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn from_env(url: &str) -> Result<Self, crate::Error> {
        let path = url.strip_prefix("s3://").unwrap_or_default();
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let valid = !bucket.is_empty() && bucket.chars().all(plain);
        let prefix = Path::parse(prefix).ok().filter(|_| valid);
        let prefix = prefix.ok_or(crate::Error::Unsupported("a bucket is s3://BUCKET/PREFIX"))?;
        let builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_http_connector(Connector)
            .with_retry(RetryConfig { retry_timeout: PATIENCE, ..RetryConfig::default() });
        let store = PrefixStore::new(builder.build().map_err(|error| failed(url, &error))?, prefix);
        Ok(Self { url: url.to_owned(), store, runtime: Handle::current() })
    }

    /// Gives `None` for a file or a bucket that does not exist.
    fn run<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<Option<T>, Error> {
        match self.runtime.block_on(request) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(|error| failed(&self.url, &error)),
        }
    }
}

impl Destination for Bucket {
    fn location(&self) -> String {
        self.url.clone()
    }

    fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        self.run(async { self.store.get(&name.into()).await?.bytes().await })
    }

    fn put(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        let caching =
            if name == Publication::NAME { "no-cache" } else { "max-age=31536000, immutable" };
        let (path, attributes) =
            (name.into(), Attributes::from_iter([(Attribute::CacheControl, caching)]));
        let put = self.store.put_opts(&path, bytes.into(), attributes.into());
        self.runtime.block_on(put).map(drop).map_err(|error| failed(&self.url, &error))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Error> {
        let listing = self.run(self.store.list_with_delimiter(Some(&folder.into())))?;
        let files = listing.into_iter().flat_map(|listing| listing.objects);
        Ok(files.filter_map(|file| file.location.filename().map(str::to_owned)).collect())
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.run(self.store.delete(&name.into())).map(drop)
    }
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let allow_http = options.get_config_value(&ClientConfigKey::AllowHttp);
        let settings = http_settings().https_only(allow_http.as_deref() != Some("true"));
        Ok(HttpClient::new(Service(settings.build().into())))
    }
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let ((head, body), agent) = (request.into_parts(), self.0.clone());
        let body = body.collect().await?.to_bytes();
        let exchange = blocking(move || {
            let response = match head.method.as_str() {
                "PUT" | "POST" => agent.run(Request::from_parts(head, &body[..])),
                _ => agent.run(Request::from_parts(head, ())),
            };
            let (head, mut body) = response?.into_parts();
            let body = body.with_config().limit(REPLY_LIMIT as u64).read_to_vec()?;
            Ok(HttpResponse::from_parts(head, body.into()))
        });
        exchange.await.map_err(|error: ureq::Error| match error {
            ureq::Error::Timeout(_) => HttpError::new(HttpErrorKind::Timeout, error),
            ureq::Error::Io(_) => HttpError::new(HttpErrorKind::Interrupted, error),
            _ => HttpError::new(HttpErrorKind::Unknown, error),
        })
    }
}

fn failed(url: &str, error: &object_store::Error) -> Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    Error::Destination { location: url.to_owned(), cause: cause.escape_debug().to_string() }
}
