#!/bin/sh
set -eu
rm -f executable
{
    echo '#!/usr/bin/python3 -IS'
    cat jot.py
} > executable
chmod +x executable
