//! Columns of numbers that replace a model's inputs.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;

use super::matching::{Column, Matching};
use super::{DataError, Rows};
use crate::lang::source::Span;
use crate::lang::{Model, ModelError};

/// More than this goes to a temporary file.
const BYTES_IN_MEMORY: usize = 32 << 20;

/// Columns that replace the inputs of the same name. Replica `k` takes row `k`, and after the last row the first comes
/// again. An element of an array is named as in `x[0]`. Cheap to clone.
///
/// ```
/// use grapeshot::{Engine, Inputs, Model, Options, Overrides};
///
/// let text = "input weight = normal(70, 10), dose = 100; output level = dose / weight";
/// let model = Model::parse("level.shot", text, &Overrides::default())?;
/// let inputs = Inputs::from_columns(&[("weight", [50.0, 100.0])], &model)?;
/// let options = Options { replicas: inputs.rows(), inputs: Some(inputs), ..Options::default() };
/// assert_eq!(Engine::new().run(&model, &options)?.outputs["level"].mean, 1.5);
/// # Ok::<(), grapeshot::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Inputs(Arc<Table>);

#[derive(Debug)]
struct Table {
    path: Option<PathBuf>,
    matching: Matching,
    rows: u64,
    checksum: u32,
    /// Row after row.
    numbers: Mutex<SpooledTempFile>,
}

impl Inputs {
    /// Reads a CSV file once, to its end, in flat memory. Columns that name no input are ignored, with a warning
    /// in the result.
    ///
    /// # Errors
    /// If the file cannot be read, a cell that is needed is no number, a column names a param, or none names an input.
    pub fn read(path: impl AsRef<Path>, model: &Model) -> Result<Self, ModelError> {
        Self::from_file(path.as_ref(), model).map_err(|error| model.error(error.into()))
    }

    /// Copies named columns of equal length.
    ///
    /// # Errors
    /// As for [`Inputs::read`], and if the columns are empty or differ in length.
    pub fn from_columns(columns: &[(impl AsRef<str>, impl AsRef<[f64]>)], model: &Model) -> Result<Self, ModelError> {
        let (names, columns): (Vec<_>, Vec<_>) = columns.iter().map(|(name, x)| (name.as_ref(), x.as_ref())).unzip();
        Self::from_slices(&names, &columns, model).map_err(|error| model.error(error.into()))
    }

    /// How many rows there are: at least one.
    pub fn rows(&self) -> u64 {
        self.0.rows
    }

    /// The file that was read, if any.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    fn from_file(path: &Path, model: &Model) -> Result<Self, DataError> {
        let known =
            model.inputs.iter().map(|input| &input.name[..]).chain(model.params.iter().map(|(name, _)| &**name));
        let mut rows = Rows::of(&model.sources, path, &known.collect::<Vec<_>>())?;
        let named = |&place: &usize| (place, rows.header().get(place).map_or("", String::as_str));
        let header: Vec<_> = rows.layout.filled.iter().map(named).collect();
        let matching = Matching::new(&header, &format!("`{}`", path.display()), model)
            .map_err(|DataError { headline, advice }| DataError { advice, ..rows.in_header(headline) })?;
        let mut spool = Spool::new();
        while rows.advance()? {
            for column in &matching.columns {
                let number = rows.number(column.place)?;
                spool.push(column.admit(number).map_err(|fault| rows.fault(rows.line(), fault))?)?;
            }
        }
        spool.finish(Some(path.to_owned()), matching)
    }

    fn from_slices(names: &[&str], columns: &[&[f64]], model: &Model) -> Result<Self, DataError> {
        let matching = Matching::new(&Vec::from_iter(names.iter().copied().enumerate()), "`inputs`", model)?;
        let first = matching.columns[0].place;
        let rows = columns[first].len();
        if let Some(&Column { place, .. }) = matching.columns.iter().find(|column| columns[column.place].len() != rows)
        {
            let (a, b, more) = (names[first], names[place], columns[place].len());
            return Err(DataError::new(format!("in `inputs`, `{a}` has length {rows}, but `{b}` has length {more}")));
        }
        if rows == 0 {
            return Err(DataError::new("`inputs` has no rows"));
        }
        let mut spool = Spool::new();
        for (row, column) in (0..rows).flat_map(|row| matching.columns.iter().map(move |column| (row, column))) {
            let number = column.admit(columns[column.place][row]);
            spool.push(number.map_err(|fault| DataError::new(format!("in row {row} of `inputs`, {fault}")))?)?;
        }
        spool.finish(None, matching)
    }

    /// The inputs that are replaced, in the order of a row's numbers.
    pub(crate) fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.matching.columns.iter().map(|column| &column.input[..])
    }

    /// What was ignored, and the input that is nearest to it.
    pub(crate) fn warnings(&self) -> &[(String, Span)] {
        &self.0.matching.warnings
    }

    /// Tells one set of names and numbers from another, in the same way on every machine.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.rows << 32 | u64::from(self.0.checksum)
    }

    /// Copies these rows, one after another. Should the temporary file fail, NaNs fail the replicas.
    pub(crate) fn copy(&self, rows: &[u64], mut numbers: &mut [f64]) {
        let width = self.names().len();
        let mut file = self.0.numbers.lock().unwrap_or_else(PoisonError::into_inner);
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            let numbers = numbers.split_off_mut(..run.len() * width).expect("there is room for every row");
            let start = SeekFrom::Start(run[0] * (width * size_of::<f64>()) as u64);
            if file.seek(start).and_then(|_| file.read_exact(bytemuck::cast_slice_mut(numbers))).is_err() {
                numbers.fill(f64::NAN);
            }
        }
    }
}

/// Only clones are equal.
impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Inputs {}

/// Takes the numbers as they come.
struct Spool {
    file: BufWriter<SpooledTempFile>,
    checksum: crc32fast::Hasher,
    count: u64,
}

impl Spool {
    fn new() -> Self {
        let file = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(BYTES_IN_MEMORY));
        Self { file, checksum: crc32fast::Hasher::new(), count: 0 }
    }

    fn push(&mut self, number: f64) -> Result<(), DataError> {
        self.count += 1;
        self.checksum.update(&number.to_le_bytes());
        self.file.write_all(&number.to_ne_bytes()).map_err(no_room)
    }

    fn finish(mut self, path: Option<PathBuf>, matching: Matching) -> Result<Inputs, DataError> {
        matching.columns.iter().for_each(|column| self.checksum.update(format!("{},", column.input).as_bytes()));
        let numbers = Mutex::new(self.file.into_inner().map_err(|error| no_room(error.into_error()))?);
        let (rows, checksum) = (self.count / matching.columns.len() as u64, self.checksum.finalize());
        Ok(Inputs(Arc::new(Table { path, matching, rows, checksum, numbers })))
    }
}

fn no_room(error: io::Error) -> DataError {
    DataError::new(format!("cannot keep the inputs in a temporary file: {error}"))
        .advise("set TMPDIR to a folder with room for 8 bytes a cell")
}
