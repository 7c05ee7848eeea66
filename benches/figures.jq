# The tables of benches/published, from a list of {gen, original, silent}.
def tenths: . * 10 | round / 10;
def row: "| " + (map(tostring) | join(" | ")) + " |";
def table(heads; rows): (heads | row), (heads | map("---") | row), (rows | row), "";
def percent(part; whole): "\(100 * part / ([whole, 1] | max) | tenths)%";
def of(part; whole): "\(part) of \(whole) (\(percent(part; whole)))";
def features: .gen.features | map(select(.kind != "condition"));
def well_shown: features | map(select(.shown >= 3)) | length;

table(["Program", "Grade", "Features shown", "Defaults", "Emptied functions killed", "Work in the score", "Lines"];
    .[] | [.gen.task, .gen.quality.grade, of(well_shown; features | length), (.gen.features | map(select(.default)) | length),
        (.gen.mutants.hollow | of(.killed_before; .emptied)),
        (.gen | percent(.scored_work; .scored), (.coverage | percent(.lines_hit; .lines_total)))]),
table(["Program", "Required cases", "Scored", "Original passes", "Silent passes", "Runs", "Build", "Shrink", "Lint", "Mutants"];
    .[] | [.gen.task, .gen.required, .gen.scored, .original.passed, .silent.passed, .gen.execs,
        (.gen.seconds | .build, .shrink, .lint, .mutants | "\(round) s")]),
(.[] | .gen.task as $task | features[] | select(.shown < 3) | "\($task) \(.name): \(.note)"),
(.[] | .gen | "\(.task) survivors: \(.mutants.hollow.survivors | join(" "))")
