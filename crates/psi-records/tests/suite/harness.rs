//! Both sides of an intersection, with a plain map in place of the protocol.

use std::{collections::HashMap, fs, io::Cursor};

use psi_records::{Error, Input, Kind, OutputFormat, ReadOptions, WriteOptions};

/// Opens `bytes` as a file of this name, or as a stream for `-`.
pub(crate) fn open(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: &ReadOptions,
) -> Result<Input, Error> {
    if name == "-" {
        return Input::from_reader(Cursor::new(bytes.as_ref().to_vec()), options);
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(name), bytes).unwrap();
    Input::open(directory.path().join(name), options)
}

pub(crate) fn items(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: &ReadOptions,
) -> Result<Vec<String>, Error> {
    let mut items = Vec::new();
    for batch in open(name, bytes, options)? {
        items.extend(batch?.items.iter().map(|item| String::from_utf8_lossy(item).into_owned()));
    }
    Ok(items)
}

/// The message of the error that reading must end in.
pub(crate) fn failure(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> String {
    items(name, bytes, options).unwrap_err().to_string()
}

pub(crate) fn auto() -> ReadOptions {
    ReadOptions::default()
}

pub(crate) fn kind(kind: Kind) -> ReadOptions {
    ReadOptions { shape: Some(kind.into()), ..auto() }
}

pub(crate) fn phones(region: &str) -> ReadOptions {
    ReadOptions { region: region.parse().ok(), ..kind(Kind::Phone) }
}

pub(crate) fn columns(names: &[&str]) -> ReadOptions {
    ReadOptions { columns: names.iter().map(|&name| name.into()).collect(), ..auto() }
}

pub(crate) struct Server {
    pub(crate) input: Input,
    labels: HashMap<Vec<u8>, Vec<u8>>,
}

impl Server {
    pub(crate) fn new(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Self {
        let mut input = open(name, bytes, options).unwrap();
        let mut labels = HashMap::new();
        for batch in input.by_ref().map(Result::unwrap) {
            let padded = batch.labels.iter().chain(std::iter::repeat(&[][..]));
            labels.extend(
                batch.items.iter().zip(padded).map(|(item, label)| (item.into(), label.into())),
            );
        }
        Self { input, labels }
    }

    /// The matched and the unmatched output of a client.
    pub(crate) fn answer(
        &self,
        name: &str,
        bytes: impl AsRef<[u8]>,
        options: ReadOptions,
        format: OutputFormat,
    ) -> Result<[Vec<u8>; 2], Error> {
        let options = ReadOptions { shape: Some(self.input.shape().clone()), ..options };
        let mut records = open(name, bytes, &options)?.into_records()?;
        let found: Vec<_> = records.items().iter().map(|item| self.labels.get(item)).collect();
        let options = WriteOptions { format, label_names: self.input.label_names().into() };
        let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
        records.write(
            |index| found[index].map(Vec::as_slice),
            &options,
            &mut matched,
            Some(&mut unmatched),
        )?;
        Ok([matched, unmatched])
    }

    pub(crate) fn matches(
        &self,
        name: &str,
        bytes: impl AsRef<[u8]>,
        options: ReadOptions,
    ) -> String {
        let [matched, _] = self.answer(name, bytes, options, OutputFormat::Same).unwrap();
        String::from_utf8(matched).unwrap()
    }
}
