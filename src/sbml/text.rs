//! Lines of `.shot` text, in sections.

use std::cmp::Reverse;
use std::fmt::Display;

const WIDTH: usize = 120;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Text {
    text: String,
    /// Written before the next line, so that an empty section leaves no trace.
    heading: Option<String>,
    depth: usize,
}

impl Text {
    /// Starts a paragraph under this comment, which may be empty.
    pub fn heading(&mut self, heading: impl Display) {
        self.heading = Some(heading.to_string());
    }

    pub fn line(&mut self, statement: impl Display) {
        self.labelled(statement, "");
    }

    /// A statement, which goes on over several lines if it is long, and a comment after it.
    pub fn labelled(&mut self, statement: impl Display, label: &str) {
        if let Some(heading) = self.heading.take() {
            self.text += if self.text.is_empty() { "" } else { "\n" };
            heading.lines().for_each(|line| self.text += &format!("# {line}\n"));
        }
        let statement = statement.to_string();
        let (mut rest, mut indent) = (statement.as_str(), INDENT.repeat(self.depth));
        while let Some((line, next)) = split(rest, WIDTH - indent.len()) {
            self.text += &format!("{indent}{line}\n");
            (rest, indent) = (next, INDENT.repeat(self.depth + 1));
        }
        self.text += &format!("{indent}{rest}{}{label}\n", if label.is_empty() { "" } else { "  # " });
    }

    /// `head { statements }`, on one line if that is short.
    pub fn block(&mut self, head: impl Display, statements: &[String]) {
        let line = format!("{head} {{ {} }}", statements.join("; "));
        if statements.len() <= 2 && line.len() + self.depth * INDENT.len() <= WIDTH {
            return self.line(line);
        }
        self.nested(head, |text| statements.iter().for_each(|statement| text.line(statement)));
    }

    pub fn nested(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Breaks a line that is too wide after a comma or an operator, where a statement goes on by itself.
fn split(line: &str, width: usize) -> Option<(&str, &str)> {
    /// Loosest first.
    const BREAKS: [&[&str]; 4] = [&[" =", " else"], &[",", " and", " or", " then"], &[" +", " -"], &[" *", " /"]];
    if line.len() <= width || line.starts_with('#') {
        return None;
    }
    let (mut depth, mut best) = (0, None);
    for (at, character) in line.char_indices() {
        depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
        if at > width && best.is_some() {
            break;
        }
        let follows = |words: &&[&str]| character == ' ' && words.iter().any(|word| line[..at].ends_with(word));
        // Past the first third of the line, the last of the outermost and loosest.
        let place = BREAKS.iter().position(follows).map(|tightness| (at < width / 3, depth, tightness, Reverse(at)));
        best = best.into_iter().chain(place).min();
    }
    best.map(|(.., Reverse(at))| (&line[..at], &line[at + 1..]))
}
