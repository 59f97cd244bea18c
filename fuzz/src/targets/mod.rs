//! The targets. Each decoder is a function, with one for its seeds below it.

mod cache;
mod client;
mod database;
mod filters;
mod ole;
mod oprf;
mod primitives;
mod records;
mod server;
mod transport;

use crate::Target;

/// Every target. docs/security.md says what each covers.
pub static TARGETS: [Target; 10] = [
    Target { name: "transport", decoders: transport::DECODERS },
    Target { name: "records", decoders: records::DECODERS },
    Target { name: "filters", decoders: filters::DECODERS },
    Target { name: "database", decoders: database::DECODERS },
    Target { name: "cache", decoders: cache::DECODERS },
    Target { name: "primitives", decoders: primitives::DECODERS },
    Target { name: "oprf", decoders: oprf::DECODERS },
    Target { name: "ole", decoders: ole::DECODERS },
    Target { name: "server", decoders: server::DECODERS },
    Target { name: "client", decoders: client::DECODERS },
];
