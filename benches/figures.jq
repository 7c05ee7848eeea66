# The tables of benches/published, from a list of {gen, original, silent, cases}.
def tenths: . * 10 | round / 10;
def row: "| " + (map(tostring) | join(" | ")) + " |";
def table(heads; rows): (heads | row), (heads | map("---") | row), (rows | row), "";
def percent: 100 * .gen.coverage.lines_hit / .gen.coverage.lines_total;
def share(holds): "\(100 * (map(select(holds)) | length) / length | round)%";
# Bytes that are not UTF-8 are an object, and a blob's are not at hand: neither counts as text.
def is_text:
    [(.steps[] | .args[], .stdin), (.files[] | if type == "object" then .file // .link // if .dir then "" else . end else . end)]
    | all(type == "string" and (explode | all(. == 9 or . == 10 or . == 13 or (. >= 32 and . < 127) or . >= 160)));

table(["Program", "Lines", "Hit", "Total", "Runs", "Build", "Search", "Shrink", "Lint"];
    (.[] | [.gen.task, "\(percent | tenths)%", (.gen | (.coverage | .lines_hit, .lines_total), .execs,
        (.seconds | .build, .search, .shrink, .lint | "\(tenths) s"))]),
    ["Mean", "\(map(percent) | add / length | tenths)%", (range(7) | "")]),
table(["Program", "Required cases", "Median arguments", "Plain text", "Errors", "Original passes", "Silent passes"];
    .[] | [.gen.task,
        (.cases | length, (map([.steps[].args[]] | length) | sort | .[length / 2 | floor]),
            share(is_text), share(any(.steps[]; .expect.exit != 0))),
        (.original, .silent | "\(.passed) of \(.total)")])
