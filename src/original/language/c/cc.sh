#!/bin/sh
# Stands in for cc, gcc, c++ and g++, so that a build is instrumented even if it ignores CFLAGS.
PATH=$CLONEJUDGE_PATH
link=$CLONEJUDGE_RUNTIME
program=$CLONEJUDGE_PROGRAM_FLAGS
for argument; do
    case $argument in
    -c | -S | -M | -MM | -r) link='' program= ;;
    -shared) program= ;;
    # A configure script may read what these print, and must find nothing of ours in it.
    -E | --version | -dump* | -print-*) exec "${0##*/}" "$@" ;;
    esac
done
[ "$*" = -v ] && exec "${0##*/}" -v
# shellcheck disable=SC2086 # The flags are separate words.
exec "${0##*/}" "$@" $CLONEJUDGE_FLAGS $program ${link:+"-Wl,$link"}
