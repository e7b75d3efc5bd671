//! A model that carries its data files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::data::DataError;
use super::source::Sources;
use super::{Diagnostic, Model, ModelError, Overrides};

/// A model's text with the bytes of its data files: all that another machine needs to read the same model.
///
/// ```
/// use grapeshot::{Model, Overrides};
///
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("drag.csv"), "mach,cd\n0,0.3\n1,0.6\n")?;
/// let text = "table cd = \"drag.csv\"; output y = cd(ran() / 2 + 0.5)";
/// let model = Model::parse(&folder.path().join("shell.shot").to_string_lossy(), text, &Overrides::default())?;
///
/// let bundle = model.bundle()?;
/// folder.close()?;
/// assert_eq!(bundle.parse(&Overrides::default())?.name(), "shell");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    /// What messages call the model's file.
    pub file_name: String,
    /// Its text. For an SBML file that is the imported text, not the XML.
    pub text: String,
    /// The contents of files, by their path beside `file_name`. A file that is not here is read from the disk.
    pub files: BTreeMap<PathBuf, Arc<[u8]>>,
}

impl Bundle {
    /// Reads and checks the model.
    ///
    /// # Errors
    /// As for [`Model::parse`].
    pub fn parse(&self, overrides: &Overrides) -> Result<Model, ModelError> {
        Model::read(Sources::carrying(self.files.clone()), &self.file_name, &self.text, overrides)
    }

    /// The name of each `data`, without reading its file.
    #[cfg(feature = "python")]
    pub(crate) fn data_names(&self, overrides: &Overrides) -> Result<Vec<String>, ModelError> {
        let sources = Model::gather(Sources::carrying(self.files.clone()), &self.file_name, &self.text, overrides)?;
        super::with_deep_stack(&|| {
            let definitions = super::parsed(&sources).map_err(|diagnostic| diagnostic.render(&sources))?.definitions;
            let data = definitions.iter().filter(|it| matches!(it.meaning, super::syntax::Meaning::Data(_)));
            Ok(data.map(|definition| definition.name.text.to_owned()).collect())
        })
    }
}

impl Model {
    /// The model's text, without the overrides, and every file that it or they read or include.
    ///
    /// # Errors
    /// If one of the files can no longer be read.
    pub fn bundle(&self) -> Result<Bundle, ModelError> {
        let contents = |path: &PathBuf| match self.sources.carried(path) {
            Some(bytes) => Ok(bytes),
            None => std::fs::read(path).map(Arc::from).map_err(|error| DataError::unreadable(path, &error)),
        };
        let files = self.files.iter().map(|file| Ok((file.path.clone(), contents(&file.path)?)));
        let files = files.collect::<Result<_, Diagnostic>>().map_err(|diagnostic| self.error(diagnostic))?;
        Ok(Bundle { file_name: self.sources.name(0).to_owned(), text: self.text().to_owned(), files })
    }
}
