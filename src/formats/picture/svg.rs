//! SVG. `layout-rs` places the boxes and routes the arrows; the markup is ours, so that all text
//! is escaped.

use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use quick_xml::escape::escape;
use unicode_width::UnicodeWidthStr;

use super::{Picture, Shape};

const CHARACTER_WIDTH: f64 = 7.3;
const LINE_HEIGHT: f64 = 15.0;
const PADDING: f64 = 8.0;
/// `layout-rs` takes each character of a label for a square of this side.
const LABEL_CELL: usize = 9;
/// Untangling more than this takes many seconds.
const MOST_UNTANGLED_ARROWS: usize = 150;
const STYLE: &str = "text{font:12px monospace;text-anchor:middle;fill:#222}.name{font-weight:bold}\
.guard{fill:#0b4f9e;stroke:#fff;stroke-width:3;paint-order:stroke}\
.node{fill:#fff;stroke:#222}.initial{stroke-width:3}.deadlock{fill:#c8c8c8}\
.edge{fill:none;stroke:#555}";

/// Collects the arrows and their labels, and how far anything reaches.
#[derive(Default)]
struct Canvas {
    arrows: String,
    labels: String,
    /// The least and the greatest corner.
    extent: Option<[Point; 2]>,
}

impl Canvas {
    fn cover(&mut self, centre: Point, size: Point) {
        let (low, high) = (centre.sub(size.scale(0.5)), centre.add(size.scale(0.5)));
        let [least, most] = self.extent.unwrap_or([low, high]);
        let least = Point::new(least.x.min(low.x), least.y.min(low.y));
        self.extent = Some([least, Point::new(most.x.max(high.x), most.y.max(high.y))]);
    }

    fn text(&mut self, centre: Point, lines: &[(&str, &str)]) {
        self.cover(centre, size_of(lines.iter().map(|line| line.1)));
        for (row, (class, line)) in lines.iter().enumerate() {
            let y = centre.y + (row as f64 + 0.75 - lines.len() as f64 / 2.0) * LINE_HEIGHT;
            _ = writeln!(
                self.labels,
                r#"<text class="{class}" x="{:.0}" y="{y:.0}">{}</text>"#,
                centre.x,
                escape(*line)
            );
        }
    }

    fn shape(&mut self, centre: Point, shape: &Shape) {
        let classes = [(shape.is_initial, " initial"), (shape.is_shaded, " deadlock")];
        let classes: String =
            classes.into_iter().filter(|class| class.0).map(|class| class.1).collect();
        let key = escape(&shape.key);
        self.cover(centre, box_size(shape));
        for inset in [0.0, 7.0].into_iter().take(1 + usize::from(shape.is_final)) {
            let Point { x: width, y: height } = box_size(shape).sub(Point::splat(inset));
            let (x, y) = (centre.x - width / 2.0, centre.y - height / 2.0);
            _ = writeln!(
                self.labels,
                r#"<rect class="node{classes}" data-node="{key}" x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" rx="8"/>"#
            );
        }
        let details = shape.details.iter().map(|line| ("detail", line.as_str()));
        self.text(
            centre,
            &[("name", shape.name.as_str())].into_iter().chain(details).collect::<Vec<_>>(),
        );
    }
}

impl RenderBackend for Canvas {
    // The boxes are drawn afterwards, from their places.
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

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        self.text(centre, &text.lines().map(|line| ("guard", line)).collect::<Vec<_>>());
    }

    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        heads: (bool, bool),
        look: &StyleAttr,
        key: Option<String>,
        label: &str,
    ) {
        let mut curve = String::new();
        for (index, &(first, second)) in path.iter().enumerate() {
            let [before, between] = *[["M", "C"], ["", ""]].get(index).unwrap_or(&["S", ""]);
            _ = write!(
                curve,
                "{before}{:.0},{:.0} {between}{:.0},{:.0} ",
                first.x, first.y, second.x, second.y
            );
            [first, second].into_iter().for_each(|point| self.cover(point, Point::zero()));
        }
        let end = if heads.0 { "start" } else { "end" };
        _ = writeln!(
            self.arrows,
            r#"<path class="edge" data-edge="{}" d="{}" marker-{end}="url(#head)"/>"#,
            key.unwrap_or_default(),
            curve.trim_end()
        );
        self.draw_text(path[path.len() / 2].1, label, look);
    }
}

fn size_of<'a>(lines: impl Iterator<Item = &'a str>) -> Point {
    let (width, count) =
        lines.fold((0, 0.0), |(width, count), line| (line.width().max(width), count + 1.0));
    Point::new(width as f64 * CHARACTER_WIDTH, count * LINE_HEIGHT)
}

fn box_size(shape: &Shape) -> Point {
    let lines = [&shape.name].into_iter().chain(&shape.details).map(String::as_str);
    size_of(lines).add(Point::splat(2.0 * PADDING))
}

pub fn svg(picture: &Picture) -> String {
    drawn(picture, true)
}

/// For a page that has the styles and the arrow head.
pub fn svg_to_embed(picture: &Picture) -> String {
    drawn(picture, false)
}

fn drawn(picture: &Picture, stands_alone: bool) -> String {
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    let element = |shape: &Shape| {
        Element::create(
            ShapeKind::new_box(""),
            StyleAttr::simple(),
            Orientation::LeftToRight,
            box_size(shape),
        )
    };
    let handles: Vec<_> =
        picture.boxes.iter().map(|shape| graph.add_node(element(shape))).collect();
    for ((from, to, label), key) in picture.arrows.iter().zip(&picture.edge_keys) {
        let mut arrow = Arrow::simple_with_properties(&label.join("\n"), key);
        arrow.look.font_size = LABEL_CELL;
        graph.add_edge(arrow, handles[*from], handles[*to]);
    }
    let mut canvas = Canvas::default();
    graph.do_it(false, picture.arrows.len() > MOST_UNTANGLED_ARROWS, false, &mut canvas);
    for (&handle, shape) in handles.iter().zip(&picture.boxes) {
        canvas.shape(graph.pos(handle).center(), shape);
    }
    let [least, most] = canvas.extent.unwrap_or([Point::zero(); 2]);
    let Point { x, y } = least.sub(Point::splat(PADDING));
    let Point { x: width, y: height } = most.sub(least).add(Point::splat(2.0 * PADDING));
    let setting = format!(
        r##"<style>{STYLE}</style>
<marker id="head" viewBox="0 0 10 8" refX="10" refY="4" markerWidth="10" markerHeight="8" orient="auto-start-reverse"><path d="M0,0 10,4 0,8z" fill="#555"/></marker>
<rect x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" fill="#fff"/>
"##
    );
    let setting = if stands_alone { &setting } else { "" };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="{x:.0} {y:.0} {width:.0} {height:.0}">
<title>{}</title>
{setting}{}{}</svg>
"##,
        escape(&picture.title),
        canvas.arrows,
        canvas.labels
    )
}
