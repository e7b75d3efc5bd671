//! Results as JSON, plots, a web page and a folder of files. Each result also displays as the tables that the
//! command line prints.

mod command;
mod csv;
mod findings;
mod folder;
mod html;
mod json;
pub(crate) mod plot;
mod replay;
mod sensitivity;
pub(crate) mod table;

pub use command::command;
pub(crate) use command::replay_command;
pub use folder::Folder;
pub use html::html;
pub use json::json;
pub use plot::{Figure, figures, index_figures, sketches};
pub use sensitivity::sensitivity_html;
