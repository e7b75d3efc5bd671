//! The `grapeshot` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // Without this directory, Mesa's layer for ordering adapters complains on stderr. We order them ourselves.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    grapeshot::cli::main(std::env::args_os()).into()
}
