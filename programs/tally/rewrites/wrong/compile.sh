#!/bin/sh
set -eu
rustc --edition 2021 -O main.rs -o executable
