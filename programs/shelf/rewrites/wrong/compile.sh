#!/bin/sh
set -eu
rm -f executable
{
    echo '#!/usr/bin/python3 -IS'
    cat shelf.py
} > executable
chmod +x executable
