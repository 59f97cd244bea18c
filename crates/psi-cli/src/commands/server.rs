//! `psi-cli server`.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    path::Path,
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use indicatif::HumanCount;
use psi_records::ReadOptions;
use psi_service::{
    Database, DatabaseBuilder, Items, KeyShape, Server,
    ole::{Method, OleSet},
};

use super::{db, listen};
use crate::{
    args::{Reveal, ServerArgs, Tuples, parse},
    console::Console,
    failure::Usage,
    output::is_same_file,
    source::Source,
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
    let ole = args.settings.is_ole()?;
    if !ole && (args.ole.dealer.is_some() || args.ole.tuples.is_some()) {
        bail!(Usage::new("--dealer and --tuples need --protocol ole"));
    }
    let builder = (!ole).then(|| args.settings.protocol.builder()).transpose()?;
    let mirror = args.mirror.as_deref().map(parse).transpose()?;
    let mut hosting = listen::prepare(&args.listen, console)?;
    let results = args.share_result.then(|| open_results(args.output.as_deref())).transpose()?;

    let (server, key_shape) = match builder {
        Some(builder) => database_server(builder, &args, console).await?,
        None => ole_server(&args, console).await?,
    };
    if args.db.is_some() {
        hosting = listen::default_state(hosting, &args.listen, &server.name());
    }
    let mut server = server.hosting(hosting).count_only(count_only);
    server = mirror.into_iter().fold(server, Server::mirror);
    server = args.max_lag.map(Duration::from_secs).into_iter().fold(server, Server::max_lag);
    if let Some(results) = results {
        server = server.share_result(move |items| write_results(&results, &key_shape, &items));
    }
    listen::serve(server, &args.listen, console).await
}

async fn database_server(
    builder: DatabaseBuilder,
    args: &ServerArgs,
    console: Console,
) -> Result<(Server, KeyShape)> {
    let database = match (&args.input, &args.db) {
        (Some(input), _) => {
            let (builder, rows) = db::prepare(builder, input, &args.read, &args.settings, console)?;
            builder.build(rows).await?
        }
        (None, Some(directory)) => Database::open(directory).await?,
        (None, None) => unreachable!("the parser requires one"),
    };
    let info = database.info();
    console.say(format_args!("serving {}", db::summary(&info)));
    Ok((Server::new(database), info.key_shape))
}

async fn ole_server(args: &ServerArgs, console: Console) -> Result<(Server, KeyShape)> {
    let input = args.input.as_ref().expect("the parser allows --protocol only with --input");
    let dealer = args.ole.dealer.as_deref().map(parse).transpose()?;
    let options =
        ReadOptions { label_columns: Some(Vec::new()), ..args.settings.read_options(&args.read) };
    let source = Source::open(input, options, console)?;
    let shape = source.input.shape().clone();
    let mut set = OleSet::build(shape.clone(), source.into_rows()).await?;
    set = dealer.into_iter().fold(set, OleSet::dealer);
    set = match args.ole.tuples {
        Some(Tuples::Ot) => set.only(Method::Ot),
        Some(Tuples::Lattice) => set.only(Method::Lattice),
        None => set,
    };
    console
        .say(format_args!("serving {} items ({shape}) with ole", HumanCount(set.items() as u64)));
    if set.methods(args.listen.public).contains(&Method::Lattice) {
        console
            .say("with lattices, a client that cheats can read the list; --tuples ot stops that");
    }
    Ok((Server::ole(set), shape))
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
