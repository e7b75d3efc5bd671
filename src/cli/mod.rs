//! The command line: a thin front over the library.

pub(crate) mod args;
mod commands;
mod count;
mod progress;
mod replay;
mod run;
mod sensitivity;
mod sweep;
mod terminal;
mod watch;

use std::ffi::OsString;

use clap::Parser;

use crate::{CheckKind, Error};

/// Runs the `grapeshot` command on these arguments, the first of which is its name. Returns the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let result = match args::Arguments::try_parse_from(arguments) {
        Ok(arguments) => commands::dispatch(arguments.command),
        Err(usage) => {
            usage.print().ok();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let Err(trouble) = result else { return 0 };
    terminal::complain(&trouble);
    trouble.status()
}

/// Why a command does not end with status 0.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Study(#[from] Error),
    #[error("cannot write the result: {0}")]
    Output(std::io::Error),
    #[error("the terminal failed: {0}")]
    Terminal(std::io::Error),
    #[error("the verification failed\n  = {}", advice(*.0))]
    Disagreement(CheckKind),
    #[error("{0} replicas failed\n  = `grapeshot run` says why, and `--allow-failures` accepts the survivors")]
    FailedInVerify(String),
    #[error("replica {} failed: {}", .0.replica, .0.cause)]
    FailedInReplay(crate::results::Failure),
}

impl Trouble {
    fn status(&self) -> u8 {
        match self {
            Self::Study(error) => status(error),
            Self::Output(_) | Self::Terminal(_) | Self::Disagreement(_) => 1,
            Self::FailedInVerify(_) | Self::FailedInReplay(_) => 3,
        }
    }
}

fn status(error: &Error) -> u8 {
    match error {
        Error::Device { .. } | Error::Output(_) => 1,
        Error::Model(_) | Error::Input(_) => 2,
        Error::Failed(_) => 3,
        Error::Interrupted(_) => 130,
        Error::InSweep { cause, .. } => status(cause),
    }
}

fn advice(failed: CheckKind) -> &'static str {
    match failed {
        CheckKind::Backend => "the back end differs from the reference: try `--precision f64`, or `--backend cpu`",
        CheckKind::Step => {
            "the result depends on the step: use a smaller `dt`, `rtol` or `clock fixed`, or a method of higher order"
        }
        CheckKind::Noise => "the replicas are not alike and independent, so `se` misleads: look at uses of `replica`",
    }
}
