//! The `grapeshot` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    grapeshot::cli::main(std::env::args_os()).into()
}
