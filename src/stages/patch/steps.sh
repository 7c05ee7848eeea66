#!/bin/sh
# The steps that are taken in a patch task's sandbox. The first argument names one.
# An image may have nothing more than BusyBox and git.
set -e

git() {
    command git -c safe.directory='*' -c core.hooksPath=/dev/null -c core.autocrlf=false \
        -c core.quotePath=false -c commit.gpgSign=false -c gc.auto=0 -c maintenance.auto=false "$@"
}

# Keeps what running the code leaves behind out of a patch, whatever the repository ignores.
ignore_caches() {
    info=$(git rev-parse --git-path info)
    mkdir -p "$info"
    printf '%s\n' __pycache__/ node_modules/ '*.pyc' '*.o' '*.a' '*.so' '*.class' >>"$info/exclude"
    if [ -e Cargo.toml ]; then echo /target/ >>"$info/exclude"; fi
}

empty_store() {
    git init --quiet --template=
    git symbolic-ref HEAD refs/heads/main
    git config user.name Developer
    git config user.email developer@localhost
    ignore_caches
    # Git gives up on a file that is not in its declared encoding.
    echo '* -working-tree-encoding' >.git/info/attributes
}

commit() {
    git commit --quiet --allow-empty --message 'The starting point'
}

start_from_files() {
    empty_store
    git add --all --force
    commit
}

start_from_commit() {
    git reset --quiet --hard "$1"
    git checkout --quiet "$1"
}

tracked_though_ignored() {
    git ls-files -z --cached --ignored --exclude-standard
}

# Replaces every history with one commit of the tree as it stands.
forget_history() {
    ignore_caches
    list=$(mktemp)
    tracked_though_ignored >"$list"
    rm -rf "$(git rev-parse --git-common-dir)"
    find . -name .git -prune -exec rm -rf {} +
    empty_store
    git add --all
    git update-index --add --remove -z --stdin <"$list"
    rm "$list"
    commit
}

ignored_paths() {
    git ls-files -z --others --ignored --exclude-standard --directory
}

# Prints the difference between the tree and the store in $1. $2 is the agent's own index, which
# names the ignored files that it has added on purpose. Each file that is too large is named on stderr.
write_patch() {
    GIT_DIR=$1 GIT_WORK_TREE=$PWD
    export GIT_DIR GIT_WORK_TREE
    find . -type f -size +16384k | while IFS= read -r path; do
        if ! git ls-files --error-unmatch -- ":(literal)$path" >/dev/null 2>&1 && ! git check-ignore --quiet "$path"; then
            echo "left out, since it is over 16 MiB: $path" >&2
            rm -f "$path"
        fi
    done
    # The status is 1 if git refuses a name, such as .GIT, and has added the rest.
    git -c core.safecrlf=false add --all --ignore-errors || [ $? = 1 ]
    (export GIT_INDEX_FILE="$2" && tracked_though_ignored 2>/dev/null) |
        git update-index --add --remove -z --stdin || true
    git diff --cached --binary --no-color --no-ext-diff --no-renames --src-prefix=a/ --dst-prefix=b/ HEAD
}

# Removes a path, and any link or file that stands where a folder above it should be.
clear_way() {
    rest=$1 above=.
    while [ "${rest#*/}" != "$rest" ]; do
        above=$above/${rest%%/*} rest=${rest#*/}
        if [ -L "$above" ] || [ -f "$above" ]; then rm -f "$above"; fi
    done
    if [ -L "./$1" ] || [ -e "./$1" ]; then rm -rf "./$1"; fi
}

remove() {
    for path; do clear_way "$path"; done
}

copy_if_there() {
    if [ -L "$1" ] || [ -e "$1" ]; then
        mkdir -p "${2%/*}"
        cp -RPp "$1" "$2"
    fi
}

# These two take the folder for the copies, and then the paths.
save() {
    saved=$1
    shift
    for path; do copy_if_there "./$path" "$saved/$path"; done
}

restore() {
    saved=$1
    shift
    for path; do
        clear_way "$path"
        copy_if_there "$saved/$path" "./$path"
    done
}

# A container shows its own cgroup, in one of these two places.
has_lost_a_process() {
    grep -qs '^oom_kill [1-9]' /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control
}

# Python would take its compiled form for good if the file kept its size within one second.
overwrite() {
    mkdir -p "./$(dirname "./$1")"
    cat >"./$1"
    name=${1##*/}
    rm -f "$(dirname "./$1")/__pycache__/${name%.*}".*.pyc
}

# Makes the index that of the commit $1 with the patch on stdin. The files stay as they are.
stage_patch() {
    git read-tree "$1"
    git apply --cached --whitespace=nowarn
}

# Prints each line of the commit $1 that holds one of the lines on stdin. More arguments are for `git grep`.
search_commit() {
    commit=$1
    shift
    git grep -h -I -F --no-color "$@" -f - "$commit" || [ $? = 1 ]
}

# Prints each line that has been added since the first commit that is checked out.
added_lines() {
    git add --all
    git diff --cached --unified=0 --no-color --no-ext-diff --no-renames --src-prefix=a/ --dst-prefix=b/ HEAD
}

# Lists what has one of the names given, anywhere in the sandbox.
find_named() {
    for name; do
        shift
        set -- "$@" -o -name "$name"
    done
    shift
    find / \( -path /proc -o -path /sys -o -path /dev -o -path /.clonejudge \) -prune -o \( "$@" \) -print0 2>/dev/null || true
}

# Prints how many lines of each file hold one of the lines on stdin.
count_lines() {
    lines=$(mktemp)
    cat >"$lines"
    for path; do
        count=0
        if [ -f "$path" ]; then count=$(grep -c -F -f "$lines" "$path" 2>/dev/null) || true; fi
        echo "${count:-0}"
    done
    rm "$lines"
}

"$@"
