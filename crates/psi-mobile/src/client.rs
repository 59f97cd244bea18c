//! The object that apps hold.

use psi_service::{Address, Region, Stats};

use crate::{Contacts, Discovery, ProgressListener, PsiError, SetInfo, task};

/// A client of one server, for the life of the app. Each call opens a connection of its own.
#[derive(Debug, uniffi::Object)]
pub struct Client(psi_service::Client);

#[uniffi::export]
impl Client {
    /// Takes the `psi://` address that the server printed.
    ///
    /// The snapshot and precomputed material are kept in the cache directory, which must be left
    /// out of backups; without one, the snapshot stays in memory. With the addresses of two lookup
    /// servers that do not collude, there is no snapshot to download.
    #[uniffi::constructor(default(cache_directory = None, pir_servers = []))]
    pub fn new(
        address: &str,
        cache_directory: Option<String>,
        pir_servers: Vec<String>,
    ) -> Result<Self, PsiError> {
        let mut client = psi_service::Client::new(parse(address)?).skip_unusable(true);
        if let Some(directory) = cache_directory {
            client = client.cache_directory(directory);
        }
        match &pir_servers[..] {
            [] => Ok(Self(client)),
            [first, second] => Ok(Self(client.pir(parse(first)?, parse(second)?))),
            _ => Err(PsiError::invalid("PIR needs the addresses of two lookup servers")),
        }
    }

    /// Checks the address, and gives the public facts about the set without downloading it.
    pub async fn connect(&self) -> Result<SetInfo, PsiError> {
        task::run(self.0.clone(), None, |client| async move {
            let session = client.connect().await?;
            let info = session.info().into();
            session.close().await;
            Ok(info)
        })
        .await
    }

    /// Brings the snapshot up to date now, say on Wi-Fi, so that discovery need not.
    #[uniffi::method(default(listener = None))]
    pub async fn sync(
        &self,
        listener: Option<Box<dyn ProgressListener>>,
    ) -> Result<Stats, PsiError> {
        task::run(self.0.clone(), listener, |client| async move {
            let mut session = client.connect().await?;
            session.sync().await?;
            Ok(session.close().await)
        })
        .await
    }

    /// Tops up the material in the cache directory, so that discovering this many contacts has no
    /// base phase. Gives the number that there is material for: none if the protocol needs none.
    #[uniffi::method(default(listener = None))]
    pub async fn precompute(
        &self,
        contacts: u32,
        listener: Option<Box<dyn ProgressListener>>,
    ) -> Result<u64, PsiError> {
        task::run(self.0.clone(), listener, move |client| async move {
            let mut session = client.connect().await?;
            let ready = session.precompute(contacts.into()).await?;
            session.close().await;
            Ok(ready)
        })
        .await
    }

    /// Finds which contacts, spelled as in the address book, the set holds.
    ///
    /// The region, such as `DE`, is where phone numbers without a country code are from; an empty
    /// one, which Android gives without a SIM card, is none. No entry can fail the call.
    #[uniffi::method(default(region = None, listener = None))]
    pub async fn discover(
        &self,
        contacts: Contacts,
        region: Option<String>,
        listener: Option<Box<dyn ProgressListener>>,
    ) -> Result<Discovery, PsiError> {
        let mut client = self.0.clone();
        if let Some(region) = region.filter(|region| !region.is_empty()) {
            client = client.region(region.parse::<Region>().map_err(PsiError::invalid)?);
        }
        task::run(client, listener, |client| async move {
            let session = client.connect().await?;
            let label_names = session.info().label_names;
            Ok(Discovery::new(label_names, session.intersect(contacts.0).await?))
        })
        .await
    }
}

fn parse(address: &str) -> Result<Address, PsiError> {
    address.parse().map_err(PsiError::invalid)
}
