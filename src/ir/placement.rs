//! Chooses the block in which each expression is computed: the innermost that holds all its uses, and
//! outside every loop that does not change it (Click, "Global code motion", 1995).

use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::{Op, Stmt, Value, VarId};

/// Blocks are numbered in the order in which they open; the outermost is 0.
struct Scope {
    parent: usize,
    depth: usize,
    is_loop: bool,
    assigned: FxHashSet<VarId>,
}

struct Placement<'g> {
    graph: &'g Graph,
    scopes: Vec<Scope>,
    reads: Vec<(Value, usize)>,
    /// The innermost block that holds all of a value's uses.
    latest: Vec<Option<usize>>,
}

/// For each value that the block uses, how many blocks deep it is computed.
pub fn depths(graph: &Graph, block: &[Stmt]) -> Vec<usize> {
    let mut placement = Placement { graph, scopes: Vec::new(), reads: Vec::new(), latest: vec![None; graph.len()] };
    placement.visit(block, None, false);
    placement.settle()
}

impl Placement<'_> {
    fn visit(&mut self, block: &[Stmt], parent: Option<usize>, is_loop: bool) {
        let here = self.scopes.len();
        let depth = parent.map_or(0, |parent| self.scopes[parent].depth + 1);
        self.scopes.push(Scope { parent: parent.unwrap_or(0), depth, is_loop, assigned: FxHashSet::default() });
        for stmt in block {
            match *stmt {
                Stmt::Let(value, _) => self.reads.push((value, here)),
                Stmt::Set(variable, value) => {
                    self.note_use(value, here);
                    for scope in self.enclosing_loops(here) {
                        self.scopes[scope].assigned.insert(variable);
                    }
                }
                Stmt::Store { index, value, .. } => {
                    self.note_use(index, here);
                    self.note_use(value, here);
                }
                Stmt::Output { value, .. } | Stmt::Record { value, .. } | Stmt::Tally { value, .. } => {
                    self.note_use(value, here)
                }
                Stmt::If { condition, ref then, ref otherwise } => {
                    self.note_use(condition, here);
                    self.visit(then, Some(here), false);
                    self.visit(otherwise, Some(here), false);
                }
                Stmt::Repeat { count, ref body, .. } => {
                    self.note_use(count, here);
                    self.visit(body, Some(here), true);
                }
                Stmt::While { ref body, .. } => self.visit(body, Some(here), true),
            }
        }
    }

    fn note_use(&mut self, value: Value, scope: usize) {
        let known = self.latest[value.index()].unwrap_or(scope);
        self.latest[value.index()] = Some(self.common_ancestor(known, scope));
    }

    fn common_ancestor(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            // A block opens after its parent.
            (a, b) = (a.min(b), self.scopes[a.max(b)].parent);
        }
        a
    }

    /// Innermost first.
    fn enclosing_loops(&self, scope: usize) -> Vec<usize> {
        let ancestors = std::iter::successors(Some(scope), |&scope| (scope > 0).then(|| self.scopes[scope].parent));
        ancestors.filter(|&scope| self.scopes[scope].is_loop).collect()
    }

    /// The block around the outermost loop that may be left.
    fn hoist(&self, scope: usize, may_leave: impl Fn(&Scope) -> bool) -> usize {
        let left =
            self.enclosing_loops(scope).into_iter().map(|scope| &self.scopes[scope]).take_while(|&s| may_leave(s));
        left.last().map_or(scope, |outermost| outermost.parent)
    }

    fn settle(mut self) -> Vec<usize> {
        let graph = self.graph;
        let mut homes = vec![None; graph.len()];
        for &(value, scope) in &self.reads {
            homes[value.index()] = Some(match graph.op(value) {
                Op::Get(variable) => self.hoist(scope, |scope| !scope.assigned.contains(&variable)),
                _ => scope,
            });
        }
        let mut least_depth = vec![0; graph.len()];
        for value in graph.values() {
            least_depth[value.index()] = match homes[value.index()] {
                Some(scope) => self.scopes[scope].depth,
                None => graph.op(value).operands().map(|operand| least_depth[operand.index()]).max().unwrap_or(0),
            };
        }
        for value in graph.values().rev() {
            let hoisted = |latest| self.hoist(latest, |scope| scope.depth > least_depth[value.index()]);
            let Some(home) = homes[value.index()].or_else(|| self.latest[value.index()].map(hoisted)) else { continue };
            homes[value.index()] = Some(home);
            for operand in graph.op(value).operands() {
                self.note_use(operand, home);
            }
        }
        homes.into_iter().map(|home| home.map_or(0, |scope| self.scopes[scope].depth)).collect()
    }
}
