"""The same fits on one CPU core and on a GPU: their time, and whether they agree.

    python benchmarks/gpu.py        # needs JAX with CUDA

Each device gets a process of its own. Times are for a second fit, once the code is compiled.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

MODELS = {
    "rl_elo": "rl_elo",
    "smc, 10,000 particles": "smc",
    "smc, 200,000 particles": {"model": "smc", "settings": {"particles": 200_000}},
}


def write_trials(path):
    import numpy as np

    from latentbold.simulate.tasks.hierarchy import HierarchyTask

    events = HierarchyTask(later_phases=False)("smc", np.random.default_rng(0)).events
    events[events["condition"] == "self"].to_csv(path, index=False)


def measure(path):
    import jax

    from latentbold import fit

    trials = pd.read_csv(path)
    results = {}
    for name, model in MODELS.items():
        fit(trials, model)
        started = time.perf_counter()
        fitted = fit(trials, model).fits.iloc[0]
        results[name] = {
            "device": jax.devices()[0].device_kind,
            "seconds": time.perf_counter() - started,
            "log_likelihood": fitted["log_likelihood"],
            "mc_error": fitted["mc_error"],
        }
    print(json.dumps(results))


def main():
    with tempfile.TemporaryDirectory() as folder:
        trials = Path(folder) / "trials.csv"
        os.environ["JAX_PLATFORMS"] = "cpu"
        write_trials(trials)
        tables = {}
        for platform in ("cpu", "cuda"):
            settings = os.environ | {"JAX_PLATFORMS": platform, "PJRT_NPROC": "1"}
            printed = subprocess.check_output([sys.executable, __file__, trials], env=settings)
            tables[platform] = pd.DataFrame(json.loads(printed)).T
    print("One simulated learner, 288 trials.")
    print(pd.concat(tables).swaplevel().sort_index().to_string())


if __name__ == "__main__":
    measure(sys.argv[1]) if len(sys.argv) > 1 else main()
