//! Bounded frames, TLS and time-outs on tokio streams.
