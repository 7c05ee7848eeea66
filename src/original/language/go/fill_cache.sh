#!/bin/sh
# Compiles the packages that command-line programs use most into the build cache $1. The whole standard
# library would take three times as long. A package that this version of Go lacks is passed over.
export GOCACHE="$1"
wanted='archive/tar archive/zip bufio bytes cmp compress/bzip2 compress/gzip container/heap container/list
    context crypto/md5 crypto/sha1 crypto/sha256 encoding/base64 encoding/binary encoding/csv encoding/hex
    encoding/json encoding/xml errors flag fmt hash/crc32 hash/fnv html io io/fs io/ioutil log maps math
    math/big math/bits math/rand net/url os os/exec os/signal path path/filepath regexp slices sort strconv
    strings sync syscall text/tabwriter text/template time unicode unicode/utf16 unicode/utf8'
# shellcheck disable=SC2086,SC2046 # Each word is a package.
go build $(go list -e -f '{{if not .Error}}{{.ImportPath}}{{end}}' $wanted)
