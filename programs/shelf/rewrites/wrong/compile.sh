#!/bin/sh
set -eu
{
    echo '#!/usr/bin/python3 -IS'
    cat shelf.py
} > executable
chmod +x executable
