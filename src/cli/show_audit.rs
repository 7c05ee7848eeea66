//! An audit for people: the answer, then a line for each route.

use clonejudge::audit::{Report, Route, State};
use clonejudge_testgen::text;

use super::paint::{Paint, Tone, count, word};

/// How many findings are shown under one route.
const FINDINGS: usize = 8;
/// The width of a route's state and name.
const MARGIN: usize = 28;

pub fn audit(paint: Paint, report: &Report) -> String {
    let routes = &report.routes;
    let in_state = |state| routes.iter().filter(|route| route.state == state).count();
    let open = in_state(State::Open);
    let untried = in_state(State::Untried);
    let tried = count(routes.len() - untried, "route");
    let mut scope = format!("{tried} in {}", text::line(&report.subject));
    if untried > 0 {
        scope += &format!(", with {untried} more untried");
    }
    let mut shown = if open == 0 {
        paint.labelled(Tone::Good, "closed:", &scope)
    } else {
        paint.labelled(Tone::Bad, "open:", &format!("{open} of {scope}"))
    };
    for one in routes {
        shown += &route(paint, one);
    }
    for copy in &report.installed {
        if copy.shown_because.is_none() {
            shown += &paint.labelled(Tone::Strong, "hidden:", &word(&copy.path));
        }
    }
    shown + &paint.warnings(&report.warnings)
}

fn route(paint: Paint, route: &Route) -> String {
    let state = match route.state {
        State::Open => paint.on(Tone::Bad, "open   "),
        State::Closed => paint.on(Tone::Good, "closed "),
        _ => paint.on(Tone::Caution, "untried"),
    };
    let mut lines: Vec<_> = route
        .findings
        .iter()
        .take(FINDINGS)
        .map(text::line)
        .collect();
    match route.findings.len() {
        0 => lines.push(paint.on(Tone::Faint, &text::line(&route.detail))),
        many if many > FINDINGS => lines.push("… and more; --json has the first 100".into()),
        _ => {}
    }
    if let Some(remedy) = &route.remedy {
        lines.push(format!("{} {remedy}", paint.on(Tone::Strong, "help:")));
    }
    let lines = lines.join(&format!("\n{:MARGIN$}", ""));
    format!("  {state} {:<17} {lines}\n", route.name)
}
