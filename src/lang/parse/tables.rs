//! Tables, after their keyword.

use super::Parser;
use crate::lang::lexer::Token;
use crate::lang::syntax::{Definition, Expr, ExprKind, Interpolation, Meaning, Table, TableRows};
use crate::lang::{Diagnostic, Result};

const INTERPOLATIONS: [(&str, Interpolation); 4] = [
    ("linear", Interpolation::Linear),
    ("hold", Interpolation::Hold),
    ("spline", Interpolation::Spline),
    ("fit", Interpolation::Fit),
];

impl<'s> Parser<'s, '_> {
    pub(super) fn table(&mut self) -> Result<()> {
        let name = self.name()?;
        self.expect("=")
            .map_err(|error| error.help("write `table f = [(0, 0.3), (1, 0.6)]`, or `table f = \"file.csv\"`"))?;
        let meaning = Meaning::Table(self.table_contents(Interpolation::Linear)?);
        self.tree.definitions.push(Definition { name, meaning });
        Ok(())
    }

    /// What follows `=`, with the interpolation that holds unless it names one.
    pub(super) fn table_contents(&mut self, mut interpolation: Interpolation) -> Result<Table<'s>> {
        let start = self.span();
        let rows = if matches!(self.peek(0), Token::Quoted(_)) {
            TableRows::File(self.quoted()?, self.eat("columns").then(|| self.columns()).transpose()?)
        } else if self.is(0, "[") && self.is(1, "(") {
            let kind = self.nested(|parser| parser.array(Self::pair))?;
            TableRows::Listed(Expr { kind, span: self.since(start) })
        } else {
            let quote = |error: Diagnostic| error.help("write rows as `[(0, 0.3), (1, 0.6)]`, and a file in quotes");
            TableRows::Listed(self.expression().map_err(quote)?)
        };
        if matches!(self.peek(0), Token::Name(_)) {
            interpolation = self.choice("a way to read between rows", &INTERPOLATIONS)?;
        }
        Ok(Table { rows, interpolation })
    }

    fn columns(&mut self) -> Result<[&'s str; 2]> {
        let mut read = || {
            let x = self.quoted()?;
            self.expect(",")?;
            Ok([x.text, self.quoted()?.text])
        };
        read().map_err(|error: Diagnostic| error.help("name two headers, as in `columns \"mach\", \"cd\"`"))
    }

    fn pair(&mut self) -> Result<Expr<'s>> {
        let start = self.span();
        let mut read = || {
            self.expect("(")?;
            let x = self.expression()?;
            self.expect(",")?;
            let y = self.expression()?;
            self.close(")", start)?;
            Ok(Expr { kind: ExprKind::Array(vec![x, y]), span: self.since(start) })
        };
        read().map_err(|error: Diagnostic| error.help("each row is a pair, as in `(0, 0.3)`"))
    }
}
