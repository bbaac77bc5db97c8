//! The section of a simulation, or of a sweep.

use std::collections::BTreeSet;

use super::Section;
use super::markup::{Status, card, paragraph, preformatted, table};
use super::scene::{diagrams, run};
use crate::report::simulation::{Finished, Point, experiment_text, measure_rows, shortfall};
use crate::report::{counted, plain_notice, plot};

fn violation_card(
    Finished { simulation, place, machines, .. }: &Finished,
    setting: &str,
    is_drawn: bool,
) -> Option<String> {
    let (own, place) = simulation.violation.as_ref().zip(place.as_ref())?;
    let what = format!(
        "{setting} In run {}, at time {}. {}:{}: {}",
        own.run, own.time, place.file, place.line, own.message
    );
    let steps =
        run("Its last steps", &own.last_steps, machines.as_ref().filter(|_| is_drawn), is_drawn);
    Some(card(Status::Bad, "fails", &own.property, &(paragraph(&what) + &steps)))
}

pub fn simulation_section(points: &[Point]) -> Section {
    let (mut status, mut body, mut told) = (Status::Good, String::new(), BTreeSet::new());
    // A sweep may change the machines, and those of one point are drawn.
    let drawn = crate::report::simulation::shown(points);
    for point in points {
        let notices = point.notices.iter().map(|notice| plain_notice(notice, &point.file));
        body.extend(notices.filter(|own| told.insert(own.clone())).map(|own| preformatted(&own)));
        let Some(done) = &point.done else {
            status = Status::Bad;
            continue;
        };
        body += &paragraph(&format!("{} {}", point.setting(), experiment_text(done)));
        if let Some(why) = shortfall(&done.simulation) {
            status = status.min(Status::Unsure);
            body += &card(Status::Unsure, "unfinished", &why, "");
        }
        if let Some(card) =
            violation_card(done, &point.setting(), drawn.is_some_and(|own| std::ptr::eq(own, done)))
        {
            status = Status::Bad;
            body += &card;
        }
    }
    let rows = measure_rows(points);
    if !rows.is_empty() {
        body += &table(&rows);
        body += &plot::svg(points)
            .map_or_else(|why| paragraph(&why), |svg| format!("<div class=\"plots\">{svg}</div>"));
    }
    if let Some(drawn) = drawn {
        let first =
            drawn.simulation.recording.iter().filter(|_| drawn.simulation.violation.is_none());
        body.extend(first.map(|trace| {
            run(
                "The start of the first run",
                &trace.first_states(1000),
                drawn.machines.as_ref(),
                false,
            )
        }));
        body.extend(drawn.machines.as_ref().map(diagrams));
    }
    Section {
        file: points[0].file.clone(),
        status,
        facts: counted(points.len(), "simulation"),
        body,
    }
}
