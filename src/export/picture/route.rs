//! Bends each arrow and positions its label, so that as little as possible overlaps.
//!
//! This is rip-up and reroute over a grid that counts the boxes, labels and lines in each cell. In
//! each of a few passes, every arrow is taken off the grid and put back in the cheapest of a fixed
//! set of shapes. It is a heuristic: a dense picture may still have overlaps.

use rustc_hash::FxHashMap;

use super::Picture;
use super::geometry::{Curve, Point, Rectangle, normal};
use super::place::text_size;

const CELL: f64 = 5.0;
const PASSES: usize = 3;
const BENDS: [f64; 12] =
    [0.0, 18.0, 34.0, 52.0, 72.0, 95.0, 120.0, 150.0, 185.0, 225.0, 280.0, 360.0];
const LABEL_STOPS: [f64; 9] = [0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18, 0.82];

/// What a cell costs for each box, label and line in it.
const PRICES_FOR_A_LINE: [f64; 3] = [60.0, 25.0, 2.5];
const PRICES_FOR_A_LABEL: [f64; 3] = [40.0, 40.0, 25.0];
const BOX: usize = 0;
const LABEL: usize = 1;
const LINE: usize = 2;

#[derive(Clone, Copy)]
pub struct ArrowRoute {
    pub curve: Curve,
    pub label: Option<Rectangle>,
}

type GridCell = (i32, i32);

fn cell_at(point: Point) -> GridCell {
    ((point.x / CELL).floor() as i32, (point.y / CELL).floor() as i32)
}

fn cells(area: Rectangle) -> impl Iterator<Item = GridCell> {
    let [low, high] = area.corners().map(cell_at);
    (low.0..=high.0).flat_map(move |x| (low.1..=high.1).map(move |y| (x, y)))
}

#[derive(Default)]
struct OccupancyGrid(FxHashMap<GridCell, [i16; 3]>);

impl OccupancyGrid {
    fn count(&mut self, cells: impl Iterator<Item = GridCell>, kind: usize, change: i16) {
        for cell in cells {
            let count = &mut self.0.entry(cell).or_default()[kind];
            *count = count.saturating_add(change);
        }
    }

    fn mark(&mut self, route: ArrowRoute, change: i16) {
        self.count(route.curve.points(CELL).map(cell_at), LINE, change);
        self.count(route.label.into_iter().flat_map(cells), LABEL, change);
    }

    /// `base` plus the price of all that lies in `cells`, or `None` as soon as that reaches `most`.
    fn cost(
        &self,
        mut cells: impl Iterator<Item = GridCell>,
        prices: [f64; 3],
        base: f64,
        most: f64,
    ) -> Option<f64> {
        cells.try_fold(base, |sum, cell| {
            let counts = self.0.get(&cell).copied().unwrap_or_default();
            let here: f64 =
                counts.iter().zip(prices).map(|(&count, price)| f64::from(count) * price).sum();
            Some(sum + here).filter(|&sum| sum < most)
        })
    }
}

/// The shapes of an arrow between two boxes, each with what its detour costs.
fn arcs(from: Rectangle, to: Rectangle) -> Vec<(f64, Curve)> {
    let span = to.centre.sub(from.centre);
    let arc = |bend: f64, lean: f64| {
        let [first, second] = [lean, 1.0 - lean]
            .map(|share| from.centre.add(span.scale(share)).add(normal(span).scale(bend)));
        let (start, end) = (from.border_towards(first), to.border_towards(second));
        let gap = end.sub(start);
        let [first, second] = [lean, 1.0 - lean]
            .map(|share| start.add(gap.scale(share)).add(normal(span).scale(bend * 0.8)));
        (bend.abs() / 5.0 + 0.3 - lean, Curve([start, first, second, end]))
    };
    let bends = BENDS.into_iter().flat_map(|bend| [bend, -bend]).skip(1);
    bends.flat_map(|bend| [arc(bend, 0.3), arc(bend, 0.1)]).collect()
}

fn loops(at: Rectangle) -> Vec<(f64, Curve)> {
    let sides = [
        (1.0, 0.0),
        (-1.0, 0.0),
        (0.0, -1.0),
        (0.0, 1.0),
        (1.0, -1.0),
        (-1.0, -1.0),
        (1.0, 1.0),
        (-1.0, 1.0),
    ];
    let shape = |reach: f64, (order, (x, y)): (usize, (f64, f64))| {
        let outward = Point::new(x, y).scale(1.0 / f64::hypot(x, y));
        let (root, across) =
            (at.centre.add(Point::new(x * at.size.x, y * at.size.y).scale(0.5)), normal(outward));
        let [start, end] =
            [-1.0, 1.0].map(|side| at.border_towards(root.add(across.scale(side * reach / 4.5))));
        let [first, second] = [-1.0, 1.0]
            .map(|side| root.add(outward.scale(reach)).add(across.scale(side * reach * 0.6)));
        (reach / 4.0 + order as f64, Curve([start, first, second, end]))
    };
    [34.0, 60.0, 95.0]
        .into_iter()
        .flat_map(|reach| sides.into_iter().enumerate().map(move |side| shape(reach, side)))
        .collect()
}

/// The positions beside a curve for a label, the best first.
fn label_areas(curve: Curve, size: Point) -> impl Iterator<Item = Rectangle> {
    let area = move |t: f64, side: f64| {
        let away = curve.normal_at(t).scale(side);
        // Beside a steep line the label stands level with its point, where the eye looks for it.
        let shift = Point::new(
            (away.x * 2.5).clamp(-1.0, 1.0) * size.x,
            (away.y * 2.5).clamp(-1.0, 1.0) * size.y,
        );
        Rectangle { centre: curve.at(t).add(shift.scale(0.5)).add(away.scale(4.0)), size }
    };
    let label_areas = LABEL_STOPS.into_iter().flat_map(move |t| [area(t, 1.0), area(t, -1.0)]);
    label_areas.filter(move |area| {
        !curve.points(CELL).any(|centre| area.meets(Rectangle { centre, size: Point::zero() }))
    })
}

fn cheapest(
    grid: &OccupancyGrid,
    ends: [Rectangle; 2],
    shapes: Vec<(f64, Curve)>,
    label: &[String],
) -> ArrowRoute {
    let (size, plainest) = (text_size(label), shapes[0].1);
    let on_the_line = (!label.is_empty()).then(|| Rectangle { centre: plainest.at(0.5), size });
    let mut best = (f64::INFINITY, ArrowRoute { curve: plainest, label: on_the_line });
    for (detour, curve) in shapes {
        if detour >= best.0 {
            continue;
        }
        let is_clear_of_its_ends = |&centre: &Point| {
            !ends.iter().any(|end| end.meets(Rectangle { centre, size: Point::splat(5.0 * CELL) }))
        };
        let line = curve.points(CELL).filter(is_clear_of_its_ends).map(cell_at);
        let Some(mut cost) = grid.cost(line, PRICES_FOR_A_LINE, detour, best.0) else { continue };
        // Arrows that share an end cannot be told apart there.
        let tips = [curve.0[0], curve.0[3]]
            .into_iter()
            .flat_map(|centre| cells(Rectangle { centre, size: Point::splat(2.0 * CELL) }));
        cost += grid.cost(tips, [0.0, 10.0, 3.0], 0.0, f64::INFINITY).unwrap_or_default();
        if label.is_empty() && cost < best.0 {
            best = (cost, ArrowRoute { curve, label: None });
        }
        for (order, area) in
            label_areas(curve, size).take(if label.is_empty() { 0 } else { usize::MAX }).enumerate()
        {
            if let Some(cost) = grid.cost(
                cells(area.grown(2.0)),
                PRICES_FOR_A_LABEL,
                cost + order as f64 / 2.0,
                best.0,
            ) {
                best = (cost, ArrowRoute { curve, label: Some(area) });
            }
        }
    }
    best.1
}

/// The route of each arrow of the picture.
pub fn route(picture: &Picture, boxes: &[Rectangle]) -> Vec<ArrowRoute> {
    let (mut grid, mut routes) = (OccupancyGrid::default(), vec![None; picture.arrows.len()]);
    boxes.iter().for_each(|area| grid.count(cells(area.grown(CELL)), BOX, 1));
    // Short arrows go first, because they have the fewest good shapes.
    let mut order: Vec<usize> = (0..routes.len()).collect();
    order.sort_by_key(|&at| {
        let arrow = &picture.arrows[at];
        (
            arrow.from == arrow.to,
            boxes[arrow.from].centre.distance_to(boxes[arrow.to].centre) as u64,
        )
    });
    for &at in order.iter().cycle().take(PASSES * order.len()) {
        let arrow = &picture.arrows[at];
        let ends = [boxes[arrow.from], boxes[arrow.to]];
        routes[at].inspect(|&old| grid.mark(old, -1));
        let shapes = if arrow.from == arrow.to { loops(ends[0]) } else { arcs(ends[0], ends[1]) };
        let new = cheapest(&grid, ends, shapes, &arrow.label);
        grid.mark(*routes[at].insert(new), 1);
    }
    routes.into_iter().flatten().collect()
}
