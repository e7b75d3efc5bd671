//! Results as JSON, plots, a web page and a folder of files. Each result also displays as the tables that the
//! command line prints.

mod command;
mod csv;
mod findings;
mod folder;
mod html;
mod json;
#[cfg(feature = "python")]
pub(crate) mod notebook;
pub(crate) mod plot;
mod replay;
mod sensitivity;
mod sweep;
pub(crate) mod table;

pub(crate) use command::replay_command;
pub use command::{command, sweep_command};
pub use folder::Folder;
pub use html::html;
pub use json::json;
pub use plot::{Figure, figures, index_figures, sketches, sweep_figures};
pub use sensitivity::sensitivity_html;
pub use sweep::sweep_html;
