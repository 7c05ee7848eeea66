#!/bin/bash
# Runs a case's own validate.sh, which fetches the real commit and takes its tests from there.
# That commit holds the fix too, which a patch could load. So git serves a stand-in under its id:
# the tree as it is, in which the real commit's tests have been placed.
# The arguments are the commit's id, and the paths of those tests.
set -e
export CLONEJUDGE_REAL=$1
shift
CLONEJUDGE_STAND_IN=$(
    export GIT_INDEX_FILE=$CLONEJUDGE_SCRIPTS/index
    git read-tree HEAD
    git update-index --add --remove -- "$@"
    git -c user.name=Tests -c user.email=tests@localhost commit-tree -m Tests "$(git write-tree)"
)
export CLONEJUDGE_STAND_IN

git() {
    if [[ " $* " == *" fetch "*"$CLONEJUDGE_REAL"* ]]; then
        echo "$CLONEJUDGE_STAND_IN" >"$(command git rev-parse --git-path FETCH_HEAD)"
    else
        command git "${@//$CLONEJUDGE_REAL/$CLONEJUDGE_STAND_IN}"
    fi
}
export -f git
CASE_DIR=$CLONEJUDGE_SCRIPTS/case WORKDIR=$PWD bash "$CLONEJUDGE_SCRIPTS/case/validate.sh"
