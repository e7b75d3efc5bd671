//! The models that ship, and finding a model by its path or name.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use encoding_rs::UTF_8;

use super::Error;
use crate::lang::diagnostic::nearest;
use crate::lang::{Bundle, Model, Overrides};

/// A model that is built into the library.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuiltIn {
    /// What [`Model::load`] and the command line call it.
    pub name: &'static str,
    /// Its whole text.
    pub text: &'static str,
    /// The name and the text of each data file that it reads.
    pub files: &'static [(&'static str, &'static str)],
}

macro_rules! built_in {
    ($name:literal $(, $file:literal)*) => {
        BuiltIn {
            name: $name,
            text: include_str!(concat!("../../kernels/", $name, ".shot")),
            files: &[$(($file, include_str!(concat!("../../kernels/", $file)))),*],
        }
    };
}

/// The models in `kernels/`.
pub const BUILT_IN: &[BuiltIn] = &[
    built_in!("cannon"),
    built_in!("cannon_located"),
    built_in!("call_centre"),
    built_in!("dosing"),
    built_in!("emergency"),
    built_in!("gene"),
    built_in!("heston"),
    built_in!("lorenz"),
    built_in!("robertson"),
    built_in!("rocket"),
    built_in!("servo"),
    built_in!("sounding"),
    built_in!("trial", "trial_subjects.csv"),
];

impl BuiltIn {
    /// The built-in model with this name.
    ///
    /// # Errors
    /// [`Error::Input`] if there is none.
    pub fn named(name: &str) -> Result<Self, Error> {
        Self::find(name)
            .ok_or_else(|| Error::Input(format!("no built-in model is called `{name}`\n  = {}", hint(name))))
    }

    /// What it is about: its first comment.
    pub fn summary(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    /// The text of the built-in data file with this name.
    pub fn file(name: &str) -> Option<&'static str> {
        BUILT_IN.iter().flat_map(|model| model.files).find(|(own, _)| *own == name).map(|&(_, text)| text)
    }

    /// Its text and its data files.
    pub fn bundle(&self) -> Bundle {
        let files = self.files.iter().map(|(name, text)| (name.into(), text.as_bytes().into())).collect();
        Bundle { file_name: format!("{}.shot", self.name), text: self.text.to_owned(), files }
    }

    fn find(name: &str) -> Option<Self> {
        BUILT_IN.iter().find(|model| model.name == name).copied()
    }
}

fn hint(misspelt: &str) -> String {
    let names = || BUILT_IN.iter().map(|model| model.name);
    let stem = misspelt.strip_suffix(".shot").unwrap_or(misspelt);
    match names().find(|&name| name == stem).or_else(|| nearest(stem, names())) {
        Some(name) => format!("did you mean the built-in model `{name}`?"),
        None => format!("the built-in models are {}", names().collect::<Vec<_>>().join(", ")),
    }
}

impl Model {
    /// Reads and checks the model in a file or, if there is no such file, the built-in model of that name. The same
    /// goes for a built-in model's data files. A `.xml` or `.sbml` file is [imported](Bundle::import) first.
    ///
    /// ```
    /// use grapeshot::{Model, Overrides};
    ///
    /// let faster = Overrides { set: vec!["v0=950".to_owned()], ..Overrides::default() };
    /// assert_eq!(Model::load("cannon", &faster)?.name(), "cannon");
    /// # Ok::<(), grapeshot::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Input`] if there is no such model or its file cannot be read, and [`Error::Model`] if it is wrong.
    pub fn load(model: impl AsRef<Path>, overrides: &Overrides) -> Result<Model, Error> {
        let path = model.as_ref();
        let name = path.to_string_lossy();
        if let Some(built_in) = BuiltIn::find(&name).filter(|_| !path.is_file()) {
            let mut bundle = built_in.bundle();
            bundle.files.retain(|path, _| !path.is_file());
            return Ok(bundle.parse(overrides)?);
        }
        if Bundle::is_sbml(path) {
            return Ok(Bundle::import(path)?.parse(overrides)?);
        }
        let text = fs::read_to_string(path).map_err(|error| unreadable(&name, &error))?;
        Ok(Model::parse(&name, &text, overrides)?)
    }
}

impl Bundle {
    /// Translates an SBML file, whatever its name. The model is not checked, since it has no `time` yet.
    ///
    /// # Errors
    /// [`Error::Input`] if the file cannot be read, and [`Error::Model`] if it is wrong or uses what is not supported.
    pub fn import(file: impl AsRef<Path>) -> Result<Bundle, Error> {
        let name = file.as_ref().to_string_lossy();
        let bytes = fs::read(&file).map_err(|error| unreadable(&name, &error))?;
        // A byte order mark overrules UTF-8. Ids and numbers are ASCII, so what cannot be decoded is at most in a comment.
        Ok(Bundle::from_sbml(&name, &UTF_8.decode(&bytes).0)?)
    }
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::Input(match error.kind() {
        ErrorKind::NotFound if Bundle::is_sbml(name) => format!("there is no file `{name}`"),
        ErrorKind::NotFound => format!("there is no file `{name}`\n  = {}", hint(name)),
        ErrorKind::InvalidData => format!("`{name}` is not UTF-8 text\n  = save it as UTF-8"),
        _ => format!("cannot read `{name}`: {error}"),
    })
}
