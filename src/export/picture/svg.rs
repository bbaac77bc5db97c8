//! Writes pictures as SVG. All text from the model is escaped.

use std::fmt::Write;

use quick_xml::escape::escape;

use super::geometry::{Point, Rectangle};
use super::place::{LINE_HEIGHT, PADDING, place};
use super::route::{ArrowRoute, route};
use super::{Arrow, Picture, Shape};

const STYLE: &str = "text{font:12px monospace;text-anchor:middle;fill:#222}.name{font-weight:bold}\
.guard{fill:#0b4f9e;stroke:#fff;stroke-width:3;paint-order:stroke}\
.node{fill:#fff;stroke:#222}.initial{stroke-width:3}.deadlock{fill:#c8c8c8}\
.edge{fill:none;stroke:#555}";

fn text<'a>(centre: Point, lines: impl IntoIterator<Item = (&'a str, &'a String)>) -> String {
    let lines: Vec<_> = lines.into_iter().collect();
    let line = |(row, (class, line)): (usize, &(&str, &String))| {
        let y = centre.y + (row as f64 + 0.75 - lines.len() as f64 / 2.0) * LINE_HEIGHT;
        format!(r#"<text class="{class}" x="{:.0}" y="{y:.0}">{}</text>"#, centre.x, escape(*line))
    };
    lines.iter().enumerate().map(line).collect()
}

fn node(shape: &Shape, area: Rectangle) -> String {
    let classes = [(shape.is_initial, " initial"), (shape.is_shaded, " deadlock")];
    let classes: String =
        classes.into_iter().filter(|class| class.0).map(|class| class.1).collect();
    let (key, mut out) = (escape(&shape.key), "<g>".to_owned());
    for inset in [0.0, -3.5].into_iter().take(1 + usize::from(shape.is_final)) {
        let (Point { x, y }, Point { x: width, y: height }) =
            (area.grown(inset).corners()[0], area.grown(inset).size);
        _ = write!(
            out,
            r#"<rect class="node{classes}" data-node="{key}" x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" rx="8"/>"#
        );
    }
    let details = shape.details.iter().map(|line| ("detail", line));
    out + &text(area.centre, [("name", &shape.name)].into_iter().chain(details)) + "</g>\n"
}

fn edge(arrow: &Arrow, route: &ArrowRoute) -> String {
    let [start, first, second, end] =
        route.curve.0.map(|point| format!("{:.0},{:.0}", point.x, point.y));
    let label =
        route.label.map(|area| text(area.centre, arrow.label.iter().map(|line| ("guard", line))));
    format!(
        "<g><path class=\"edge\" data-edge=\"{}\" d=\"M{start} C{first} {second} {end}\" marker-end=\"url(#head)\"/>{}</g>\n",
        arrow.key,
        label.unwrap_or_default()
    )
}

fn extent(boxes: &[Rectangle], routes: &[ArrowRoute]) -> [Point; 2] {
    let areas = boxes.iter().chain(routes.iter().flat_map(|route| &route.label));
    let points = areas
        .flat_map(|area| area.corners())
        .chain(routes.iter().flat_map(|route| route.curve.points(20.0)));
    let wider = |[least, most]: [Point; 2], [point, _]: [Point; 2]| {
        [
            Point::new(least.x.min(point.x), least.y.min(point.y)),
            Point::new(most.x.max(point.x), most.y.max(point.y)),
        ]
    };
    points.map(|point| [point; 2]).reduce(wider).unwrap_or([Point::zero(); 2])
}

/// A whole SVG file, with the pictures one under the other.
pub fn svg(pictures: &[Picture]) -> String {
    let (mut body, mut whole) = (String::new(), Point::zero());
    for picture in pictures {
        let (drawing, size) = drawn(picture);
        let heading = if pictures.len() > 1 { 2.0 * LINE_HEIGHT } else { 0.0 };
        let width = size.x.max(super::place::text_size([&picture.title]).x + PADDING);
        if pictures.len() > 1 {
            body +=
                &text(Point::new(width / 2.0, whole.y + heading / 2.0), [("name", &picture.title)]);
        }
        _ = writeln!(body, "<g transform=\"translate(0 {:.0})\">{drawing}</g>", whole.y + heading);
        whole = Point::new(whole.x.max(width), whole.y + heading + size.y);
    }
    let Point { x: width, y: height } = whole;
    let title = if let [only] = pictures { escape(&only.title) } else { "Machines".into() };
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}">
<title>{title}</title>
<style>{STYLE}</style>
<marker id="head" viewBox="0 0 10 8" refX="10" refY="4" markerWidth="10" markerHeight="8" orient="auto"><path d="M0,0 10,4 0,8z" fill="#555"/></marker>
<rect width="{width:.0}" height="{height:.0}" fill="#fff"/>
{body}</svg>
"##
    )
}

/// An `svg` element for a page that defines the styles and the arrow head itself.
pub fn svg_to_embed(picture: &Picture) -> String {
    drawn(picture).0
}

fn drawn(picture: &Picture) -> (String, Point) {
    let boxes = place(picture);
    let routes = route(picture, &boxes);
    let edges = picture.arrows.iter().zip(&routes).map(|(arrow, route)| edge(arrow, route));
    let parts: String = edges
        .chain(picture.boxes.iter().zip(&boxes).map(|(shape, &area)| node(shape, area)))
        .collect();
    let [least, most] = extent(&boxes, &routes);
    let (Point { x, y }, size) =
        (least.sub(Point::splat(PADDING)), most.sub(least).add(Point::splat(2.0 * PADDING)));
    let Point { x: width, y: height } = size;
    let drawing = format!(
        r#"<svg width="{width:.0}" height="{height:.0}" viewBox="{x:.0} {y:.0} {width:.0} {height:.0}">
{parts}</svg>"#
    );
    (drawing, size)
}
