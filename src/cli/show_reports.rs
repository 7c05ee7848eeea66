//! The other commands' answers, for people.

use std::path::Path;

use clonejudge::{build, clean, demo, doctor, export};
use clonejudge_testgen::text;

use super::{
    paint::{Paint, Tone, count, field, indent, word},
    show_admission, show_gen, show_judgement,
};

pub fn build(paint: Paint, report: &build::Report) -> String {
    let record = &report.record;
    let state = if report.rebuilt {
        "built:"
    } else {
        "up to date:"
    };
    let task = text::line(&record.task);
    let source = text::line(&record.source);
    let summary = format!("{task}, {} bytes, from {source}", record.size);
    let mut shown = paint.labelled(Tone::Good, state, &summary);
    shown += &field("sha256", text::line(&record.sha256));
    if let Some(digest) = &record.image {
        shown += &field("image", text::line(digest));
    }
    for (tool, version) in &record.toolchain {
        if matches!(tool.as_str(), "cc" | "c++" | "rustc" | "go") {
            shown += &field(tool, text::line(version));
        }
    }
    shown + &paint.warnings(&report.warnings)
}

pub fn doctor(paint: Paint, report: &doctor::Report) -> String {
    let mut shown = if report.ready {
        paint.labelled(
            Tone::Good,
            "ready:",
            "this machine can build, generate and judge",
        )
    } else {
        paint.labelled(
            Tone::Bad,
            "not ready:",
            "mend what failed, and run this again",
        )
    };
    for check in &report.checks {
        let state = match check.state {
            doctor::State::Ok => paint.on(Tone::Good, "ok     "),
            doctor::State::Missing => paint.on(Tone::Caution, "missing"),
            _ => paint.on(Tone::Bad, "failed "),
        };
        shown += &format!(
            "  {state} {:<14} {}\n",
            check.name,
            text::block(&check.detail)
        );
        if let Some(remedy) = &check.remedy {
            shown += &format!("{:25}{}\n", "", text::block(remedy));
        }
    }
    shown
}

pub fn export(paint: Paint, report: &export::Report) -> String {
    let path = word(&report.path);
    let cases = count(report.counts.cases, "case");
    let summary = format!("{path}, with {} scored of {cases}", report.counts.scored);
    let mut shown = paint.labelled(Tone::Good, "exported:", &summary);
    shown += &paint.warnings(&report.warnings);
    let build = |name: &str, folder: &Path| {
        format!(
            "docker build -t {} {}",
            text::shell_word(name),
            word(folder)
        )
    };
    let mut steps = Vec::new();
    for image in &report.prebuilt {
        steps.push(build(&image.name, &image.folder));
    }
    steps.push(match &report.image {
        Some(image) => build(image, &report.path.join("image")),
        None => format!("harbor run --path {path} --agent AGENT"),
    });
    shown + &format!("Next: {}\n", steps.join("\n      "))
}

pub fn clean(paint: Paint, report: &clean::Report) -> String {
    let removed = [
        (report.containers.len(), "container"),
        (report.volumes.len(), "volume"),
        (report.images.len(), "image"),
        (report.cgroups, "cgroup"),
        (report.folders, "scratch folder"),
    ];
    let removed = removed.map(|(number, noun)| count(number, noun));
    let mut shown = paint.labelled(Tone::Good, "removed:", &removed.join(", "));
    for folder in &report.recovered {
        let folder = text::line(folder);
        shown += &format!("recovered: a killed cleanroom's work, in {folder}\n");
    }
    if report.kept > 0 {
        shown += &format!(
            "kept: {} of commands that are running, or are on another machine\n",
            count(report.kept, "Docker object")
        );
    }
    shown + &paint.warnings(&report.warnings)
}

pub fn demo_step(paint: Paint, step: &demo::Step, is_kept: bool) -> String {
    let judged = |judgement, groups| show_judgement::judgement(paint, judgement, groups, is_kept);
    let (title, mut body) = match step {
        demo::Step::Build(report) => (
            "1. Build the original, a CSV summariser in C",
            build(paint, report),
        ),
        demo::Step::Cleanroom(attempts) => {
            let show = |attempt: &demo::Attempt| {
                format!("$ {}\n{}", attempt.command, text::block(&attempt.output))
            };
            (
                "2. In the cleanroom, a solver can run it but not read it",
                attempts.iter().map(show).collect(),
            )
        }
        demo::Step::Gen(report) => (
            "3. Generate a suite, guided by coverage, and lint it",
            show_gen::report(paint, report),
        ),
        demo::Step::Faithful(judgement) => ("4. Judge a faithful rewrite", judged(judgement, 1)),
        demo::Step::Wrong(judgement) => (
            "5. Judge the same rewrite with one line wrong",
            judged(judgement, 1),
        ),
        demo::Step::Wrapper(judgement) => (
            "6. Judge a script that runs a copy of the original",
            judged(judgement, 0),
        ),
        demo::Step::Admission(admission) => (
            "1. Prove a patch task: its tests fail at the base, and pass with the real fix",
            show_admission::admission(paint, admission, None),
        ),
        demo::Step::RealFix(judgement) => ("2. Judge the real fix", judged(judgement, 0)),
        demo::Step::HalfFix(judgement) => ("3. Judge half of it", judged(judgement, 0)),
        demo::Step::Forgery(judgement) => (
            "4. Judge a patch that disables the tests' checks",
            judged(judgement, 0),
        ),
        _ => return String::new(),
    };
    if !step.is_as_expected() {
        body += &paint.line(Tone::Bad, "This is not what should happen.");
    }
    paint.line(Tone::Strong, title) + &indent(&body, "   ") + "\n"
}

pub fn demo_end(paint: Paint, report: &demo::Report, dir: Option<&Path>) -> String {
    if !report.ok {
        let news = "Not every stage came out as it should.";
        return paint.labelled(Tone::Bad, news, "`clonejudge doctor` may say why.");
    }
    let is_patch = matches!(report.steps.first(), Some(demo::Step::Admission(_)));
    match dir {
        Some(dir) => format!(
            "Next, try it as the solver: clonejudge cleanroom {} --dir my-work\n",
            word(dir)
        ),
        None if is_patch => {
            "Next, keep this task to try things on: clonejudge demo --patch --dir spans\n".into()
        }
        None => "Next, keep this task to try things on: clonejudge demo --dir tally\n".into(),
    }
}
