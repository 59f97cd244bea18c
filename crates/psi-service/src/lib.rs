//! Private set intersection for tokio services: database, server and client.
