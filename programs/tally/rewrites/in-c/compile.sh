#!/bin/sh
set -eu
cc -O1 main.c -o executable
