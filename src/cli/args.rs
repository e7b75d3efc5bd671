//! The commands and their options. The doc comments are the text of `--help`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use crate::front::words::{self, Words};
use crate::front::{InputRows, RecordsTo, Request, count};
use crate::{Backend, Draw, Options, Overrides, Part, Precision, Sampling};

/// Monte Carlo simulation of dynamic systems on any GPU: describe one replica, run millions
#[derive(Parser)]
#[command(name = "grapeshot", version, max_term_width = 100)]
#[command(after_help = "Examples:
  grapeshot run cannon -n 1M
  grapeshot models cannon > mine.shot && grapeshot run mine.shot

Exit status: 0 done, 1 the machine failed or a check disagrees, 2 wrong command or model,
3 replicas failed, 130 interrupted")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the ensemble and print its statistics
    #[command(after_help = "Examples:
  grapeshot run cannon -n 1M --out report
  grapeshot run cannon --set v0=950 --with 'output far = impact > 7500' --json")]
    Run(Run),

    /// Check a model and describe it
    #[command(after_help = "Examples:\n  grapeshot check cannon\n  grapeshot check cannon --wgsl")]
    Check {
        /// A .shot or SBML file, or the name of a built-in model
        model: PathBuf,
        /// Print the compute shader instead
        #[arg(long, conflicts_with = "json")]
        wgsl: bool,
        #[command(flatten)]
        study: StudyArgs,
    },

    /// Run the ensemble at each point of a grid of params, on common random numbers
    #[command(after_help = "Examples:
  grapeshot sweep cannon -n 10k --vary v0=800..950:4
  grapeshot sweep cannon -n 1k --vary v0=800..950:16 --vary R=5e-5,7.5e-5,1e-4 --out report")]
    Sweep(Sweep),

    /// Find which inputs cause each output's variance: first-order and total Sobol indices
    #[command(mut_arg("replicas", |n| n.help("The base sample, which runs twice and once more for each factor [default: 100k]")))]
    #[command(after_help = "Example:\n  grapeshot sensitivity cannon -n 2^14 --sampling sobol --out report")]
    Sensitivity {
        /// A .shot or SBML file, or the name of a built-in model
        model: PathBuf,
        /// Write result.json, indices.csv, bar charts and a report.html to this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        #[command(flatten)]
        study: StudyArgs,
    },

    /// Compare a run with the CPU reference and with a finer step, and check its noise
    #[command(after_help = "Example:\n  grapeshot verify cannon -n 20k --backend gpu")]
    Verify {
        /// A .shot or SBML file, or the name of a built-in model
        model: PathBuf,
        #[command(flatten)]
        study: StudyArgs,
    },

    /// Show one replica's inputs, events and trajectory, on the CPU reference
    #[command(mut_args(hide_what_replay_ignores))]
    #[command(after_help = "Example:\n  grapeshot replay call_centre --replica 4711")]
    Replay(Replay),

    /// Draw the traces as model time advances; pause, change a param, go on
    #[command(mut_arg("json", |json| json.hide(true)))]
    #[command(after_help = "Example:\n  grapeshot watch cannon -n 10k --paths 5")]
    Watch(Ensemble),

    /// Combine the files that `run --save` wrote into the result of their study
    #[command(after_help = "Example:
  grapeshot run cannon -n 1M --shard 1/2 --save 1.shard
  grapeshot run cannon -n 1M --shard 2/2 --save 2.shard
  grapeshot merge 1.shard 2.shard")]
    Merge(Merge),

    /// Print an SBML model in Grapeshot's language
    #[command(after_help = "Examples:
  grapeshot import enzyme.xml > enzyme.shot
  grapeshot run enzyme.xml --with 'time 0 to 60'")]
    Import {
        /// An SBML file of Level 2 or 3
        file: PathBuf,
    },

    /// List the built-in models, or print one to start from
    #[command(after_help = "Examples:\n  grapeshot models\n  grapeshot models cannon > mine.shot")]
    Models {
        /// The model to print, or a data file of one
        name: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// List the GPU adapters and what each supports
    #[command(after_help = "Example:\n  grapeshot devices")]
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// Hold a GPU to known answers and to the CPU reference
    #[command(after_help = "Example:\n  grapeshot selftest guards queues")]
    Selftest {
        /// Run only the checks whose names contain one of these words [default: all of them]
        #[arg(value_name = "WORD")]
        words: Vec<String>,
        /// Test the GPU whose name contains this; see `grapeshot devices`
        #[arg(long, value_name = "NAME")]
        device: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },

    /// Time whole jobs, from the seed to the finished statistics
    #[command(after_help = "Examples:\n  grapeshot bench\n  grapeshot bench cannon -n 2^20 --backend gpu")]
    Bench {
        /// Files or built-in names [default: all the built-in models]
        #[arg(value_name = "MODEL")]
        models: Vec<PathBuf>,
        #[command(flatten)]
        study: StudyArgs,
    },

    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(grapeshot completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub ensemble: Ensemble,
    /// Write result.json, CSV tables, plots and a report.html to this folder
    #[arg(long, value_name = "DIR", help_heading = None)]
    pub out: Option<PathBuf>,
    /// Run until this output's standard error is so small: `impact=0.5` or `impact=0.1%`; -n is then a cap (1e9)
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Large runs")]
    pub target_se: Vec<String>,
    /// Stream each replica's number, status, inputs and outputs to a .csv or .npy file
    #[arg(long, value_name = "FILE", help_heading = "Large runs")]
    pub samples: Option<PathBuf>,
    /// Write the rows of each `record` to a .csv file in this folder
    #[arg(long, value_name = "DIR", help_heading = "Large runs")]
    pub records: Option<PathBuf>,
    /// Run part I of N, from 1
    #[arg(long, value_name = "I/N", help_heading = "Large runs")]
    pub shard: Option<Part>,
    /// Keep the run in this file every few seconds, for `merge`; the same command again resumes it
    #[arg(long, value_name = "FILE", help_heading = "Large runs")]
    pub save: Option<PathBuf>,
}

#[derive(Args)]
pub struct Sweep {
    /// A param and its values: `k=1,2,5`, or `k=0..1:11` for 11 from 0 to 1. Several make a grid
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    pub vary: Vec<String>,
    #[command(flatten)]
    pub ensemble: Ensemble,
    /// Write result.json, CSV tables, plots and a report.html to this folder
    #[arg(long, value_name = "DIR", help_heading = None)]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Merge {
    /// The saved shards, in any order
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Exit with 0 when some replicas failed, and describe the survivors
    #[arg(long)]
    pub allow_failures: bool,
    /// Write result.json, CSV tables, plots and a report.html to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Ensemble {
    /// A .shot or SBML file, or the name of a built-in model
    pub model: PathBuf,
    /// Keep and draw the traces of the first K replicas
    #[arg(long, value_name = "K", default_value = "0", hide_default_value = true, value_parser = count::parse::<u64>)]
    pub paths: u64,
    #[command(flatten)]
    pub study: StudyArgs,
}

#[derive(Args)]
pub struct Replay {
    /// A .shot or SBML file, or the name of a built-in model
    pub model: PathBuf,
    /// The replica's number, from 0
    #[arg(long, value_name = "K", allow_negative_numbers = true, value_parser = count::parse::<u64>)]
    pub replica: u64,
    /// Write result.json, the plots and a report.html to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub study: StudyArgs,
}

/// They are accepted all the same, so that the command of a run needs little editing.
fn hide_what_replay_ignores(option: clap::Arg) -> clap::Arg {
    let is_ignored = option.get_help_heading() == Some("Machine") || option.get_id() == "allow_failures";
    option.hide(is_ignored)
}

/// Clap would take a bare `Option` for an argument that may be missing.
type Auto<T> = Option<T>;

/// The options of every command that takes a model.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct StudyArgs {
    /// How many replicas: 1000, 1e6, 200k, 1M, 2^20 [default: 100k, the IDs of its data, or the rows of --inputs]
    #[arg(short = 'n', long, value_name = "N", allow_negative_numbers = true, value_parser = count::parse::<u64>)]
    pub replicas: Option<u64>,
    /// The same seed on the same device gives the same digits
    #[arg(long, value_name = "S", allow_negative_numbers = true, default_value_t = Options::default().seed)]
    pub seed: u64,
    /// `sobol` spreads the draws in inputs evenly, which makes smooth results far sharper
    #[arg(long, default_value = "random", value_parser = one_of(words::SAMPLING))]
    pub sampling: Sampling,
    /// One replica for each row; columns replace the inputs of the same name
    #[arg(long, value_name = "FILE.csv")]
    pub inputs: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Exit with 0 when some replicas fail, and describe the survivors
    #[arg(long)]
    pub allow_failures: bool,
    /// How many adaptive steps and events a replica may take
    #[arg(long, value_name = "N", value_parser = count::parse::<u32>, default_value_t = Options::default().max_steps)]
    pub max_steps: u32,

    /// Replace the right side of a param, an input or a table
    #[arg(long, value_name = "NAME=EXPR", help_heading = "Changes to the model")]
    pub set: Vec<String>,
    /// Add a statement; a `time`, a `method` or a `clock` replaces the model's own
    #[arg(long, value_name = "STATEMENT", help_heading = "Changes to the model")]
    pub with: Vec<String>,
    /// Change a param in every replica at model time T
    #[arg(long, value_name = "T:NAME=VALUE", allow_hyphen_values = true, help_heading = "Changes to the model")]
    pub change: Vec<String>,

    /// `auto` takes a hardware GPU, unless there is none or the job is done sooner without one
    #[arg(long, default_value = "auto", value_parser = one_of(words::BACKEND), help_heading = "Machine")]
    pub backend: Auto<Backend>,
    /// Run on the GPU whose name contains this; see `grapeshot devices`
    #[arg(long, value_name = "NAME", help_heading = "Machine")]
    pub device: Option<String>,
    /// `auto` takes f32 for a large job, unless rounding would move a result
    #[arg(long, default_value = "auto", value_parser = one_of(words::PRECISION), help_heading = "Machine")]
    pub precision: Auto<Precision>,
    /// Where inputs are drawn; `auto` takes the host, unless it could not keep the GPU busy
    #[arg(long, default_value = "auto", value_parser = one_of(words::DRAW), help_heading = "Machine")]
    pub draw: Auto<Draw>,
}

fn one_of<T: Copy + Send + Sync>(words: Words<T>) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words.iter().map(|&(word, _)| word)).try_map(move |word| words::parse(words, &word))
}

impl Run {
    pub fn request(&self) -> Request {
        let mut request = self.ensemble.request(self.out.as_deref());
        request.options.target_se = self.target_se.clone();
        let records = self.records.clone().map(RecordsTo::Folder);
        Request { shard: self.shard, save: self.save.clone(), samples: self.samples.clone(), records, ..request }
    }
}

impl Ensemble {
    pub fn request(&self, out: Option<&Path>) -> Request {
        let mut request = self.study.request(out);
        request.options.paths = self.paths;
        request
    }
}

impl StudyArgs {
    pub fn request(&self, out: Option<&Path>) -> Request {
        let Self { replicas, seed, sampling, backend, precision, draw, max_steps, allow_failures, .. } = *self;
        let (device, usual) = (self.device.clone(), Options::default());
        Request {
            overrides: Overrides { set: self.set.clone(), with: self.with.clone(), changes: self.change.clone() },
            options: Options { seed, sampling, backend, device, precision, draw, max_steps, allow_failures, ..usual },
            replicas,
            inputs: self.inputs.clone().map(InputRows::File),
            out: out.map(Path::to_owned),
            ..Request::default()
        }
    }
}
