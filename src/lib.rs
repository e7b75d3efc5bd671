//! Monte Carlo simulation of dynamic systems on any GPU.
//!
//! A [`Model`] describes one replica. An [`Engine`] runs many, on a GPU or on the CPU, and gives their statistics
//! as [`Results`].
//!
//! ```
//! use grapeshot::{Engine, Model, Options, Overrides};
//!
//! let text = "
//!     input k = uniform(0.5, 1.5)
//!     state x = 1
//!     d/dt x = -k * x
//!     time 0 to 1
//!     method rk4 dt 0.1
//!     output x
//! ";
//! let model = Model::parse("decay.shot", text, &Overrides::default())?;
//! let results = Engine::new().run(&model, &Options { replicas: 10_000, ..Options::default() })?;
//!
//! let x = &results.outputs["x"];
//! let exact = (-0.5f64).exp() - (-1.5f64).exp();
//! assert!((x.mean - exact).abs() < 4.0 * x.se);
//! println!("{results}");
//! # Ok::<(), grapeshot::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | Read a file or a built-in model, and change it | [`Model::load`], [`Overrides`] |
//! | Read SBML | [`Model::load`], [`Bundle::import`] |
//! | Carry a model and its data files in memory | [`Bundle`] |
//! | Set params, as often as a fit needs | [`Model::with_params`] |
//! | Take inputs from a file or from memory | [`Inputs`], [`Options::inputs`] |
//! | Keep each replica's values | [`Study::run_with`], [`Samples`] |
//! | Keep the rows of each `record` | [`Study::records`], [`RecordFolder`] |
//! | Vary params, or find which inputs matter | [`Study::sweep`], [`Study::sensitivity`] |
//! | Check a run, or explain one replica | [`Study::verify`], [`Study::replay`] |
//! | Follow or interrupt a run | [`Study::monitor`] |
//! | Spread a run over machines | [`Study::shard`], [`Engine::merge`] |
//! | Make JSON, plots, a page or a folder of files | [`report`] |
//!
//! # From params to a report
//!
//! ```
//! use grapeshot::report::Folder;
//! use grapeshot::{Engine, Inputs, Keep, Model, Options, Overrides, Samples, SamplesTo, Vary};
//!
//! let text = "
//!     param dose = 100
//!     input weight = uniform(50, 100), absorbed = uniform(0.85, 0.95)
//!     output level = dose * absorbed / weight
//! ";
//! let model = Model::parse("drug.shot", text, &Overrides::default())?.with_params(&[("dose", 150.0)])?;
//! let (engine, options) = (Engine::new(), Options { replicas: 10_000, ..Options::default() });
//!
//! // Which input matters?
//! let sensitivity = engine.study(&model, &options).sensitivity()?;
//! assert!(sensitivity.indices["level"]["weight"].total > 0.9);
//!
//! // One replica for each of three patients.
//! let patients = Inputs::from_columns(&[("weight", [52.0, 70.0, 96.0])], &model)?;
//! let each = Options { replicas: patients.rows(), inputs: Some(patients), ..Options::default() };
//! let mut samples = Samples::default();
//! engine.study(&model, &each).run_with(Keep { samples: Some(SamplesTo::Sink(&mut samples)), ..Keep::default() })?;
//! assert!(samples.column("level").unwrap().is_sorted_by(|lighter, heavier| lighter > heavier));
//!
//! // What does a larger dose change?
//! let sweep = engine.study(&model, &options).sweep(&[Vary::new("dose", [100.0, 150.0, 200.0])])?;
//! assert!(sweep.points[2].outputs["level"].change.unwrap() > 1.2);
//!
//! # let scratch = tempfile::tempdir()?;
//! # let path = scratch.path();
//! Folder::prepare(path, &[])?.write(&sweep, None)?;
//! assert!(path.join("report.html").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Errors
//!
//! An [`Error`] says whose fault it is, and still holds what was found:
//!
//! ```
//! use grapeshot::{Engine, Error, Model, Options, Overrides};
//!
//! let model = Model::parse("root.shot", "input x = ran(); output y = sqrt(x)", &Overrides::default())?;
//! let Err(Error::Failed(results)) = Engine::new().run(&model, &Options::default()) else {
//!     panic!("half the replicas take the root of a negative number");
//! };
//! assert_eq!(results.failures[0].cause, "`y` is not finite");
//! assert_eq!(results.failed + results.outputs["y"].n, results.replicas);
//! # Ok::<(), Error>(())
//! ```

#![warn(missing_docs)]
// The command line uses all of the crate, so that build is the one in which dead code shows.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod digits;
mod files;
mod fork;
#[cfg(feature = "cli")]
mod front;
mod ir;
mod lang;
mod listing;
mod lower;
#[cfg(feature = "python")]
mod python;
pub mod report;
mod sbml;
mod stats;
mod stored;
mod study;
mod tableaux;

#[cfg(feature = "gpu")]
pub use backend::gpu::{Adapter, AdapterKind, adapters};
pub use backend::{DeviceError, Monitor};
pub use ir::Precision;
pub use lang::{Bundle, Inputs, Model, ModelError, Overrides};
pub use lower::Sampling;
pub use study::results::{self, Backend, Draw, Results};
pub use study::{
    Action, BUILT_IN, Bench, Benchmark, BuiltIn, Check, CheckKind, Engine, Error, Event, Fit, Holding, Indices, Keep,
    Largest, Options, Outline, Part, RecordFolder, Records, Replay, Rows, Samples, SamplesTo, Sensitivity, Shard, Sink,
    Story, StoryStep, Study, Sweep, Trajectory, Vary, Verification,
};
#[cfg(feature = "python")]
pub(crate) use study::{Family, Numbers};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
