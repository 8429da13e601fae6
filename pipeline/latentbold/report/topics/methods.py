"""The Methods page: the topics' paragraphs, then versions, references, seeds and settings."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import yaml

from latentbold.report.blocks import Listing, Method, Section, Table, Text
from latentbold.report.pages import METHODS
from latentbold.report.references import REFERENCES
from latentbold.report.results import Results
from latentbold.report.wording import joined, sentences

SEEDS = {
    "glm": "GLM",
    "contrast": "Contrast",
    "test": "Test",
    "rearranged_by": "Rearranged by",
    "draws": "Draws",
    "seed": "Seed",
}


def sections(results: Results, paragraphs: list[Method]) -> Iterator[Section]:
    lead = sentences(
        "This text is written from the settings and results of the analysis that ran.",
        results.scanned
        and "It follows the COBIDAS recommendations (Nichols et al., 2017) for modelling and "
        "inference; add recruitment, the task, acquisition and preprocessing yourself.",
    )
    paragraphs = [*paragraphs, Method("Software", _software(results))]
    cited = " ".join([lead, *(paragraph.text for paragraph in paragraphs)])
    paragraphs += [Method("References", full) for key, full in REFERENCES.items() if key in cited]

    yield Section(METHODS, "", [Text(lead)])
    by_heading: dict[str, list[str]] = {}
    for paragraph in paragraphs:
        by_heading.setdefault(paragraph.heading, []).append(paragraph.text)
        yield Section(METHODS, paragraph.heading, [Text(paragraph.text)])
    if results.group_glms and results.study.group.permutations:
        seeds = results.group_tests[list(SEEDS)]
        table = Table("seeds", "The random draws behind each group map.", seeds, SEEDS)
        yield Section(METHODS, "Seeds", [table], folded=True)
    settings = _without_folders(results.study.model_dump(mode="json", exclude_none=True))
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Section(METHODS, "All settings", [Listing("settings", ".yaml", text)], folded=True)
    plain = "\n\n".join("\n\n".join([heading, *texts]) for heading, texts in by_heading.items())
    yield Section(METHODS, "As plain text", [Listing("methods", ".txt", plain + "\n")], folded=True)


def _software(results: Results) -> str:
    study = results.study
    used = {
        "Snakemake": True,
        "NumPy": True,
        "SciPy": True,
        "pandas": True,
        "JAX": study.behaviour,
        "statsmodels": study.analyses.mixed_models,
        "nilearn": results.scanned,
        "NiBabel": results.scanned,
        "tfce": results.group_glms and study.group.tfce,
        "Matplotlib": True,
    }
    libraries = [f"{name} {version(name)}" for name, needed in used.items() if needed]
    return (
        f"The analysis ran in latentbold {results.version} on Python {platform.python_version()}, "
        f"with {joined(libraries)}."
    )


def _without_folders(settings: Any) -> Any:
    """A report gets sent around, so it names files but not where they are kept."""
    if isinstance(settings, dict):
        return {key: _without_folders(value) for key, value in settings.items()}
    if isinstance(settings, list):
        return [_without_folders(value) for value in settings]
    is_path = isinstance(settings, str) and PurePath(settings).is_absolute()
    return PurePath(settings).name if is_path else settings
