"""Imported last by the process that jobs are forked from.

It spares each job's garbage collector a walk through, and so a copy of, everything imported.
"""

import gc

gc.freeze()
