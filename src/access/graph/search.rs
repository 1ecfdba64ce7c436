//! The one search that answers every question about the graph.
//!
//! It starts at the goals and follows edges backward, so one search serves every identity. It
//! visits each node once and keeps only that node's next step, so its cost is linear.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::Hash;
use std::iter::successors;

use crate::model::Confidence;

/// How sure an edge or a path is. `None` means that it depends on something that was not decided.
pub(super) type Certainty = Option<Confidence>;

pub(super) const CERTAIN: Certainty = Some(Confidence::High);
/// The length of one step. An edge that should lose a tie is longer by one.
pub(super) const STEP: usize = 2;

/// Says that `from` can act as the node that the edge leads into.
pub(super) struct Edge<N, L> {
    pub from: N,
    pub certainty: Certainty,
    /// What the edge adds to the length of a path. An edge that only continues a step adds nothing.
    pub length: usize,
    pub link: L,
}

/// A node from which a goal can be reached.
pub(super) struct Reached<N, L> {
    pub node: N,
    /// The position of the next node on the way, and the link to it. A goal has none.
    pub next: Option<(usize, L)>,
    /// The certainty of the least certain edge on the way.
    pub certainty: Certainty,
}

/// Every node that leads to a goal. The most certain come first, and the nearest among those.
pub(super) struct Tree<N, L> {
    pub reached: Vec<Reached<N, L>>,
    positions: HashMap<N, usize>,
}

impl<N: Clone + Eq + Hash, L> Tree<N, L> {
    pub(super) fn search(
        goals: impl IntoIterator<Item = N>,
        mut edges_into: impl FnMut(&N) -> Vec<Edge<N, L>>,
    ) -> Self {
        let goal = |node| Some(Reached { node, next: None, certainty: CERTAIN });
        let mut candidates: Vec<_> = goals.into_iter().map(goal).collect();
        // A candidate's index breaks ties, so that the result is the same in every run.
        let mut queue: BinaryHeap<_> =
            (0..candidates.len()).map(|index| (CERTAIN, Reverse(0), Reverse(index))).collect();
        let mut tree = Self { reached: Vec::new(), positions: HashMap::new() };
        while let Some((certainty, Reverse(length), Reverse(index))) = queue.pop() {
            let Some(found) =
                candidates[index].take().filter(|found| tree.position(&found.node).is_none())
            else {
                continue;
            };
            let position = tree.reached.len();
            tree.positions.insert(found.node.clone(), position);
            for edge in edges_into(&found.node) {
                if tree.position(&edge.from).is_none() {
                    let certainty = certainty.min(edge.certainty);
                    let length = length + edge.length;
                    queue.push((certainty, Reverse(length), Reverse(candidates.len())));
                    let next = Some((position, edge.link));
                    candidates.push(Some(Reached { node: edge.from, next, certainty }));
                }
            }
            tree.reached.push(found);
        }
        tree
    }

    pub(super) fn position(&self, node: &N) -> Option<usize> {
        self.positions.get(node).copied()
    }
}

/// Returns the node at `start`, then each node on its way to a goal.
pub(super) fn path<N, L>(
    reached: &[Reached<N, L>],
    start: usize,
) -> impl Iterator<Item = &Reached<N, L>> {
    successors(reached.get(start), |here| reached.get(here.next.as_ref()?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches from `z` over edges that are written as `(from, to, certainty)`.
    fn best_path(start: char, edges: &[(char, char, Certainty)]) -> Option<(String, Certainty)> {
        let tree = Tree::search(['z'], |node| {
            let into = edges.iter().filter(|(_, to, _)| to == node);
            into.map(|&(from, _, certainty)| Edge { from, certainty, length: STEP, link: () })
                .collect()
        });
        let start = tree.position(&start)?;
        let nodes = path(&tree.reached, start).map(|reached| reached.node).collect();
        Some((nodes, tree.reached[start].certainty))
    }

    #[test]
    fn the_most_certain_path_wins_and_then_the_shortest() {
        let low = Some(Confidence::Low);
        let mut edges = vec![('a', 'b', CERTAIN), ('b', 'a', CERTAIN), ('a', 'z', None)];
        assert_eq!(best_path('b', &edges), Some(("baz".into(), None)));
        edges.extend([('b', 'c', low), ('c', 'z', CERTAIN)]);
        assert_eq!(best_path('a', &edges), Some(("abcz".into(), low)));
        edges.push(('a', 'c', low));
        assert_eq!(best_path('a', &edges), Some(("acz".into(), low)));
        assert_eq!(best_path('d', &edges), None);
    }
}
