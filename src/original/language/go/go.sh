#!/bin/sh
# Stands in for go, and instruments the main module's packages in whatever it builds.
PATH=$CLONEJUDGE_PATH

# Has each program leave, and so write its counters, when it is asked to at a terminal.
add_profile_writer() {
    go list -e -f '{{if eq .Name "main"}}{{.Dir}}{{end}}' ./... 2>/dev/null | while IFS= read -r folder; do
        cat >"$folder/clonejudge_profile.go" <<END
package main

import (
	clonejudgeOS "os"
	clonejudgeSignal "os/signal"
	clonejudgeSyscall "syscall"
)

func init() {
	if info, err := clonejudgeOS.Stdout.Stat(); err == nil && info.Mode()&clonejudgeOS.ModeCharDevice != 0 {
		asked := make(chan clonejudgeOS.Signal, 1)
		clonejudgeSignal.Notify(asked, clonejudgeSyscall.Signal($CLONEJUDGE_PROFILE_SIGNAL))
		go func() { <-asked; clonejudgeOS.Exit(0) }()
	}
}
END
    done
}

case $1 in
build | install)
    command=$1
    shift
    case $CLONEJUDGE_FLAGS in -cover*) add_profile_writer ;; esac
    # With no module, only the package that is named would count.
    case ${GO111MODULE-},$CLONEJUDGE_FLAGS in off,-cover*) set -- -coverpkg=./... "$@" ;; esac
    # shellcheck disable=SC2086 # The flags are separate words.
    exec go "$command" $CLONEJUDGE_FLAGS "$@"
    ;;
esac
exec go "$@"
