//! The options `--set` and `--change`.

use super::Parser;
use crate::lang::lexer::Token;
use crate::lang::syntax::{
    Change, Definition, Expr, ExprKind, Meaning, Name, Reference, Replaced, Role, Table, TableRows,
};
use crate::lang::wording::list;
use crate::lang::{Diagnostic, Result};

impl<'s> Parser<'s, '_> {
    pub(super) fn set(&mut self) -> Result<()> {
        let table =
            self.tree.definitions.iter().enumerate().find_map(|(index, definition)| match &definition.meaning {
                Meaning::Table(table) if self.is(0, definition.name.text) => Some((index, table.interpolation)),
                _ => None,
            });
        if let Some((index, interpolation)) = table {
            self.advance();
            self.expect("=")?;
            let (mut table, meaning) = (self.table_contents(interpolation)?, &mut self.tree.definitions[index].meaning);
            // The first two columns could never stand in for several variables.
            if let (TableRows::File(_, new), Meaning::Table(Table { rows: TableRows::File(_, old), .. })) =
                (&mut table.rows, &*meaning)
                && new.is_empty()
                && old.len() > 2
            {
                new.clone_from(old);
            }
            *meaning = Meaning::Table(table);
            return self.end_of_option();
        }
        let data = self.tree.definitions.iter().enumerate().find_map(|(index, definition)| match &definition.meaning {
            Meaning::Data(data) if self.is(0, definition.name.text) => Some((index, data.by)),
            _ => None,
        });
        if let Some((index, by)) = data {
            let name = self.name()?.text;
            if !self.is(0, "=") || !matches!(self.peek(1), Token::Quoted(_)) {
                let error = Diagnostic::new(format!("`--set` gives `{name}` another file, in quotes")).at(self.span());
                return Err(error.help(format!("write `--set '{name}=\"other.csv\"'`")));
            }
            self.tree.definitions[index].meaning = Meaning::Data(self.data_contents(by)?);
            return self.end_of_option();
        }
        let (target, part) =
            self.assignment_to_end().map_err(|error| error.help("write `--set NAME=VALUE`, once for each name"))?;
        let side = self.right_side(target.name, &[Role::Param, Role::Input], "`--set` replaces a param or an input")?;
        if target.indices.is_empty() {
            *side = part;
        } else {
            let whole = std::mem::replace(side, Expr { kind: ExprKind::Array(Vec::new()), span: part.span });
            side.kind = ExprKind::Replaced(Box::new(Replaced { whole, target, part }));
        }
        Ok(())
    }

    pub(super) fn change(&mut self) -> Result<()> {
        let mut read = || {
            let time = self.expression()?;
            self.expression_end = None;
            self.expect(":")?;
            let (Reference { name: param, indices, span }, value) = self.assignment_to_end()?;
            if !indices.is_empty() {
                let advice = format!("give the whole array, as in `{}=[1, 2, 3]`", param.text);
                return Err(Diagnostic::new("`--change` cannot change a part of an array").at(span).help(advice));
            }
            Ok(Change { time, param, value })
        };
        let change =
            read().map_err(|error: Diagnostic| error.help("write `--change TIME:NAME=VALUE`, once for each name"))?;
        self.right_side(change.param, &[Role::Param], "`--change` changes a param")?;
        self.tree.changes.push(change);
        Ok(())
    }

    fn assignment_to_end(&mut self) -> Result<(Reference<'s>, Expr<'s>)> {
        let target = self.reference()?;
        self.expect("=")?;
        let value = self.expression()?;
        self.end_of_option().map(|()| (target, value))
    }

    fn end_of_option(&mut self) -> Result<()> {
        while self.peek(0) == Token::LineEnd {
            self.advance();
        }
        if self.peek(0) == Token::End { Ok(()) } else { Err(self.expected("the end of the option")) }
    }

    /// The expression that defines a name, which must have one of these roles.
    fn right_side(&mut self, name: Name, roles: &[Role], rule: &str) -> Result<&mut Expr<'s>> {
        let fits =
            |definition: &Definition| matches!(definition.meaning, Meaning::Value(role, _) if roles.contains(&role));
        let definitions = &mut self.tree.definitions;
        let Some(index) = definitions.iter().position(|definition| definition.name.text == name.text) else {
            let known =
                || definitions.iter().filter(|definition| fits(definition)).map(|definition| definition.name.text);
            let choices = if known().next().is_some() { list(known(), "or") } else { "this model has none".to_owned() };
            let error = Diagnostic::new(format!("the model has no `{}`", name.text)).at(name.span);
            return Err(error.suggest(name.text, known()).help(format!("{rule}: {choices}")));
        };
        // An imported model has such a param for each initial value.
        let is_start = |own: &str| matches!(own.strip_prefix(name.text), Some("_0" | "_amount_0"));
        let advice = match definitions.iter().find(|definition| fits(definition) && is_start(definition.name.text)) {
            Some(start) => format!("did you mean `{}`?", start.name.text),
            None => "declare the number that you want to vary as a `param`, and use that here".to_owned(),
        };
        let Definition { name: declared, meaning } = &mut definitions[index];
        let noun = meaning.noun();
        match meaning {
            Meaning::Value(role, value) if roles.contains(role) => Ok(value),
            _ => Err(Diagnostic::new(format!("{rule}, but `{}` is {noun}", name.text))
                .at(name.span)
                .also(declared.span, "declared here")
                .help(advice)),
        }
    }
}
