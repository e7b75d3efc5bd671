//! The models that ship, and finding a model by its path or name.

use std::io::ErrorKind;
use std::path::Path;

use super::Error;
use crate::lang::diagnostic::nearest;
use crate::lang::{Model, Overrides};

/// A model that is built into the library.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuiltIn {
    /// What [`Model::load`] and the command line call it.
    pub name: &'static str,
    /// Its whole text.
    pub text: &'static str,
}

/// The models in `kernels/`.
pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn { name: "cannon", text: include_str!("../../kernels/cannon.shot") },
    BuiltIn { name: "cannon_located", text: include_str!("../../kernels/cannon_located.shot") },
    BuiltIn { name: "call_centre", text: include_str!("../../kernels/call_centre.shot") },
    BuiltIn { name: "dosing", text: include_str!("../../kernels/dosing.shot") },
    BuiltIn { name: "gene", text: include_str!("../../kernels/gene.shot") },
    BuiltIn { name: "heston", text: include_str!("../../kernels/heston.shot") },
    BuiltIn { name: "lorenz", text: include_str!("../../kernels/lorenz.shot") },
    BuiltIn { name: "robertson", text: include_str!("../../kernels/robertson.shot") },
    BuiltIn { name: "rocket", text: include_str!("../../kernels/rocket.shot") },
    BuiltIn { name: "servo", text: include_str!("../../kernels/servo.shot") },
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
    /// Reads and checks the model in a file or, if there is no such file, the built-in model of that name.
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
            return Ok(Model::parse(&format!("{name}.shot"), built_in.text, overrides)?);
        }
        let text = std::fs::read_to_string(path).map_err(|error| {
            Error::Input(match error.kind() {
                ErrorKind::NotFound => format!("there is no file `{name}`\n  = {}", hint(&name)),
                ErrorKind::InvalidData => format!("`{name}` is not UTF-8 text\n  = save it as UTF-8"),
                _ => format!("cannot read `{name}`: {error}"),
            })
        })?;
        Ok(Model::parse(&name, &text, overrides)?)
    }
}
