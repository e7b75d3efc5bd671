//! What makes handlers run: appointments, calendars, rates and conditions.

mod agenda;
mod appointments;
mod boundary;
mod lookout;
mod rates;
mod store;

pub use agenda::Agenda;
pub use lookout::{Cut, Lookout};
pub use store::{MOST_ROOM, Store};
