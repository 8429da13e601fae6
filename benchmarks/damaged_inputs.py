"""Damage a small dataset and study in many ways, and list every broken promise.

    python benchmarks/damaged_inputs.py [--rounds 3] [--together 8] [--first-seed 1]

The promises: if `check` passes, the run does; and every trial, run and participant is in the
results or in a record of what was left out. A round tries each damage once, several at a time.
"""

import argparse
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

from damage.properties import DAMAGES, try_damages


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--together", type=int, default=8, help="damages tried on one dataset")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--only", default="", help="try only damages with this in their name")
    parser.add_argument("--no-report", action="store_true", help="twice as quick")
    options = parser.parse_args()
    # JAX goes on caching in the first dataset's results, which are soon deleted.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    chosen = [name for name in DAMAGES if options.only in name]
    datasets = tried = passed = faults = 0
    for seed in range(options.first_seed, options.first_seed + options.rounds):
        order = np.random.default_rng(seed).permutation(chosen).tolist()
        for start in range(0, len(order), options.together):
            names = order[start : start + options.together]
            datasets, tried = datasets + 1, tried + len(names)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    passed += len(
                        try_damages(names, [seed, start], Path(folder), not options.no_report)
                    )
                except Exception:
                    faults += 1
                    traceback.print_exc(limit=-3)
    print(f"{tried} damages on {datasets} datasets: {passed} passed `check`; {faults} faults.")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
