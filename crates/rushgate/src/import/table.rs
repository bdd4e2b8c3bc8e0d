//! The files of a feed, row by row, with errors that name the file and the line.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use csv::StringRecord;
use indicatif::ProgressBar;
use zip::ZipArchive;

use super::quotes::QuoteCheck;

/// Of all the files that are read, unpacked.
const FEED_BYTES: u64 = 2 << 30;
const ROW_BYTES: u64 = 1 << 20;

/// UTF-8 without a byte-order mark, from a file in UTF-8 or, if its mark says so, in UTF-16.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

enum Source {
    Folder(PathBuf),
    /// The archive, and the folder within it that has the feed.
    Zip(ZipArchive<BufReader<File>>, String),
}

pub struct Files<'a> {
    source: Source,
    bytes_left: u64,
    bar: &'a ProgressBar,
}

pub struct Row<'a> {
    file: &'static str,
    header: &'a [String],
    record: &'a StringRecord,
    pub line: u64,
}

/// An error at a line of a file.
pub fn fault(file: &str, line: u64, problem: impl Display) -> Error {
    anyhow!("{file}, line {line}: {problem}")
}

impl<'a> Files<'a> {
    pub fn open(path: &Path, bar: &'a ProgressBar) -> Result<Self> {
        let mut source = Source::Folder(path.to_owned());
        if !path.is_dir() {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            let zip = ZipArchive::new(BufReader::new(file))
                .with_context(|| format!("{} is neither a folder nor a zip", path.display()))?;
            // Zipping a folder, as desktops do, puts the files one level down.
            let names = zip
                .file_names()
                .flatten()
                .filter_map(|name| name.strip_suffix("stop_times.txt").map(str::to_owned));
            let folders: Vec<String> = names
                .filter(|folder| folder.is_empty() || folder.ends_with(['/', '\\']))
                .collect();
            ensure!(
                folders.len() < 2 || folders.contains(&String::new()),
                "the zip holds several feeds: {}",
                folders.join(", ")
            );
            source = Source::Zip(zip, folders.into_iter().min().unwrap_or_default());
        }
        Ok(Self {
            source,
            bytes_left: FEED_BYTES,
            bar,
        })
    }

    pub fn each(
        &mut self,
        file: &'static str,
        columns: &[&str],
        read: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        ensure!(
            self.each_if_present(file, columns, read)?,
            "{file} is missing from the feed"
        );
        Ok(())
    }

    /// Reads every row of a file that must have `columns`, and says whether there is such a file.
    pub fn each_if_present(
        &mut self,
        file: &'static str,
        columns: &[&str],
        mut read: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<bool> {
        let (size, bytes): (u64, Box<dyn Read>) = match &mut self.source {
            Source::Folder(folder) => match File::open(folder.join(file)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
                opened => opened
                    .and_then(|it| Ok((it.metadata()?.len(), Box::new(it) as _)))
                    .context(file)?,
            },
            Source::Zip(zip, folder) => match zip.by_name(&format!("{folder}{file}")) {
                Err(zip::result::ZipError::FileNotFound) => return Ok(false),
                opened => opened
                    .map(|it| (it.size(), Box::new(it) as _))
                    .context(file)?,
            },
        };
        let too_large = || {
            anyhow!(
                "{file} takes the feed past the limit of {} GiB unpacked",
                FEED_BYTES >> 30
            )
        };
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or_else(too_large)?;
        self.bar.set_message(format!("reading {file}"));
        // Rows end at the line feed and trimming takes a carriage return, which keeps line numbers true.
        let mut builder = csv::ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .terminator(csv::Terminator::Any(b'\n'));
        let mut reader = builder.from_reader(QuoteCheck::new(decoded(bytes)).take(0));
        let mut record = StringRecord::new();
        let mut header = Vec::new();
        loop {
            let line = reader.position().line();
            reader.get_mut().set_limit(ROW_BYTES);
            let more = reader
                .read_record(&mut record)
                .map_err(|error| match error.kind() {
                    csv::ErrorKind::Utf8 { .. } => {
                        fault(file, line, "this is not UTF-8; save the file as UTF-8")
                    }
                    _ => fault(file, line, error),
                })?;
            if reader.get_ref().limit() == 0 {
                return Err(fault(
                    file,
                    line,
                    format!("the row is over {ROW_BYTES} bytes; is a quotation mark left open?"),
                ));
            }
            // A zip can lie about its sizes. UTF-16 grows by half at most when it is decoded.
            ensure!(
                reader.position().byte() <= size * 2,
                "{file} is larger than the zip says"
            );
            if !more {
                return Ok(true);
            }
            // Empty lines before a row are skipped with it, so its line is counted back from its end.
            let line = line
                .max(reader.position().line() - 1 - record.as_slice().matches('\n').count() as u64);
            let row = Row {
                file,
                header: &header,
                record: &record,
                line,
            };
            if record.iter().all(str::is_empty) {
                continue;
            } else if record.iter().any(|cell| cell.contains('\n')) {
                bail!(row.fault(
                    "a value runs over the end of the line; is a quotation mark left open?"
                ));
            } else if record.iter().any(|cell| cell.contains('\r')) {
                bail!(row.fault("GTFS lines end in LF or CRLF, and not in a bare carriage return"));
            } else if header.is_empty() {
                header = read_header(&row, columns)?;
            } else if reader.get_ref().get_ref().has_stray_quote_up_to(line) {
                bail!(row.fault(
                    "a quotation mark is out of place; start a quoted value right after the comma, and \
                     double the marks inside it: \"Birch \"\"Old Mill\"\" Halt\""
                ));
            } else if record
                .iter()
                .skip(header.len())
                .any(|cell| !cell.is_empty())
            {
                bail!(row.fault("there are more values than columns; put a value with a comma in quotation marks"));
            } else {
                read(&row)?;
                self.bar.inc(1);
            }
        }
    }
}

fn read_header(row: &Row<'_>, columns: &[&str]) -> Result<Vec<String>> {
    let header: Vec<String> = row.record.iter().map(str::to_lowercase).collect();
    if let Some(missing) = columns
        .iter()
        .find(|column| !header.iter().any(|name| name == *column))
    {
        let hint = if header[0].contains([';', '\t', '|']) {
            "; GTFS separates values with commas"
        } else {
            ""
        };
        bail!(row.fault(format!("the header has no column {missing}{hint}")));
    }
    if let Some(twice) =
        (1..header.len()).find(|at| !header[*at].is_empty() && header[..*at].contains(&header[*at]))
    {
        bail!(row.fault(format!("the header has {} twice", header[twice])));
    }
    Ok(header)
}

impl Row<'_> {
    pub fn fault(&self, problem: impl Display) -> Error {
        fault(self.file, self.line, problem)
    }

    /// The value of a column, which is empty if there is no such column.
    pub fn get(&self, column: &str) -> &str {
        self.header
            .iter()
            .position(|name| name == column)
            .and_then(|at| self.record.get(at))
            .unwrap_or_default()
    }

    pub fn required(&self, column: &str) -> Result<&str> {
        Some(self.get(column))
            .filter(|value| !value.is_empty())
            .ok_or_else(|| self.fault(format!("{column} is empty")))
    }

    /// Reads a value unless it is empty. `expected` is for the error if `read` gives nothing.
    pub fn optional<T>(
        &self,
        column: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = Some(self.get(column)).filter(|value| !value.is_empty());
        value
            .map(|value| {
                read(value).ok_or_else(|| {
                    self.fault(format!("{column} is `{value}`; expected {expected}"))
                })
            })
            .transpose()
    }

    pub fn parsed<T>(
        &self,
        column: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        self.optional(column, expected, read)?
            .ok_or_else(|| self.fault(format!("{column} is empty")))
    }
}
