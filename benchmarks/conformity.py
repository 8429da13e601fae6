"""Whether the conformity study, simulated at full size, gives back what was planted.

    python benchmarks/conformity.py [--agent oneRate] [--models NAME ...] [--held-out]

Runs the study's own jobs in this process, on one thread, and times each fit. Images are simulated
only if a joint model is among those fitted.
"""

import argparse
import contextlib
import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from latentbold import layout
from latentbold.behaviour.jobs import prepare_jax
from latentbold.plan.plan import Plan
from latentbold.resources import study_files
from latentbold.simulate.dataset import write_dataset
from latentbold.simulate.tasks.conformity import PARADIGM
from latentbold.stages.runner import run_job
from latentbold.study.hierarchical import Sampling
from latentbold.study.reading import read_study

SHORT = Sampling(chains=2, warmup=200, draws=300, max_draws=300)


def run(job):
    started = time.process_time()
    run_job(json.loads(job.as_json))
    return time.process_time() - started


def show(path, rows="index == index"):
    table = pd.read_csv(path, sep="\t").query(rows).drop(columns=["ess_tail"], errors="ignore")
    print(f"\n{path}\n{table.round(3).to_string(index=False)}", flush=True)


def analyse_images(plan):
    for participant, runs in plan.imaging.imaged("feedback").items():
        for each in runs:
            run(plan.imaging.prepare(each.stem))
        run(plan.imaging.first_level("feedback", participant))
        run(plan.hierarchical.amplitudes("feedback", participant))
        for each in runs:
            shutil.rmtree(layout.prepared_dir(each.stem))
    run(plan.behaviour.covariates())
    run(plan.imaging.roi())
    show(layout.ROI / "tests.tsv")


def analyse(plan, models, held_out):
    if plan.study.glms and not layout.ROI.exists():
        analyse_images(plan)
    for name in models:
        if not layout.posterior_dir(name).exists():
            print(f"\n{name}: {run(plan.hierarchical.fit(name)):.0f} CPU s", flush=True)
        show(layout.posterior_dir(name) / "sampler.tsv")
        show(layout.posterior_dir(name) / "group.tsv", "not kind.str.endswith('sd')")
    plan.hierarchical.models = models
    run(plan.hierarchical.posteriors())
    show(layout.analysis_dir("hierarchical") / "predictive.tsv")
    signals = pd.read_csv(layout.analysis_dir("hierarchical") / "signals.tsv", sep="\t")
    print(signals.groupby(["model", "signal"])["residual_autocorrelation"].mean())
    if held_out:
        run(plan.hierarchical.held_out("full"))
        run(plan.hierarchical.held_out_summary())
        show(layout.analysis_dir("heldout") / "summary.tsv")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agent", choices=PARADIGM.agents, default="full")
    parser.add_argument("--models", nargs="+", default=["oneRate", "twoRates", "salience", "full"])
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--short", action="store_true", help="2 chains of 300 draws")
    parser.add_argument("--folder", type=Path, help="keep the data here, and reuse finished fits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        prepare_jax(Path(scratch) / "compiled")
        imaged = {"joint", "split"} & {*options.models}
        if not (folder / "study.yaml").exists():
            paradigm = PARADIGM if imaged else replace(PARADIGM, regions={}, signals=())
            write_dataset(paradigm, folder, agent=options.agent, voxel_mm=7)
            shutil.copy(study_files()["conformity"], folder / "study.yaml")
        study = read_study(folder / "study.yaml")
        study = study if imaged else study.model_copy(update={"glms": {}, "amplitudes": {}})
        if options.short:
            behaviour = study.behaviour.model_copy(update={"sampling": SHORT})
            study = study.model_copy(update={"behaviour": behaviour})
        study.output_dir.mkdir(exist_ok=True)
        with contextlib.chdir(study.output_dir):
            print("Simulated data.")
            analyse(Plan(study), options.models, options.held_out)


if __name__ == "__main__":
    main()
