//! Tests through the real binary and the public library, in one binary so that it is linked once.

mod architecture;
mod automatic;
mod cases;
mod claims;
mod command_line;
mod diagnostics;
mod docs;
mod event_order;
mod events;
mod known_answers;
mod large;
mod params;
mod replay;
mod report;
mod results;
mod room;
mod samples;
mod sampling;
mod shards;
mod sharpness;
mod support;
mod sweep;
mod tables;
mod tallies;
mod verify;
mod watch;
