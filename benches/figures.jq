# The tables of benches/published, from a list of {kind, budget, seconds, gen, original, silent}.
def tenths: . * 10 | round / 10;
def row: "| " + (map(tostring) | join(" | ")) + " |";
def table(heads; rows): (heads | row), (heads | map("---") | row), (rows | row), "";
def percent(part; whole): "\(100 * part / ([whole, 1] | max) | tenths)%";
def of(part; whole): "\(part) of \(whole) (\(percent(part; whole)))";
def features: .gen.features | map(select(.kind != "condition"));
def well_shown: features | map(select(.shown >= 3)) | length;
def mean_lines: map(.gen.coverage | 100 * (.lines_hit // 0) / (.lines_total // 1)) | "\(add / length | tenths)%";

table(["Kind", "Programs", "Mean of lines"];
    (group_by(.kind)[] | [.[0].kind, (map(.gen.task) | join(", ")), mean_lines]), ["All", length, mean_lines]),
table(["Program", "Grade", "Features shown", "Defaults", "Emptied functions killed", "Work in the score", "Lines"];
    .[] | [.gen.task, .gen.quality.grade, of(well_shown; features | length), (.gen.features | map(select(.default)) | length),
        (.gen.mutants.hollow | of(.killed_before // 0; .emptied // 0)),
        (.gen | percent(.scored_work; .scored), (.coverage | percent(.lines_hit // 0; .lines_total // 0)))]),
table(["Program", "Required cases", "Left out", "Scored", "Original passes", "Silent passes", "Runs", "Search", "Lint", "Past the builds ÷ budget"];
    .[] | [.gen.task, .gen.required, .gen.left_out, .gen.scored, .original.passed, .silent.passed, .gen.runs,
        (.gen.seconds | .search, .lint | "\(round) s"), ((.seconds - .gen.seconds.build) / .budget * 100 | round / 100)]),
(.[] | .gen.task as $task | features[] | select(.shown < 3) | "\($task) \(.name): \(.note)"),
(.[] | .gen | "\(.task) survivors: \(.mutants.hollow.survivors // [] | join(" "))")
