//! A program as WGSL: a few generated functions, and the hand-written runner that calls them.

mod frame;
mod hardware;
mod names;
mod ops;
mod rolling;
mod search;
mod statements;
mod symbols;

use super::columns::Columns;
use super::draws::Split;
use super::profile::{Load, Profile};
use crate::backend::DeviceError;
use crate::ir::{Cost, Precision, Program, Stmt, Table};
use rolling::Room;
use statements::Stage;
use symbols::Symbols;

/// Threads in a workgroup: without arrays in workgroup memory, with a few, and with many. The smaller a workgroup,
/// the more of a processor's memory its workgroups can fill.
const WORKGROUPS: [u32; 3] = [128, 64, 32];
/// Nearly every device has this much workgroup memory.
const USUAL_WORKGROUP_BYTES: u32 = 32 << 10;
/// More of it for each thread would leave too few threads running: a desktop card has 64 to 128 KiB for each processor.
const MOST_NEAR_WORDS: u32 = 128;
/// What the runner keeps there.
const RESERVED_WORKGROUP_BYTES: u32 = 16;
/// Rolled code goes to memory for its operands, and so takes roughly this many times as long.
const ROLLED_SLOWDOWN: f64 = 16.0;

/// The program as a compute shader for a typical device.
pub fn wgsl(program: &Program, host_draws: bool) -> String {
    Shader::new(program, host_draws, USUAL_WORKGROUP_BYTES, &Profile::DISCRETE).text
}

/// A shader, and what the host must know to run it.
pub struct Shader {
    pub text: String,
    pub workgroup: u32,
    pub has_tallies: bool,
    pub columns: Columns,
    /// The contents of the binding `tables`.
    pub tables: Vec<u32>,
    pub load: Load,
    turns: Turns,
    nesting: u32,
}

/// At most, for all of a thread's loops together: in each pass, and in the rest of a dispatch.
#[derive(Clone, Copy)]
struct Turns {
    pass: u64,
    rest: u64,
}

impl Turns {
    /// The runner's own loop turns once for each pass, and once more to leave.
    fn of_passes(self, passes: u64) -> u64 {
        self.rest.saturating_add(2).saturating_add(self.pass.saturating_add(1).saturating_mul(passes))
    }

    fn most_passes(self, limit: u64) -> u64 {
        limit.saturating_sub(self.of_passes(0)) / self.pass.saturating_add(1)
    }
}

impl Shader {
    /// Straight-line code, unless the device would take too long to compile that and loops are much shorter.
    pub fn new(program: &Program, host_draws: bool, workgroup_bytes: u32, profile: &Profile) -> Self {
        // A slow device pauses often, and each pause copies the arrays out of workgroup memory and back.
        let workgroup_bytes = if profile.quick { workgroup_bytes } else { workgroup_bytes / 2 };
        let write = |loop_turns| Self::write(program, host_draws, workgroup_bytes, profile, loop_turns);
        let straight = write(None);
        let lines = straight.load.lines;
        if lines <= profile.most_lines {
            return straight;
        }
        let rolled = [u64::MAX, 4096, 2048, 1024, 512, 256, 128].into_iter().map(|turns| write(Some(turns)));
        rolled
            .take_while(|rolled| rolled.load.lines * profile.rolled_saving < lines)
            .find(|rolled| profile.most_turns.is_none_or(|limit| rolled.turns.most_passes(limit) > 0))
            .unwrap_or(straight)
    }

    /// With `loop_turns` the code is rolled, into loops that each turn about so often at most.
    fn write(
        program: &Program,
        host_draws: bool,
        workgroup_bytes: u32,
        profile: &Profile,
        loop_turns: Option<u64>,
    ) -> Self {
        let split = host_draws.then(|| Split::of(program)).flatten();
        let init = split.as_ref().map_or(&program.init, |split| &split.common);
        let mut columns = Columns::of(program, split.as_ref());
        let (tables, table_starts) = pack_tables(program);
        let near_bytes = workgroup_bytes.saturating_sub(RESERVED_WORKGROUP_BYTES);
        let most_near_words = (near_bytes / 4 / WORKGROUPS[2]).min(MOST_NEAR_WORDS);
        let mut symbols = Symbols::new(program, &columns, &table_starts, most_near_words);
        let workgroup = WORKGROUPS[[0, most_near_words / 4].partition_point(|&words| words < symbols.near_words)];

        if loop_turns.is_some() {
            symbols.keep_reals_in_state();
        }
        let mut room = Room {
            tables,
            columns: symbols.first_free_column,
            turns: 0,
            most_turns: loop_turns.unwrap_or(u64::MAX),
            runs: 1,
        };
        let stages = [(init, Stage::Init), (&program.pass, Stage::Pass), (&program.finish, Stage::Finish)];
        let [(starting, start, _), (passing, pass, least_pass), (finishing, finish, _)] =
            stages.map(|(block, stage)| {
                let block = &hardware::without_stand_ins(block, &mut vec![false; program.types.len()]);
                let lines = statements::body(&symbols, block, stage, loop_turns.map(|_| &mut room));
                let Cost { operations, turns } = Cost::of(block);
                let turns = turns.saturating_add(std::mem::take(&mut room.turns));
                (lines, Cost { operations, turns }, statements::charge(block, 1))
            });

        let rest = start.turns.saturating_add(finish.turns).saturating_add(frame::copying_turns(&symbols));
        let turns = Turns { pass: pass.turns, rest };
        let most_passes = profile.most_turns.map(|limit| turns.most_passes(limit));
        let text = frame::text(&symbols, workgroup, most_passes, [starting, passing, finishing]);
        let load = Load {
            lines: text.lines().count(),
            held_words: symbols.held(&columns.saved).map(|saved| saved.words).sum(),
            near_words: symbols.near_words,
            least_pass,
            overshoot: [start, pass, finish].iter().map(|cost| cost.operations as f64 + 1.0).sum(),
            slowdown: loop_turns.map_or(1.0, |_| ROLLED_SLOWDOWN),
            precision: program.precision,
        };
        let nesting = nesting(init).max(nesting(&program.pass)).max(nesting(&program.finish));
        columns.count = room.columns;
        Self { text, workgroup, has_tallies: program.tallies > 0, columns, tables: room.tables, load, turns, nesting }
    }

    /// Refuses a shader that the device's compiler would reject, or that it would run wrongly.
    pub fn check(&self, profile: &Profile) -> Result<(), DeviceError> {
        let (nesting, most, turns) = (self.nesting, profile.most_nesting, self.turns.of_passes(1));
        let why = match profile.most_turns {
            _ if nesting > most => format!("it nests {nesting} branches and loops, and a shader only {most}"),
            Some(limit) if turns > limit => {
                format!("its loops may turn {turns} times without a pause, and lavapipe cuts them short after {limit}")
            }
            _ => return Ok(()),
        };
        Err(DeviceError::TooLarge(why))
    }
}

type Lines = Vec<String>;

fn braced(head: impl AsRef<str>, body: Lines) -> Lines {
    let open = format!("{} {{", head.as_ref()).trim_start().to_owned();
    [open].into_iter().chain(body.into_iter().map(|line| format!("    {line}"))).chain(["}".to_owned()]).collect()
}

fn nesting(block: &[Stmt]) -> u32 {
    block.iter().flat_map(Stmt::blocks).map(|block| 1 + nesting(block)).max().unwrap_or(0)
}

/// All tables in a row, and where each begins. The end is padded, so that even an empty one can be read.
pub fn pack_tables(program: &Program) -> (Vec<u32>, Vec<u32>) {
    let (mut words, mut starts) = (Vec::new(), Vec::new());
    for table in &program.tables {
        starts.push(words.len() as u32);
        match table {
            Table::Ints(ints) => words.extend(ints),
            Table::Reals(reals) => pack_reals(reals, program.precision, &mut words),
        }
    }
    words.extend([0, 0]);
    (words, starts)
}

fn pack_reals(reals: &[f64], precision: Precision, words: &mut Vec<u32>) {
    match precision {
        Precision::F32 => words.extend(reals.iter().map(|&real| (real as f32).to_bits())),
        Precision::F64 => {
            words.extend(reals.iter().flat_map(|real| [real.to_bits() as u32, (real.to_bits() >> 32) as u32]))
        }
    }
}
