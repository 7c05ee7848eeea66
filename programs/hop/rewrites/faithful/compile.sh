#!/bin/sh
set -eu
rm -f executable
{
    echo '#!/usr/bin/python3 -IS'
    cat hop.py
} > executable
chmod +x executable
