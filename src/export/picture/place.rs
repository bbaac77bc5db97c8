//! Where the boxes go: where the user put them, or else in the layers that `layout-rs` finds.

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use unicode_width::UnicodeWidthStr;

use super::geometry::{Point, Rectangle};
use super::{Picture, Shape};

pub const LINE_HEIGHT: f64 = 15.0;
pub const PADDING: f64 = 8.0;
const CHARACTER_WIDTH: f64 = 7.3;
/// `layout-rs` takes each character of a label for a square of this side.
const LABEL_CELL: usize = 8;
/// With more arrows than this, minimising the crossings takes many seconds.
const MOST_ARROWS_TO_OPTIMISE: usize = 150;
const FARTHEST: f64 = 20_000.0;

/// `layout-rs` computes a layout only while it renders, so it gets a backend that draws nothing.
struct NullBackend;

impl RenderBackend for NullBackend {
    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }
    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}
    fn draw_arrow(
        &mut self,
        _: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
    }
    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

pub fn text_size<'a>(lines: impl IntoIterator<Item = &'a String>) -> Point {
    let (width, count) = lines
        .into_iter()
        .fold((0, 0.0), |(width, count), line| (line.width().max(width), count + 1.0));
    Point::new(width as f64 * CHARACTER_WIDTH, count * LINE_HEIGHT)
}

fn box_size(shape: &Shape) -> Point {
    let size = text_size([&shape.name].into_iter().chain(&shape.details));
    Point::new(size.x.max(28.0), size.y).add(Point::splat(2.0 * PADDING))
}

fn layered(picture: &Picture) -> Vec<Point> {
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let element = |shape: &Shape| {
        Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::LeftToRight,
            box_size(shape),
        )
    };
    // A new node that the user has put somewhere should not move the others.
    let mut is_laid_out =
        Vec::from_iter(picture.boxes.iter().map(|shape| shape.position.is_none()));
    picture
        .arrows
        .iter()
        .flat_map(|arrow| [arrow.from, arrow.to])
        .for_each(|end| is_laid_out[end] = true);
    let shapes = picture.boxes.iter().zip(is_laid_out);
    let handles = Vec::from_iter(
        shapes.map(|(shape, is_laid_out)| is_laid_out.then(|| graph.add_node(element(shape)))),
    );
    for arrow in &picture.arrows {
        let mut edge = Arrow::simple(&arrow.label.join("\n"));
        edge.look.font_size = LABEL_CELL;
        handles[arrow.from]
            .zip(handles[arrow.to])
            .into_iter()
            .for_each(|(from, to)| graph.add_edge(edge.clone(), from, to));
    }
    if handles.iter().any(Option::is_some) {
        graph.do_it(false, picture.arrows.len() > MOST_ARROWS_TO_OPTIMISE, false, &mut NullBackend);
    }
    handles
        .iter()
        .map(|handle| handle.map_or(Point::zero(), |handle| graph.pos(handle).center()))
        .collect()
}

/// The rectangle of each box. Boxes with a given position are placed first, and one that would
/// overlap an earlier one moves down until it is clear.
pub fn place(picture: &Picture) -> Vec<Rectangle> {
    let rectangle = |(shape, automatic): (&Shape, Point)| {
        let given = shape.position.map(|position| {
            position.map(|coordinate| f64::from(coordinate).clamp(-FARTHEST, FARTHEST))
        });
        Rectangle {
            centre: given.map_or(automatic, |[x, y]| Point::new(x, y)),
            size: box_size(shape),
        }
    };
    let mut boxes: Vec<Rectangle> =
        picture.boxes.iter().zip(layered(picture)).map(rectangle).collect();
    let mut order: Vec<usize> = (0..boxes.len()).collect();
    order.sort_by_key(|&at| picture.boxes[at].position.is_none());
    for (placed, &at) in order.iter().enumerate() {
        while order[..placed].iter().any(|&other| boxes[other].grown(PADDING).meets(boxes[at])) {
            boxes[at].centre.y += 4.0 * LINE_HEIGHT;
        }
    }
    boxes
}
