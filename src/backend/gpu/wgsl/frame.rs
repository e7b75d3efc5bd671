//! All of a shader but the program's blocks: its declarations, and the functions that the runner calls.

use super::{Lines, Symbols, braced, ops, search};
use crate::backend::gpu::columns::{Columns, Saved};
use crate::backend::gpu::dispatch::Receipt;
use crate::backend::gpu::{shader, tallies};
use crate::ir::{ArrayId, Precision, Program, VarId, status};

/// The whole shader, around the lines of the three blocks. `most_passes` is a thread's limit for one dispatch.
pub fn text(
    symbols: &Symbols,
    workgroup: u32,
    most_passes: Option<u64>,
    [starting, passing, finishing]: [Lines; 3],
) -> String {
    let program = symbols.program;
    let (enable, reals) = match program.precision {
        Precision::F32 => ("", [shader!("opaque_f32"), include_str!("f32.wgsl")]),
        Precision::F64 => ("enable wgpu_f64;\n\n", [shader!("opaque_f64"), include_str!("f64.wgsl")]),
    };
    let parts = [
        declarations(symbols, workgroup, most_passes),
        braced("fn start()", start(symbols, starting)),
        braced("fn advance()", advance(symbols, passing)),
        braced("fn finish()", finishing),
        braced("fn retire()", retire(symbols)),
        braced("fn pause()", pause(symbols)),
        braced("fn resume()", resume(symbols)),
    ];
    let searches = program.searches().into_iter().map(|search| search::function(symbols, search));
    let generated = Vec::from_iter(parts.into_iter().chain(searches).map(|lines| lines.join("\n"))).join("\n\n");
    format!("{enable}{generated}\n\n{}\n{}{}", include_str!("runner.wgsl"), reals.join("\n"), counting(program))
}

/// Drivers inline every function, so the private variables end up in registers.
fn declarations(symbols: &Symbols, workgroup: u32, most_passes: Option<u64>) -> Lines {
    let program = symbols.program;
    let mut lines = vec![
        format!("const WORKGROUP = {workgroup}u;"),
        format!("const SERIES = {}u;", program.series),
        format!("const STATUS = {}u;", Columns::STATUS),
        format!("const MOST_PASSES = {}u;", most_passes.unwrap_or(0)),
        format!("const WORK_UNIT = {}u;", Receipt::WORK_UNIT),
        String::new(),
    ];
    let persistent = (0..)
        .map(VarId)
        .zip(&program.variables)
        .filter(|&(id, variable)| variable.persistent && symbols.residence(id).is_none());
    lines.extend(persistent.map(|(id, _)| format!("var<private> {};", symbols.declaration(id))));
    lines.extend(symbols.near_arrays.iter().map(|(id, name)| {
        let array = &program.arrays[id.0 as usize];
        let ty = ops::type_name(array.ty, program.precision);
        format!("var<workgroup> {name}: array<{ty}, {}u * WORKGROUP>;", array.len.max(1))
    }));
    lines
}

/// What `tally` statements call.
fn counting(Program { tallies, .. }: &Program) -> String {
    const CODE: [&str; 2] = [shader!("binning"), shader!("tally")];
    if *tallies == 0 {
        return String::new();
    }
    format!("\nconst TALLIES = {tallies}u;\nconst COPIES = {}u;\n\n{}", tallies::copies(*tallies), CODE.join("\n"))
}

fn start(symbols: &Symbols, init: Lines) -> Lines {
    let columns = symbols.columns;
    let number = columns.numbers.map(|column| format!("let replica = replica_number({column}u);"));
    let drawn = symbols.held(&columns.drawn).map(|drawn| symbols.load_variable(drawn.variable, drawn.column));
    number.into_iter().chain(drawn).chain(init).collect()
}

fn advance(symbols: &Symbols, pass: Lines) -> Lines {
    let line = (symbols.program.series > 0).then(|| "let line = row - dispatch.first_row;".to_owned());
    line.into_iter().chain(pass).collect()
}

/// Stores only what the host and the reduction read.
fn retire(symbols: &Symbols) -> Lines {
    let control = symbols.program.control;
    let position = vec![symbols.store_variable(control.position, Columns::POSITION)];
    let mut lines = vec![
        symbols.store_variable(control.status, Columns::STATUS),
        symbols.store_variable(control.steps, Columns::STEPS),
    ];
    lines.extend((symbols.program.series > 0).then(|| symbols.store_variable(control.row, Columns::ROW)));
    lines.extend(braced(format!("if status >= {}u", status::FIRST_FAILURE), position));
    lines
}

fn pause(symbols: &Symbols) -> Lines {
    let variable = |saved: &Saved| symbols.store_variable(saved.variable, saved.column);
    let element = |id| symbols.store_far_element(id, "i", &symbols.load_element(id, "i"));
    symbols.held(&symbols.columns.saved).map(variable).chain(each_near_element(symbols, element)).collect()
}

fn resume(symbols: &Symbols) -> Lines {
    let variable = |saved: &Saved| symbols.load_variable(saved.variable, saved.column);
    let element = |id| symbols.store_element(id, "i", &symbols.load_far_element(id, "i"));
    symbols.held(&symbols.columns.saved).map(variable).chain(each_near_element(symbols, element)).collect()
}

fn each_near_element(symbols: &Symbols, copy: impl Fn(ArrayId) -> String) -> Lines {
    let each = |&(id, _): &(ArrayId, String)| {
        let len = symbols.program.arrays[id.0 as usize].len;
        braced(format!("for (var i = 0u; i < {len}u; i++)"), vec![copy(id)])
    };
    symbols.near_arrays.iter().flat_map(each).collect()
}

/// The turns of the loops that copy arrays in `resume` and `pause`.
pub fn copying_turns(symbols: &Symbols) -> u64 {
    2 * symbols.near_arrays.iter().map(|(id, _)| u64::from(symbols.program.arrays[id.0 as usize].len) + 1).sum::<u64>()
}
