use limna_model::wire::FlowNode;

use super::*;
use crate::graph::tests::{action, object};

/// Each table is made from one or two earlier ones, in the same zone or a later.
fn pipeline(random: &mut fastrand::Rng, tables: usize, second_inputs: f64) -> Vec<FlowNode> {
    let zone = |table: usize| Zone::ALL[table * 6 / tables];
    let mut nodes: Vec<FlowNode> = (0..tables).map(|table| object(&format!("t{table}"), zone(table))).collect();
    for table in 3..tables {
        let second = if random.f64() < second_inputs { format!("t{}", random.usize(..table)) } else { String::new() };
        nodes.push(action(&format!("a{table}"), &format!("t{} {second}", random.usize(..table)), &format!("t{table}")));
    }
    random.shuffle(&mut nodes);
    nodes
}

fn assert_apart(graph: &Graph, layout: &Layout) {
    for (index, own) in layout.boxes.iter().enumerate() {
        assert!(!layout.boxes[..index].iter().any(|other| other.meets(*own)), "{} is covered", graph.nodes[index].key);
    }
}

#[test]
fn nodes_stand_apart_in_their_lanes_and_edges_run_left_to_right() {
    for seed in 0..40 {
        let graph = Graph::of(&pipeline(&mut fastrand::Rng::with_seed(seed), 40, 0.3));
        let layout = Layout::of(&graph, &mut Memory::default());

        assert_apart(&graph, &layout);
        for (node, own) in graph.nodes.iter().zip(&layout.boxes) {
            assert_eq!((layout.lane_at(own.x), layout.lane_at(own.right())), (node.lane, node.lane), "seed {seed}");
        }
        assert!(layout.routes.iter().all(|route| route.is_sorted_by(|a, b| a.x < b.x)), "seed {seed}");
    }
}

#[test]
fn trees_are_drawn_without_a_crossing() {
    let side = |a: Point, b: Point, c: Point| (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
    let cross = |p: &[Point], q: &[Point]| {
        side(p[0], p[1], q[0]) * side(p[0], p[1], q[1]) < 0.0 && side(q[0], q[1], p[0]) * side(q[0], q[1], p[1]) < 0.0
    };
    for seed in 0..40 {
        let layout =
            Layout::of(&Graph::of(&pipeline(&mut fastrand::Rng::with_seed(seed), 24, 0.0)), &mut Memory::default());
        let pieces: Vec<&[Point]> = layout.routes.iter().flat_map(|route| route.windows(2)).collect();
        assert!(!pieces.iter().any(|p| pieces.iter().any(|q| cross(p, q))), "seed {seed}");
    }
}

#[test]
fn an_edit_moves_no_other_node_within_its_lane() {
    let (mut nodes, mut memory) = (pipeline(&mut fastrand::Rng::with_seed(1), 30, 0.3), Memory::default());
    let within_lanes = |layout: &Layout| -> Vec<(f64, f64)> {
        layout.boxes.iter().map(|own| (own.x - layout.lanes[layout.lane_at(own.x) as usize], own.y)).collect()
    };
    let before = within_lanes(&Layout::of(&Graph::of(&nodes), &mut memory));

    nodes.extend([object("new", Zone::Access), action("join", "t1 t7", "new"), action("round", "t29", "t0")]);
    let graph = Graph::of(&nodes);
    let after = Layout::of(&graph, &mut memory);

    assert_eq!(within_lanes(&after)[..before.len()], before);
    assert_apart(&graph, &after);
    assert_apart(&graph, &Layout::of(&graph, &mut Memory::default()));
}

#[test]
fn what_follows_a_node_that_was_placed_by_hand_stands_after_it() {
    let position = Some(Position { lane: Zone::Adjusted, x: 600, y: 300 });
    let stream = FlowNode { position, ..object("stream", Zone::Adjusted) };
    let graph = Graph::of(&[stream, action("copy", "stream", "table"), object("table", Zone::Adjusted)]);
    let layout = Layout::of(&graph, &mut Memory::default());

    assert!(layout.routes.iter().all(|route| route.is_sorted_by(|a, b| a.x < b.x && a.y == b.y)), "{layout:?}");
}

#[test]
fn a_new_node_does_not_land_on_an_edge_that_crosses_its_lane() {
    let mut nodes =
        vec![object("files", Zone::Landing), action("copy", "files", "table"), object("table", Zone::Adjusted)];
    let mut memory = Memory::default();
    Layout::of(&Graph::of(&nodes), &mut memory);
    nodes.push(object("stream", Zone::Raw));
    let layout = Layout::of(&Graph::of(&nodes), &mut memory);

    assert!(layout.routes[0].iter().all(|point| point.y < layout.boxes[3].y), "{layout:?}");
}
