//! One connection to Valkey that all sessions share, made again after a failure.

use std::time::Duration;

use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, InfoDict, aio::MultiplexedConnection};
use tokio::{sync::Mutex, time::Instant};

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Link {
    client: redis::Client,
    /// The outcome of the last attempt to connect, and when it ended.
    last: Mutex<Option<(Instant, Result<MultiplexedConnection, String>)>>,
}

impl Link {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        // The parser's message could quote the password.
        let client = redis::Client::open(url).map_err(|_| {
            Error::Unsupported(
                "the state's URL is invalid; write redis://USER:PASSWORD@HOST:PORT/DB",
            )
        })?;
        Ok(Self { client, last: Mutex::default() })
    }

    pub(super) async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Error> {
        let (made, mut connection) = self.connection().await?;
        let cause = match command.query_async(&mut connection).await {
            Ok(reply) => return Ok(reply),
            Err(cause) => cause,
        };
        // Whatever the failure, the name may lead to another primary by now.
        self.last.lock().await.take_if(|(last, _)| *last == made);
        Err(self.failure(cause))
    }

    pub(super) fn failure(&self, cause: impl ToString) -> Error {
        let place = format!("Valkey at {}", self.client.get_connection_info().addr());
        Error::State { place, cause: cause.to_string() }
    }

    /// Those who waited for an attempt that failed share its failure.
    async fn connection(&self) -> Result<(Instant, MultiplexedConnection), Error> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        let (made, outcome) = match &*last {
            Some(last) if last.1.is_ok() || last.0 > asked => last.clone(),
            _ => {
                let outcome = self.connect().await.map_err(|cause| cause.to_string());
                last.insert((Instant::now(), outcome)).clone()
            }
        };
        Ok((made, outcome.map_err(|cause| self.failure(cause))?))
    }

    async fn connect(&self) -> redis::RedisResult<MultiplexedConnection> {
        static WARNED: std::sync::Once = std::sync::Once::new();
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        let mut connection =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;
        let info: InfoDict = redis::cmd("INFO").query_async(&mut connection).await?;
        let is = |field, value: &str| info.get::<String>(field).is_some_and(|found| found == value);
        if !is("aof_enabled", "1") || !is("maxmemory_policy", "noeviction") {
            WARNED.call_once(|| {
                tracing::warn!(
                    "Valkey may forget budgets; set appendonly yes, appendfsync always and \
                     maxmemory-policy noeviction"
                );
            });
        }
        Ok(connection)
    }
}
