//! `psi-cli server`.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, Result, bail};
use psi_service::{Database, Items, KeyShape, Server};

use super::{db, listen};
use crate::{
    args::{Reveal, ServerArgs},
    console::Console,
    failure::Usage,
    output::is_same_file,
};

pub(super) async fn run(args: ServerArgs, console: Console) -> Result<()> {
    let count_only = args.reveal == Reveal::Count;
    if count_only && args.share_result {
        bail!(Usage::new("--reveal count leaves no result to share; drop one of the two"));
    }
    if count_only && args.input.is_some() && !args.settings.protocol.is_commutative() {
        bail!(Usage::new("--reveal count needs --protocol commutative-dh"));
    }
    if args.input.iter().zip(&args.output).any(|(input, output)| is_same_file(input, output)) {
        bail!(Usage::new("--output is the input file; choose another"));
    }
    let builder = args.settings.protocol.builder()?;
    let identity = listen::prepare(&args.listen)?;
    let results = args.share_result.then(|| open_results(args.output.as_deref())).transpose()?;

    let database = match (&args.input, &args.db) {
        (Some(input), _) => db::build(builder, input, &args.read, &args.settings, console).await?,
        (None, Some(directory)) => Database::open(directory).await?,
        (None, None) => unreachable!("the parser requires one"),
    };
    let info = database.info();
    console.say(format_args!("serving {}", db::summary(&info)));
    console.start_log();

    let mut server = Server::new(database).public(args.listen.public).count_only(count_only);
    server = args.listen.budget.into_iter().fold(server, Server::budget);
    server = identity.into_iter().fold(server, Server::identity);
    let default_state = args.db.as_ref().and_then(|_| state_directory(&server.name()));
    server = args.state.or(default_state).into_iter().fold(server, Server::state_directory);
    if let Some(results) = results {
        server = server.share_result(move |items| write_results(&results, &info.key_shape, &items));
    }
    listen::serve(server.listen(&args.listen.listen).await?, &args.listen, console).await
}

type Results = Mutex<Box<dyn Write + Send>>;

fn open_results(path: Option<&Path>) -> Result<Results> {
    let Some(path) = path else { return Ok(Mutex::new(Box::new(io::stderr()))) };
    let file = OpenOptions::new().create(true).append(true).open(path);
    Ok(Mutex::new(Box::new(file.with_context(|| format!("cannot write {}", path.display()))?)))
}

fn write_results(results: &Results, shape: &KeyShape, items: &Items) -> io::Result<()> {
    let lines: String = items.iter().map(|item| shape.display(item) + "\n").collect();
    let mut results = results.lock().map_err(|_| io::Error::other("an earlier write failed"))?;
    results.write_all(lines.as_bytes())
}

/// Outside the database, so that a backup of that never holds a spent counter.
fn state_directory(server: &str) -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::cache_dir)?.join("psi").join("servers").join(server))
}
