//! Messages and progress, all on standard error.

use std::{
    fmt::Display,
    io::IsTerminal,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use psi_service::{Phase, Progress};

use crate::args::LogFormat;

/// Whether standard error has become a JSON log, which a plain line would spoil.
static JSON_LOG: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(crate) struct Console {
    quiet: bool,
}

impl Console {
    pub(crate) fn new(quiet: bool) -> Self {
        Self { quiet }
    }

    pub(crate) fn say(self, message: impl Display) {
        if JSON_LOG.load(Relaxed) {
            tracing::info!("{message}");
        } else if !self.quiet {
            eprintln!("{message}");
        }
    }

    /// Sends a server's log to standard error.
    pub(crate) fn start_log(self, format: LogFormat) {
        let level = if self.quiet { tracing::Level::ERROR } else { tracing::Level::INFO };
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr);
        let log = log.with_max_level(level).with_target(false);
        JSON_LOG.store(format == LogFormat::Json, Relaxed);
        match format {
            LogFormat::Text => log.init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
    }

    /// Counts items of which the total is not known. It vanishes when it is dropped.
    pub(crate) fn counter(self) -> ProgressBar {
        self.bar(None, "{spinner} setup  {human_pos} items in {elapsed}")
    }

    /// Shows a client's phases, one at a time.
    pub(crate) fn phases(self) -> impl Fn(Progress) + Send + Sync + 'static {
        let shown = Mutex::new(None);
        move |Progress { phase, done, total }| {
            let Ok(mut shown) = shown.lock() else { return };
            if done == 0 {
                let name = match phase {
                    Phase::Base => "base  ",
                    Phase::Setup => "setup ",
                    Phase::Online => "online",
                };
                let template = format!("{name} {{wide_bar}} {{percent:>3}}%  {{eta}} left");
                *shown = None;
                *shown = Some(self.bar(Some(total), &template));
            }
            shown.take_if(|_| done >= total);
            shown.iter().for_each(|bar| bar.set_position(done));
        }
    }

    fn bar(self, total: Option<u64>, template: &str) -> ProgressBar {
        if self.quiet || !std::io::stderr().is_terminal() {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        bar
    }
}
