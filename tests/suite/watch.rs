//! `watch` in a real pseudo-terminal.
#![cfg(unix)]

use std::fs;
use std::io::{Read, Write};
use std::num::NonZero;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tempfile::{TempDir, tempdir};

use crate::support::{Exit, grapeshot};

const PATIENCE: Duration = Duration::from_secs(120);
const RIGHT: &str = "\x1b[C";
/// x grows by k in each unit of time.
const RAMP: &str = "param k = 1, x0 = 0; input u = ran(); state x = x0 + u; d/dt x = k
    time 0 to 100 \"s\"; method rk4 dt 0.5; output x";

struct Watch {
    folder: TempDir,
    child: Box<dyn Child + Send + Sync>,
    terminal: Box<dyn MasterPty + Send>,
    /// The terminal's modes before the program ran.
    modes: String,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    screen: vt100::Parser,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

fn cells(n: u16) -> NonZero<u16> {
    NonZero::new(n).unwrap()
}

impl Watch {
    fn start(model: &str, options: &str) -> Self {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("m.shot"), model).unwrap();
        let pty = native_pty_system().openpty(size(120, 30)).unwrap();
        let modes = format!("{:?}", pty.master.get_termios().unwrap());
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_grapeshot"));
        command.args(shlex::split(&format!("watch m.shot {options}")).unwrap());
        command.cwd(folder.path());
        command.env("TERM", "xterm-256color");
        let child = pty.slave.spawn_command(command).unwrap();

        let (sender, output) = mpsc::channel();
        let mut reader = pty.master.try_clone_reader().unwrap();
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while reader.read(&mut bytes).is_ok_and(|n| n > 0 && sender.send(bytes[..n].to_vec()).is_ok()) {}
        });
        let (keyboard, screen) = (pty.master.take_writer().unwrap(), vt100::Parser::new(cells(30), cells(120), 0));
        Self { folder, child, terminal: pty.master, modes, keyboard, output, screen }
    }

    fn text(&self) -> String {
        self.screen.screen().contents()
    }

    /// Reads until the condition holds or the program has ended.
    fn read_until(&mut self, holds: impl Fn(&str) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(&self.text()) {
            let Ok(bytes) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                return;
            };
            self.screen.process(&bytes);
        }
    }

    #[track_caller]
    fn see(&mut self, words: &str) -> &mut Self {
        self.read_until(|text| text.contains(words));
        assert!(self.text().contains(words), "`{words}` is not in\n{}", self.text());
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Pauses at the start, then skips so many fiftieths of the run.
    fn pause_at(&mut self, skips: usize) -> &mut Self {
        self.see("running").press(" \x1b[H").press(&RIGHT.repeat(skips))
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.screen.screen_mut().set_size(cells(rows), cells(columns));
        self.terminal.resize(size(columns, rows)).unwrap();
        self
    }

    /// Waits for the end, and checks that the terminal is as it was. Returns what is left on it.
    #[track_caller]
    fn ends_with(&mut self, status: u32) -> String {
        self.read_until(|_| false);
        self.child.kill().ok();
        assert_eq!(self.child.wait().unwrap().exit_code(), status, "{}", self.text());
        assert_eq!(format!("{:?}", self.terminal.get_termios().unwrap()), self.modes);
        assert!(!self.screen.screen().alternate_screen() && !self.screen.screen().hide_cursor());
        self.text()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

#[test]
fn the_printed_command_repeats_what_was_done() {
    let mut watch = Watch::start(RAMP, "-n 1000");
    watch.pause_at(20).see("t = 40 ").press("ck = 2\r").see("40:k=2").press("ck=3\r").see("40:k=3");
    watch.press("e").see("ended  1,000 replicas").see("at the end: x = ");
    let shown: f64 = watch.text().split("at the end: x = ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    let command = watch.press("q").ends_with(0);
    let arguments = command.strip_prefix("grapeshot ").unwrap();
    assert_eq!(
        shlex::split(arguments).unwrap().join("|"),
        "run|m.shot|-n|1000|--seed|1|--with|trace x|--change|40:k=3"
    );

    let again = Exit::of(grapeshot(&format!("{arguments} --json")).current_dir(watch.folder.path())).json();
    let mean = again["outputs"]["x"]["mean"].as_f64().unwrap();
    assert!((mean - shown).abs() < 1e-3 && (mean - (40.0 + 3.0 * 60.0)).abs() < 0.1, "{mean} and {shown}");
}

#[test]
fn a_refused_change_is_explained_and_a_restart_forgets_the_others() {
    let mut watch = Watch::start(RAMP, "-n 100");
    watch.pause_at(5).press("cspeed=2\r").see("error: ").see("`speed`");
    watch.press("ck\r").see("write NAME=VALUE").press("cx0=5\r").see("`s` sets a param");
    watch.press("ck=2\r").see("10:k=2").press("sx0=5\r").see("x0 = 5");
    watch.press("ck=4\rr").press("e").see("ended").see("x = 10");
    let command = watch.press("q").ends_with(0);
    assert!(command.contains("x0=5") && !command.contains("--change"), "{command}");
}

#[test]
fn failures_are_shown_and_do_not_end_the_session() {
    let mut watch = Watch::start(&format!("{RAMP}; output root = sqrt(x)"), "-n 100");
    watch.pause_at(0).press("ck=-1\r").see("`root` is not finite").press("r").see("running").press("q").ends_with(0);
}

#[test]
fn a_huge_ensemble_shows_a_small_one_first_and_yields_to_a_signal() {
    for by_key in [true, false] {
        let mut watch = Watch::start(RAMP, "-n 2^50");
        watch.see("Trace of x").see("so far");
        if by_key {
            watch.press("ck\x03");
        } else {
            let pid = watch.child.process_id().unwrap().to_string();
            assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());
        }
        assert!(watch.ends_with(130).starts_with("grapeshot run m.shot"));
    }
}

#[test]
fn the_window_may_have_any_size() {
    let mut watch = Watch::start(&format!("{RAMP}; trace x, y = -x, z = x^2; density x"), "-n 100");
    watch.see("Trace of z").resize(20, 3).see("Too small").resize(60, 20).see("page 1 of 3");
    watch.press("\t").see("Trace of y").press("e\t\t").see("Density of x").resize(24, 6).see("q quit");
    watch.press("q").ends_with(0);
}

#[test]
fn an_error_leaves_the_terminal_as_it_was() {
    let cases = [
        (RAMP, "-n 0", "`-n` must be"),
        ("input u = ran(); output u", "", "has no time to watch"),
        ("input u = uniform(1, 2); state x = 1; d/dt x = -x; time 0 to u; output x", "", "trace x at 1, 2, 3"),
    ];
    for (model, options, words) in cases {
        let left = Watch::start(model, options).ends_with(2);
        assert!(left.contains(words), "{left}");
    }
}

#[test]
fn without_a_terminal_it_says_what_to_use() {
    let exit = Exit::of(&mut grapeshot("watch cannon"));
    assert!(exit.status == Some(2) && exit.stdout.is_empty() && exit.stderr.contains("run --change"), "{exit:?}");
}
