//! One model under many overrides, as a program that calls it again and again needs it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::memo::Memo;
use crate::lang::{Bundle, Model, ModelError, Overrides};

/// Numbers for a param, an input or the rows of a table. They mean what `--set` with the same numbers means.
#[derive(Clone, Debug, PartialEq)]
pub struct Numbers {
    name: String,
    shape: Vec<usize>,
    values: Vec<f64>,
}

/// Makes models from one [`Bundle`], so that an [`Engine`](super::Engine) compiles as seldom as it can: the same
/// overrides give the same model, and new numbers for params are passed as data.
pub struct Family {
    bundle: Bundle,
    checked: Memo<Overrides, Arc<Model>>,
    /// The last that [`Family::with_frames`] made. Frames may be large, so no more are kept.
    relative: Mutex<Option<Arc<Family>>>,
}

impl Numbers {
    /// `values` run through the last axis fastest. A single number has no axes, and a table has rows of two.
    ///
    /// # Panics
    /// If `values` do not fill the shape.
    pub fn new(name: &str, shape: &[usize], values: Vec<f64>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len());
        Self { name: name.to_owned(), shape: shape.to_owned(), values }
    }

    /// The same as an item of [`Overrides::set`], with every digit.
    pub fn assignment(&self) -> String {
        fn written(shape: &[usize], values: &[f64]) -> String {
            let Some((&length, inner)) = shape.split_first() else {
                return format!("{:?}", values[0]).trim_end_matches(".0").to_owned();
            };
            let size: usize = inner.iter().product();
            format!("[{}]", Vec::from_iter((0..length).map(|i| written(inner, &values[i * size..][..size]))).join(", "))
        }
        format!("{}={}", self.name, written(&self.shape, &self.values))
    }

    /// The elements of the model's param of this name, if it has one of this shape.
    fn places<'m>(&self, model: &'m Model) -> Option<Vec<&'m str>> {
        let is_element = |own: &&str| own.split('[').next() == Some(&self.name);
        let elements: Vec<_> = model.params.iter().map(|(name, _)| name.as_str()).filter(is_element).collect();
        let last: String = self.shape.iter().map(|length| format!("[{}]", length.saturating_sub(1))).collect();
        (elements.len() == self.values.len() && elements.last()?[self.name.len()..] == last).then_some(elements)
    }
}

impl Family {
    /// Nothing is checked until a model is asked for.
    pub fn new(bundle: Bundle) -> Self {
        Self { bundle, checked: Memo::default(), relative: Mutex::default() }
    }

    /// What the models are made from.
    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// The family in which these CSV texts replace the files of the `data` of these names, once the overrides say so.
    pub fn with_frames(&self, frames: &[(String, Arc<[u8]>)], overrides: &mut Overrides) -> Arc<Self> {
        let mut bundle = self.bundle.clone();
        for (name, text) in frames {
            let file = format!("<{name}>");
            overrides.set.push(format!("{name}=\"{file}\""));
            bundle.files.insert(Path::new(&bundle.file_name).with_file_name(file), Arc::clone(text));
        }
        let mut last = self.relative.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last.take().filter(|last| last.bundle == bundle);
        Arc::clone(last.insert(known.unwrap_or_else(|| Self::new(bundle).into())))
    }

    /// The model with these overrides, and then these numbers.
    ///
    /// # Errors
    /// As for [`Model::parse`].
    pub fn model(&self, overrides: &Overrides, numbers: &[Numbers]) -> Result<Arc<Model>, ModelError> {
        match self.with_params_as_data(overrides, numbers) {
            Some(model) => Ok(model.into()),
            None => self.written(overrides, numbers),
        }
    }

    /// `None` if no param can be passed as data, or if something is wrong: the written form then says what.
    fn with_params_as_data(&self, overrides: &Overrides, numbers: &[Numbers]) -> Option<Model> {
        // Added statements may declare params, and give an imported model its `time`.
        let added = Overrides { with: overrides.with.clone(), ..Overrides::default() };
        let plain = (!numbers.is_empty()).then(|| self.written(&added, []).ok())??;
        let (params, others): (Vec<_>, Vec<_>) = numbers.iter().partition(|given| given.places(&plain).is_some());
        let base = self.written(overrides, others).ok().filter(|_| !params.is_empty())?;
        let mut values = Vec::new();
        for given in &params {
            values.extend(given.places(&base)?.into_iter().zip(given.values.iter().copied()));
        }
        // One param may set the size of another.
        base.with_params(&values).ok().filter(|model| params.iter().all(|given| given.places(model).is_some()))
    }

    fn written<'a>(
        &self,
        overrides: &Overrides,
        numbers: impl IntoIterator<Item = &'a Numbers>,
    ) -> Result<Arc<Model>, ModelError> {
        let mut overrides = overrides.clone();
        overrides.set.extend(numbers.into_iter().map(Numbers::assignment));
        self.checked.get(overrides.clone(), || self.bundle.parse(&overrides).map(Arc::new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "param n = 2, k = [i for i in 0..n], m = [[1, 2, 3], [4, 5, 6]]; input u = ran()
        table f = [(0, 0), (1, 1)]; output y = sum(k) + m[1][0] + f(u)";

    fn family() -> Family {
        Family::new(Bundle { file_name: "test.shot".into(), text: TEXT.into(), ..Bundle::default() })
    }

    fn counting(name: &str, shape: &[usize]) -> Numbers {
        Numbers::new(name, shape, (0..shape.iter().product()).map(|i: usize| i as f64 + 3.0).collect())
    }

    #[test]
    fn numbers_mean_what_their_text_means() {
        let cases = [
            vec![counting("n", &[])],
            vec![counting("n", &[]), counting("k", &[2])],
            vec![counting("k", &[5]), counting("m", &[2, 3])],
            vec![counting("m", &[3, 2]), counting("u", &[]), counting("f", &[4, 2])],
            vec![counting("n", &[1])],
            vec![counting("m", &[6])],
            vec![counting("k", &[0])],
            vec![counting("nothing", &[])],
            vec![Numbers::new("n", &[], vec![-1.5e-300])],
        ];
        for numbers in cases {
            let set = numbers.iter().map(Numbers::assignment).collect();
            let written = Model::parse("test.shot", TEXT, &Overrides { set, ..Overrides::default() });
            let given = family().model(&Overrides::default(), &numbers).map(Arc::unwrap_or_clone);
            let [written, given] = [written, given].map(|it| it.map(|model| model.params).map_err(|e| e.to_string()));
            assert_eq!(given, written, "{numbers:?}");
        }
    }

    #[test]
    fn new_values_keep_the_structure() {
        let family = family();
        let at = |x| family.model(&Overrides::default(), &[Numbers::new("m", &[2, 3], vec![x; 6])]).unwrap();
        assert!(at(2.0).varied.structure() == at(3.0).varied.structure());
    }
}
