//! Rectangles and curves.

pub use layout::core::geometry::Point;

#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub centre: Point,
    pub size: Point,
}

impl Rectangle {
    pub fn corners(self) -> [Point; 2] {
        [-0.5, 0.5].map(|side| self.centre.add(self.size.scale(side)))
    }

    pub fn grown(self, margin: f64) -> Rectangle {
        Rectangle { size: self.size.add(Point::splat(2.0 * margin)), ..self }
    }

    pub fn meets(self, other: Rectangle) -> bool {
        let (apart, room) = (self.centre.sub(other.centre), self.size.add(other.size).scale(0.5));
        apart.x.abs() < room.x && apart.y.abs() < room.y
    }

    /// Where the ray from its centre to `target` leaves it.
    pub fn border_towards(self, target: Point) -> Point {
        let ray = target.sub(self.centre);
        let reach = (ray.x.abs() / self.size.x).max(ray.y.abs() / self.size.y).max(1e-9);
        self.centre.add(ray.scale(0.5 / reach))
    }
}

/// A cubic Bézier curve.
#[derive(Clone, Copy, Debug)]
pub struct Curve(pub [Point; 4]);

impl Curve {
    pub fn at(&self, t: f64) -> Point {
        let s = 1.0 - t;
        let weights = [s * s * s, 3.0 * s * s * t, 3.0 * s * t * t, t * t * t];
        self.0
            .iter()
            .zip(weights)
            .fold(Point::zero(), |sum, (point, weight)| sum.add(point.scale(weight)))
    }

    pub fn normal_at(&self, t: f64) -> Point {
        normal(self.at(t + 0.01).sub(self.at(t - 0.01)))
    }

    /// Points on it, about `gap` apart.
    pub fn points(self, gap: f64) -> impl Iterator<Item = Point> {
        let length: f64 = self.0.windows(2).map(|ends| ends[0].distance_to(ends[1])).sum();
        let count = (length / gap).clamp(1.0, 5000.0) as usize;
        (0..=count).map(move |step| self.at(step as f64 / count as f64))
    }
}

/// The unit vector across `direction`.
pub fn normal(direction: Point) -> Point {
    Point::new(direction.y, -direction.x).scale(1.0 / direction.length().max(1e-9))
}
