//! Gives each node a column in its lane, after all that it is made from.

use limna_model::Zone;

use crate::{Direction, Graph};

/// Each column's lane and whether it is of actions, and each node's column.
pub(super) fn assign(graph: &Graph) -> (Vec<(Zone, bool)>, Vec<usize>) {
    let (order, mut ranks) = (order(graph), vec![0_usize; graph.nodes.len()]);
    let within_lane = |index: usize, direction| {
        graph
            .next_to(index, direction)
            .iter()
            .copied()
            .filter(move |&other| graph.nodes[other].lane == graph.nodes[index].lane)
    };
    // Actions have the even ranks, so that a column is as wide as one kind of node.
    let parity = |index: usize| usize::from(!graph.nodes[index].is_action());
    for &index in &order {
        let least = within_lane(index, Direction::Upstream).map(|other| ranks[other] + 1).max().unwrap_or(0);
        ranks[index] = least + (least + parity(index)) % 2;
    }
    let place = |index: usize| (graph.nodes[index].lane, ranks[index]);
    let mut used: Vec<(Zone, usize)> = (0..ranks.len()).map(place).collect();
    used.sort_unstable();
    used.dedup();
    let columns = (0..ranks.len()).map(|index| used.partition_point(|&own| own < place(index))).collect();
    (used.into_iter().map(|(lane, rank)| (lane, rank % 2 == 0)).collect(), columns)
}

/// Each node after those before it, except where that would go round a cycle.
pub(super) fn order(graph: &Graph) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; graph.nodes.len()]);
    let is_end = |&index: &usize| graph.next_to(index, Direction::Downstream).is_empty();
    for end in (0..graph.nodes.len()).filter(is_end).chain(0..graph.nodes.len()) {
        let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[end], true)).then_some((end, 0)));
        while let Some((index, next)) = path.pop() {
            let Some(&before) = graph.next_to(index, Direction::Upstream).get(next) else {
                order.push(index);
                continue;
            };
            path.push((index, next + 1));
            path.extend((!std::mem::replace(&mut is_seen[before], true)).then_some((before, 0)));
        }
    }
    order
}
