//! The flags that every kind of server takes.

use std::{num::NonZero, path::PathBuf, time::Duration};

use clap::ValueEnum;
use psi_service::Limits;

const MIB: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct ListenArgs {
    /// Where to listen; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7740")]
    pub(crate) listen: String,

    /// The host to put into the address, where clients know this machine by another name
    #[arg(long, value_name = "HOST")]
    pub(crate) advertise: Option<String>,

    /// Write the address to this private file, and print it without its token
    #[arg(long, value_name = "FILE")]
    pub(crate) address_file: Option<PathBuf>,

    /// Admit clients that have no token
    #[arg(long)]
    pub(crate) public: bool,

    /// Items a day for a token or an anonymous address [default: 10000000 and 50000]
    #[arg(long, value_name = "ITEMS")]
    pub(crate) budget: Option<u64>,

    /// Items a day for all anonymous clients together [default: 1000 times an address's]
    #[arg(long, value_name = "ITEMS", requires = "public")]
    pub(crate) anonymous_budget: Option<u64>,

    /// Admit the named tokens in this directory [default: the database's]
    #[arg(long, value_name = "DIR")]
    pub(crate) tokens: Option<PathBuf>,

    /// Use this PEM certificate chain rather than the server's own, and follow its renewals
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Take each client's address from the PROXY protocol header that a balancer sends
    #[arg(long)]
    pub(crate) proxy_protocol: bool,

    #[command(flatten)]
    pub(crate) operation: OperationArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Operation")]
pub(crate) struct OperationArgs {
    /// Where to keep budgets and precomputation: a directory that is not backed up, or redis://…
    /// for replicas [default: the user's state directory]
    #[arg(long, value_name = "DIR|URL", env = "PSI_STATE", hide_env_values = true)]
    pub(crate) state: Option<PathBuf>,

    /// Serve /metrics and /health over plain HTTP here
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) metrics: Option<String>,

    /// The form of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,

    /// Sessions at once
    #[arg(long, value_name = "N", default_value = Limits::default().connections.to_string())]
    max_connections: NonZero<usize>,

    /// Sessions at once for a token or an anonymous address
    #[arg(long, value_name = "N", default_value = Limits::default().connections_per_client.to_string())]
    max_connections_per_client: NonZero<usize>,

    /// Memory for all sessions but the largest
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().memory / MIB)]
    max_memory: u64,

    /// Room for clients' precomputation
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().pool_bytes / MIB)]
    max_precomputed: u64,

    /// End a session that sends only keep-alives for so long
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().idle.as_secs())]
    idle_timeout: u64,

    /// How long sessions get to finish after a signal
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().drain.as_secs())]
    drain_timeout: u64,

    /// How long sessions get to finish after their key is rotated
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().key_overlap.as_secs())]
    key_overlap: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl OperationArgs {
    /// `--state`, if it is a URL.
    pub(crate) fn state_url(&self) -> Option<&str> {
        super::as_url(self.state.as_ref()?)
    }

    /// `--state`, if it is a directory.
    pub(crate) fn state_directory(&self) -> Option<PathBuf> {
        self.state.clone().filter(|_| self.state_url().is_none())
    }

    pub(crate) fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.connections = self.max_connections.get();
        limits.connections_per_client = self.max_connections_per_client.get();
        limits.memory = self.max_memory.saturating_mul(MIB);
        limits.pool_bytes = self.max_precomputed.saturating_mul(MIB);
        limits.idle = Duration::from_secs(self.idle_timeout);
        limits.drain = Duration::from_secs(self.drain_timeout);
        limits.key_overlap = Duration::from_secs(self.key_overlap);
        limits
    }
}
