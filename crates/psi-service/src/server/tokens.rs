//! Named tokens, stored hashed.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use psi_store::PrivateFile;
use psi_transport::Token;
use serde::{Deserialize, Serialize};

use crate::{Error, compute::blocking};

/// The name of the token in the address that a server prints.
pub(super) const DEFAULT: &str = "default";

pub(super) type TokenHash = [u8; 32];

/// A server's named tokens. Clones share them, and a running server follows changes.
#[derive(Clone, Debug)]
pub struct Tokens(PrivateFile);

/// What is known of a token.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenInfo {
    /// Its name, which appears in logs.
    pub name: String,
    /// Its items a day, unless it has the server's budget.
    pub budget: Option<u64>,
    /// When it was made. The default token is as old as the database.
    pub created: Option<SystemTime>,
    /// Whether it has been revoked, which is final.
    pub revoked: bool,
    /// The default token is not stored: the server derives it.
    pub(super) hash: Option<TokenHash>,
}

impl Tokens {
    /// The tokens in this directory, which is created when it is first written.
    pub fn directory(path: impl AsRef<Path>) -> Self {
        Self(PrivateFile::directory(path.as_ref()))
    }

    /// Tokens that last as long as the clones of this value.
    pub fn memory() -> Self {
        Self(PrivateFile::memory())
    }

    /// Makes a token, with a budget of its own if one is given. It cannot be shown again.
    pub async fn create(&self, name: &str, budget: Option<u64>) -> Result<Token, Error> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte);
        if !(1..=64).contains(&name.len()) || !name.bytes().all(plain) || name == DEFAULT {
            return Err(Error::Unsupported(
                "a token's name is 1 to 64 letters, digits and signs of ._-@, other than `default`",
            ));
        }
        let token = Token::new(rand::random());
        let created = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(super::state::now()));
        let (name, hash) = (name.to_owned(), Some(token.digest()));
        self.update(move |tokens| {
            if tokens.iter().any(|token| token.name == name && !token.revoked) {
                return Err(Error::TokenExists(name));
            }
            tokens.push(TokenInfo { name, budget, created, revoked: false, hash });
            Ok(())
        })
        .await?;
        Ok(token)
    }

    /// Ends a token's sessions and refuses it from now on. The name `default` means the token in
    /// the address that the server prints.
    pub async fn revoke(&self, name: &str) -> Result<(), Error> {
        let name = name.to_owned();
        self.update(move |tokens| {
            let token = tokens.iter_mut().rfind(|token| token.name == name);
            token.map(|token| token.revoked = true).ok_or(Error::NoToken(name))
        })
        .await
    }

    /// All tokens, the revoked ones too, oldest first.
    pub async fn list(&self) -> Result<Vec<TokenInfo>, Error> {
        let file = self.0.clone();
        let mut tokens = blocking(move || file.read()).await?.unwrap_or_default();
        start_with_default(&mut tokens);
        Ok(tokens)
    }

    async fn update(
        &self,
        change: impl FnOnce(&mut Vec<TokenInfo>) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let file = self.0.clone();
        let change = |tokens: &mut Vec<TokenInfo>| {
            start_with_default(tokens);
            change(tokens)
        };
        blocking(move || file.update(change)).await?
    }
}

fn start_with_default(tokens: &mut Vec<TokenInfo>) {
    if tokens.is_empty() {
        let name = DEFAULT.to_owned();
        tokens.push(TokenInfo { name, budget: None, created: None, revoked: false, hash: None });
    }
}
