#!/bin/sh
# Makes Go's usual build cache one that has what the read-only cache $1 has. Go must be able to write to
# its cache. It rewrites the small files that end in -a, so those are copied, and the rest are linked.
set -e
own=$HOME/.cache/go-build
mkdir -p "$own"
cd "$1"
cp --parents --no-preserve=mode ./*/*-a "$own"
cd "$own"
cp --recursive --symbolic-link --no-clobber --no-preserve=mode "$1"/* .
