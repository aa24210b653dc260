//! Places for the nodes of any small graph: Fruchterman and Reingold's forces within each connected group, and the groups in rows.

use petgraph::unionfind::UnionFind;

const ROUNDS: u32 = 120;
/// In radians. Seeds that are so far apart on a spiral fill a disc evenly.
const GOLDEN_ANGLE: f64 = 2.399_963;
/// Between groups, in lengths of an edge.
const GAP: f64 = 1.2;
const WIDTH_TO_HEIGHT: f64 = 2.2;

type Place = [f64; 2];

/// Turns the places until they spread most from left to right, as a screen does.
fn lay_flat(places: &mut [Place]) {
    let middle = [0, 1].map(|axis| places.iter().map(|own| own[axis]).sum::<f64>() / places.len() as f64);
    let moment = |a: usize, b: usize| places.iter().map(|own| (own[a] - middle[a]) * (own[b] - middle[b])).sum::<f64>();
    let (sin, cos) = ((2.0 * moment(0, 1)).atan2(moment(0, 0) - moment(1, 1)) / 2.0).sin_cos();
    places.iter_mut().for_each(|own| *own = [own[0] * cos + own[1] * sin, own[1] * cos - own[0] * sin]);
}

/// With its upper left corner at 0, and its size.
fn group(count: usize, edges: &[[usize; 2]]) -> (Vec<Place>, Place) {
    let seed = |at: usize| <[f64; 2]>::from((at as f64 * GOLDEN_ANGLE).sin_cos()).map(|own| own * (at as f64).sqrt());
    let mut places = Vec::from_iter((0..count).map(seed));
    let mut degrees = vec![0.0_f64; count];
    edges.iter().flatten().for_each(|&node| degrees[node] += 1.0);
    for round in 0..ROUNDS {
        let mut forces = vec![[0.0_f64; 2]; count];
        let mut push = |a: usize, b: usize, strength: &dyn Fn(f64) -> f64| {
            let (x, y) = (places[a][0] - places[b][0], places[a][1] - places[b][1]);
            let share = strength((x * x + y * y).max(1e-4));
            forces[a] = [forces[a][0] + x * share, forces[a][1] + y * share];
            forces[b] = [forces[b][0] - x * share, forces[b][1] - y * share];
        };
        (0..count).for_each(|a| (0..a).for_each(|b| push(a, b, &|square| 1.0 / square)));
        // Edges within a crowd pull less, or they would draw it into one spot.
        edges.iter().for_each(|&[a, b]| push(a, b, &|square| -square.sqrt() / degrees[a].min(degrees[b]).powf(1.5)));
        let longest = (count as f64).sqrt() * 0.3 * (1.0 - f64::from(round) / f64::from(ROUNDS)).powi(2);
        for (place, [x, y]) in places.iter_mut().zip(forces) {
            let share = (longest / x.hypot(y).max(1e-9)).min(0.3);
            *place = [place[0] + x * share, place[1] + y * share];
        }
    }
    lay_flat(&mut places);
    let edge = |axis: usize, pick: fn(f64, f64) -> f64| places.iter().map(|own| own[axis]).reduce(pick).unwrap_or(0.0);
    let (least, most) = ([0, 1].map(|axis| edge(axis, f64::min)), [0, 1].map(|axis| edge(axis, f64::max)));
    (
        places.iter().map(|own| [own[0] - least[0], own[1] - least[1]]).collect(),
        [most[0] - least[0], most[1] - least[1]],
    )
}

/// An edge is about 1 long. The same graph always gives the same places, none of them negative.
pub fn network_layout(count: usize, edges: &[[usize; 2]]) -> Vec<Place> {
    let mut sets = UnionFind::new(count);
    edges.iter().for_each(|&[a, b]| _ = sets.union(a, b));
    let (labels, mut nodes) = (sets.into_labeling(), Vec::from_iter(0..count));
    nodes.sort_by_key(|&node| labels[node]);
    let laid_out = nodes.chunk_by(|&a, &b| labels[a] == labels[b]).map(|members| {
        let within =
            |[a, b]: &[usize; 2]| Some([members.binary_search(a.min(b)).ok()?, members.binary_search(a.max(b)).ok()?]);
        let mut own = Vec::from_iter(edges.iter().filter(|[a, b]| a != b).filter_map(within));
        own.sort_unstable();
        own.dedup();
        (members, group(members.len(), &own))
    });
    let mut groups = Vec::from_iter(laid_out);
    groups.sort_by(|(_, (_, a)), (_, (_, b))| b[1].total_cmp(&a[1]));
    let area: f64 = groups.iter().map(|(_, (_, [width, height]))| (width + GAP) * (height + GAP)).sum();
    let (widest, mut places, mut corner, mut next_row) =
        ((area * WIDTH_TO_HEIGHT).sqrt(), vec![[0.0; 2]; count], [0.0; 2], 0.0_f64);
    for (members, (own, [width, height])) in groups {
        if corner[0] > 0.0 && corner[0] + width > widest {
            corner = [0.0, next_row];
        }
        members.iter().zip(own).for_each(|(&node, [x, y])| places[node] = [corner[0] + x, corner[1] + y]);
        (corner[0], next_row) = (corner[0] + width + GAP, next_row.max(corner[1] + height + GAP));
    }
    places
}

#[test]
fn neighbours_lie_near_each_other_and_no_two_nodes_in_one_place() {
    let ring = (0..12).map(|at| [at, (at + 1) % 12]);
    let edges = Vec::from_iter(ring.chain([[12, 13], [13, 12], [14, 14]]));
    let places = network_layout(15, &edges);
    let apart = |a: usize, b: usize| (places[a][0] - places[b][0]).hypot(places[a][1] - places[b][1]);
    assert!((0..15).all(|a| (0..a).all(|b| apart(a, b) > 0.5)), "{places:?}");
    assert!((0..12).all(|at| apart(at, (at + 1) % 12) < apart(at, (at + 6) % 12)), "{places:?}");
}

#[test]
fn a_crowd_in_which_all_have_met_is_not_drawn_into_one_spot() {
    let edges = Vec::from_iter((0..20).flat_map(|a| (0..a).map(move |b| [a, b])));
    let places = network_layout(20, &edges);
    assert!(edges.iter().all(|&[a, b]| (places[a][0] - places[b][0]).hypot(places[a][1] - places[b][1]) > 0.8));
}
