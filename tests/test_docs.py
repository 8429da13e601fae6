"""The manual stays true: its tutorial runs, its links lead somewhere, and it covers every key."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from latentbold.resources import WORKFLOW
from latentbold.study.reading import read_study

DOCS = WORKFLOW / "docs"
PAGES = [WORKFLOW / "README.md", *sorted(DOCS.rglob("*.md"))]


def test_the_tutorial_for_your_own_dataset_runs(simulated, tmp_path):
    (tmp_path / "my-data").symlink_to(simulated)
    installed = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    interpreters = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    printed = ""
    text = (DOCS / "own-dataset.md").read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, flags=re.DOTALL):
        if language == "yaml":
            assert read_study(tmp_path / "study.yaml").glms, "the draft is a valid study"
            (tmp_path / "study.yaml").write_text(code)
        else:
            command = [*interpreters[language], code]
            printed += subprocess.check_output(command, cwd=tmp_path, env=installed, text=True)
    assert "Nothing to be done" in printed
    assert re.search(r"update +mpfc +4 ", printed)
    assert (tmp_path / "results" / "report" / "index.html").exists()


def test_the_reference_describes_todays_keys_and_models():
    script = runpy.run_path(DOCS / "make_reference.py")
    for page, text in script["pages"]().items():
        assert page.read_text() == text, "run docs/make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("file", sorted(WORKFLOW.glob("config/**/*.yaml")), ids=lambda f: f.name)
def test_bundled_study_files_are_valid(file):
    study = read_study(file)
    assert study.models or study.glms
