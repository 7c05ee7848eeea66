#!/bin/sh
set -eu
rm -f executable
{
    echo '#!/usr/bin/python3 -IS'
    cat pick.py
} > executable
chmod +x executable
