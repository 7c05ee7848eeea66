"""Gets rewards for three rewrites of the task that `clonejudge demo --dir tally` keeps."""

import clonejudge

task = clonejudge.load("tally")
for name in "faithful", "wrong":
    judgement = task.judge(f"tally/rewrites/{name}")
    print(f"{name}: {judgement.verdict} {judgement.reward:.3}")

files = {"compile.sh": "cp main.sh executable", "main.sh": "#!/bin/sh\necho 0\n"}
print(f"in memory: {task.judge(files).reward:.3}")
