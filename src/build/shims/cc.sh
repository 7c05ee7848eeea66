#!/bin/sh
# Stands in for cc, gcc, c++ and g++, so that a build is instrumented even if it ignores CFLAGS.
PATH=$CLONEJUDGE_PATH
link=$CLONEJUDGE_RUNTIME
for argument; do
    case $argument in
    -c | -S | -E | -M | -MM | -r) link= ;;
    --version | -dump* | -print-*) exec "${0##*/}" "$@" ;;
    esac
done
[ "$*" = -v ] && exec "${0##*/}" -v
# shellcheck disable=SC2086 # The flags are separate words.
exec "${0##*/}" "$@" $CLONEJUDGE_FLAGS ${link:+"-Wl,$link"}
