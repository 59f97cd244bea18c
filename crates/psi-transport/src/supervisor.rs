//! How a server keeps watch over a connection.

use std::{any::Any, pin::Pin};

use bytes::Bytes;

/// Sees a connection's frames, and can end it. It is dropped together with the stream.
pub trait Supervisor: Send + Sync + 'static {
    /// A frame other than a keep-alive is on its way in or out, with so many bytes of body. What
    /// this returns is dropped when they are freed.
    fn frame(&self, bytes: usize) -> Box<dyn Any + Send>;

    /// An encoded message to send after all others.
    fn farewell(&self) -> Option<Vec<u8>>;

    /// Completes when the stream must be dropped at once.
    fn cut(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}

/// A body that keeps something alive for as long as it lasts.
pub(crate) fn tie(body: Bytes, guard: Option<Box<dyn Any + Send>>) -> Bytes {
    struct Tied {
        body: Bytes,
        _guard: Box<dyn Any + Send>,
    }
    impl AsRef<[u8]> for Tied {
        fn as_ref(&self) -> &[u8] {
            &self.body
        }
    }
    match guard {
        Some(guard) => Bytes::from_owner(Tied { body, _guard: guard }),
        None => body,
    }
}
