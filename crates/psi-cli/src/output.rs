//! Output files that appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

pub(crate) enum Output {
    /// Standard output, a pipe or a device.
    Stream(Box<dyn Write + Send>),
    File {
        draft: NamedTempFile,
        path: PathBuf,
    },
}

impl Output {
    /// `-` is standard output.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Self::with_mode(path, 0o666)
    }

    /// A file that only its owner can read.
    pub(crate) fn create_private(path: &Path) -> Result<Self> {
        Self::with_mode(path, 0o600)
    }

    /// Finds out now, rather than after a long job, whether a file can be written.
    pub(crate) fn check(path: &Path) -> Result<()> {
        if is_stream(path) && !path.is_dir() { Ok(()) } else { Self::create(path).map(drop) }
    }

    /// Discards the rest once a pipe's reader has seen enough, so that other outputs get finished.
    pub(crate) fn outliving_reader(self) -> Self {
        match self {
            Self::Stream(stream) => Self::Stream(Box::new(OutlivesReader(stream))),
            file => file,
        }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()?;
        let Self::File { draft, path } = self else { return Ok(()) };
        draft.persist(&path).map(drop).map_err(|failed| failed.error).with_context(|| cannot(&path))
    }

    #[cfg_attr(not(unix), allow(unused_variables, unused_mut))]
    fn with_mode(path: &Path, mode: u32) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stream(Box::new(io::stdout())));
        }
        if is_stream(path) {
            return Ok(Self::Stream(Box::new(File::create(path).with_context(|| cannot(path))?)));
        }
        let target = resolve(path)?;
        let mut draft = tempfile::Builder::new();
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            // A file that is replaced does not become more readable than it was.
            let before = fs::metadata(&target).map_or(mode, |file| file.permissions().mode());
            draft.permissions(fs::Permissions::from_mode(mode & before));
        }
        let draft = draft.tempfile_in(target.parent().unwrap_or(&target));
        let draft = draft.map_err(|error| io::Error::from(error.kind()));
        Ok(Self::File { draft: draft.with_context(|| cannot(path))?, path: target })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream) => stream.write(bytes),
            Self::File { draft, .. } => draft.as_file_mut().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.flush(),
            Self::File { .. } => Ok(()),
        }
    }
}

struct OutlivesReader(Box<dyn Write + Send>);

impl Write for OutlivesReader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).or_else(|error| unless_unread(error).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().or_else(unless_unread)
    }
}

/// Whether two paths name one regular file, present or future.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    !is_stream(a) && resolve(a).ok() == resolve(b).ok()
}

fn unless_unread(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || fs::metadata(path).is_ok_and(|file| !file.is_file())
}

fn cannot(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
