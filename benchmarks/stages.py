"""Every stage's time through Snakemake and through Python, on a usual study and on larger ones.

    python benchmarks/stages.py [SIZE ...]

The studies are simulated: the demo's analyses with `rl_elo`, one run and 10 mm voxels. Through
Snakemake each target is a whole `latentbold run`, with its start-up and checks.
Through Python the same jobs are called one after another on one thread, with the imports done.
"""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import yaml
from threadpoolctl import threadpool_limits

from latentbold.plan.plan import Plan
from latentbold.resources import DEMO
from latentbold.simulate.dataset import write_dataset
from latentbold.simulate.tasks import demo
from latentbold.stages.runner import run_job
from latentbold.study.reading import read_study

# Participants, and blocks of the task: each block adds 182 volumes and 48 trials.
SIZES = {"usual": (28, 2), "long": (28, 20), "many": (280, 2)}


def write_study(folder, n_participants, blocks):
    task = replace(demo.PARADIGM.play, blocks=blocks, runs=1)
    write_dataset(replace(demo.PARADIGM, play=task), folder, n_participants, "rl_elo", voxel_mm=10)
    study = yaml.safe_load(DEMO.read_text()) | {"bids_dir": ".", "output_dir": "results"}
    study["behaviour"]["models"] = ["rl_elo"]
    study["glms"] = {"update": study["glms"]["update"] | {"model": "rl_elo"}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def jobs_by_target(plan):
    behaviour, imaging, people = plan.behaviour, plan.imaging, plan.cohort.participants
    fits = [behaviour.fit("rl_elo", name) for name in people]
    glms = [imaging.first_level("update", name) for name in people]
    return {
        "fit": [*fits, behaviour.compare(), behaviour.summaries(), behaviour.curve("accuracy")],
        "regressors": [imaging.regressors("update", name) for name in people],
        "first_level": [*map(imaging.prepare, imaging.runs), *glms],
        "group": [behaviour.covariates(), imaging.group("update")],
        "roi": [imaging.roi()],
        "report": [plan.sample(), plan.report()],
    }


def seconds_for(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(file):
    def command(*target):
        run = [shutil.which("latentbold"), "run", file, *target]
        return seconds_for(lambda: subprocess.run(run, check=True, capture_output=True))

    def in_process(jobs):
        return seconds_for(lambda: [run_job(json.loads(job.as_json)) for job in jobs])

    results = file.parent / "results"
    targets = jobs_by_target(Plan(read_study(file)))
    snakemake = {target: command(target) for target in targets} | {"nothing to do": command()}
    logs = "".join(log.read_text() for log in (results / "logs").rglob("*.log"))
    snakemake["largest job, MB"] = max(map(int, re.findall(r"and (\d+) MB", logs)))
    shutil.rmtree(results)
    results.mkdir()
    with contextlib.chdir(results), threadpool_limits(1):
        python = {target: in_process(jobs) for target, jobs in targets.items()}
    return pd.DataFrame({"Snakemake": snakemake, "Python": python}, index=list(snakemake))


def main():
    for stage in ("fit", "first_level", "group", "roi", "report"):
        __import__(f"latentbold.stages.{stage}")
    with tempfile.TemporaryDirectory() as folder:
        for size in sys.argv[1:] or SIZES:
            table = measure(write_study(Path(folder) / size, *SIZES[size]))
            print(f"{size}: {SIZES[size][0]} participants, {SIZES[size][1]} blocks")
            print(table.round(1).to_string(na_rep=""), flush=True)


if __name__ == "__main__":
    main()
