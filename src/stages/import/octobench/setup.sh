#!/bin/bash
# Runs a case's own setup.sh. Git is sent to a local store that has the base alone.
# The arguments are the repository's URL and the base's id.
set -e
store=$CLONEJUDGE_SETUP/upstream.git
git init --quiet --bare "$store"
git -C "$store" index-pack --stdin <"$CLONEJUDGE_SETUP/base.pack" >/dev/null
echo "$2" >"$store/shallow"
git -C "$store" update-ref refs/heads/base "$2"

export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=url.$store.insteadOf GIT_CONFIG_KEY_1=url.$store.insteadOf
export GIT_CONFIG_VALUE_0=${1%.git} GIT_CONFIG_VALUE_1=${1%.git}.git
CASE_DIR=$CLONEJUDGE_SETUP/case WORKDIR=$PWD bash "$CLONEJUDGE_SETUP/case/setup.sh"
