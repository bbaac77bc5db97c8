//! The section of a simulation, or of a sweep.

use std::collections::BTreeSet;

use super::Section;
use super::markup::{Status, card, paragraph, preformatted, table};
use super::scene::{diagrams, run};
use crate::base::limits::Limits;
use crate::model::Verdict;
use crate::report::simulation::{Point, Simulated, experiment_text, measure_rows, why_unfinished};
use crate::report::solution::Solutions;
use crate::report::{counted, plain_notice, plot};

fn violation_card(
    Simulated { simulation, place, machines, .. }: &Simulated,
    setting: &str,
    is_drawn: bool,
) -> Option<String> {
    let (violation, place) = simulation.violation.as_ref().zip(place.as_ref())?;
    let what = format!(
        "{setting} In run {}, at time {}. {}:{}: {}",
        violation.run, violation.time, place.file, place.line, violation.message
    );
    let steps = run(
        "Its last steps",
        &violation.last_steps,
        machines.as_ref().filter(|_| is_drawn),
        is_drawn,
    );
    Some(card(Status::Bad, "fails", &violation.property, &(paragraph(&what) + &steps)))
}

/// The plots of the measures that `solve` has computed over a sweep.
pub fn sweep_section(solutions: &Solutions, sections: &[Section]) -> Section {
    let (file, facts) =
        ("the sweep".to_owned(), "each measure over the first parameter".to_owned());
    Section {
        file,
        status: sections.iter().map(|section| section.status).min().unwrap_or(Status::Good),
        facts,
        findings: None,
        body: plots(plot::of_solutions(&solutions.means())),
    }
}

fn plots(svg: Result<String, String>) -> String {
    svg.map_or_else(|why| paragraph(&why), |svg| format!("<div class=\"plots\">{svg}</div>"))
}

pub fn simulation_section(points: &[Point], limits: &Limits) -> Section {
    let (mut status, mut body, mut shown_notices) = (Status::Good, String::new(), BTreeSet::new());
    // A sweep may change the machines, and those of one point are drawn.
    let drawn = crate::report::simulation::shown(points);
    for point in points {
        let notices = point.notices.iter().map(|notice| plain_notice(notice, &point.file));
        body.extend(
            notices
                .filter(|notice| shown_notices.insert(notice.clone()))
                .map(|notice| preformatted(&notice)),
        );
        let Some(done) = &point.done else {
            status = Status::Bad;
            continue;
        };
        body += &paragraph(&format!("{} {}", point.setting(), experiment_text(done)));
        if let Some(why) = why_unfinished(&done.simulation) {
            status = status.min(Status::Unsure);
            body += &card(Status::Unsure, "unfinished", &why, "");
        }
        for estimate in point.estimates() {
            let (level, word) = match estimate.verdict() {
                Some(Verdict::Fails) => (Status::Bad, "fails"),
                Some(Verdict::Unknown) => (Status::Unsure, "unknown"),
                _ => continue,
            };
            status = status.min(level);
            body += &card(
                level,
                word,
                &format!("{}: {}", estimate.name, estimate.requirement.text()),
                "",
            );
        }
        if let Some(card) = violation_card(
            done,
            &point.setting(),
            drawn.is_some_and(|drawn| std::ptr::eq(drawn, done)),
        ) {
            status = Status::Bad;
            body += &card;
        }
    }
    let rows = measure_rows(points);
    if !rows.is_empty() {
        body += &table(&rows);
        body += &plots(plot::svg(points));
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
        body.extend(drawn.machines.as_ref().map(|model| diagrams(model, limits)));
    }
    Section {
        file: points[0].file.clone(),
        status,
        facts: counted(points.len(), "simulation"),
        findings: None,
        body,
    }
}
