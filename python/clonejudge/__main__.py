"""`python -m clonejudge` runs the program that came with this package."""

import os
import sys

from ._program import find_program

os.execv(find_program(), ["clonejudge", *sys.argv[1:]])
