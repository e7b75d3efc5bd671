//! A model as Python holds it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use super::commands::{self, Job, Outcome};
use super::errors::ModelError;
use super::report::samples_dict;
use super::request::Keywords;
use super::supervise::{simply, supervise};
use crate::{Bundle, Error, Family, Model, Overrides, Part, Precision, Shard};

type Files<'py> = Vec<(OsString, Bound<'py, PyBytes>)>;

/// A model's text and data files, and the models that calls have made of them.
#[pyclass(frozen, module = "grapeshot._native")]
pub struct Source(Family);

#[pymethods]
impl Source {
    /// For `pickle`. Nothing is checked until a call needs it.
    #[new]
    fn new(file_name: String, text: String, files: Vec<(PathBuf, PyBackedBytes)>) -> Self {
        let files = BTreeMap::from_iter(files.into_iter().map(|(path, bytes)| (path, bytes[..].into())));
        Self(Family::new(Bundle { file_name, text, files }))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (&str, &str, Files<'py>) {
        let Bundle { file_name, text, files } = self.0.bundle();
        (file_name, text, files.iter().map(|(path, bytes)| (path.into(), PyBytes::new(py, bytes))).collect())
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        Self::of(py, || match Bundle::is_sbml(&path) {
            true => Bundle::import(path),
            false => Ok(Model::load(path, &Overrides::default())?.bundle()?),
        })
    }

    #[staticmethod]
    fn parse(py: Python, file_name: &str, text: &str) -> PyResult<Self> {
        Self::of(py, || match Bundle::is_sbml(file_name) {
            true => Ok(Bundle::from_sbml(file_name, text)?),
            false => Ok(Model::parse(file_name, text, &Overrides::default())?.bundle()?),
        })
    }

    #[getter]
    fn file_name(&self) -> &str {
        &self.0.bundle().file_name
    }

    #[getter]
    fn text(&self) -> &str {
        &self.0.bundle().text
    }

    fn data_names(&self, with: Vec<String>) -> PyResult<Vec<String>> {
        let names = self.0.bundle().data_names(&Overrides { with, ..Overrides::default() });
        names.map_err(|error| ModelError::new_err(error.to_string()))
    }

    fn call(&self, py: Python, keywords: Keywords, listener: Option<Py<PyAny>>) -> PyResult<Outcome> {
        commands::outcome(
            py,
            supervise(py, listener.as_ref(), |context| Job::new(context, &self.0, keywords)?.perform())?,
        )
    }

    fn wgsl(&self, py: Python, keywords: Keywords) -> PyResult<String> {
        simply(py, |context| Job::new(context, &self.0, keywords)?.wgsl())
    }

    fn plan(&self, py: Python, keywords: Keywords) -> PyResult<(Self, u64)> {
        let (bundle, parts) = simply(py, |context| Job::new(context, &self.0, keywords)?.plan())?;
        Ok((Self(Family::new(bundle)), parts))
    }

    fn merge(&self, py: Python, keywords: Keywords, shards: Vec<PyBackedBytes>) -> PyResult<Outcome> {
        let merged = supervise(py, None, |context| {
            let shards = shards.iter().map(|bytes| Shard::from_bytes(bytes)).collect::<Result<_, _>>()?;
            Job::new(context, &self.0, keywords)?.merge(shards)
        });
        commands::outcome(py, merged?)
    }

    fn shard<'py>(
        &self,
        py: Python<'py>,
        keywords: Keywords,
        index: u64,
        count: u64,
        in_f64: bool,
    ) -> PyResult<(Vec<u8>, bool, Option<Bound<'py, PyDict>>)> {
        let (shard, samples) =
            simply(py, |context| Job::new(context, &self.0, keywords)?.shard(Part::new(index, count)?, in_f64))?;
        let samples = samples.map(|samples| samples_dict(py, samples)).transpose()?;
        Ok((shard.to_bytes(), shard.precision() == Precision::F64, samples))
    }
}

impl Source {
    /// A model from SBML is not checked until a call gives it a `time`.
    fn of(py: Python, read: impl FnOnce() -> Result<Bundle, Error> + Send) -> PyResult<Self> {
        simply(py, |_| read().map(Family::new).map_err(|error| ModelError::new_err(error.to_string()))).map(Self)
    }
}
