"""Writing sections as a folder of pages that needs nothing outside itself."""

import re
import shutil
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from latentbold.files import read_json
from latentbold.progress import tracked
from latentbold.report import viewer
from latentbold.report.blocks import Cell, Figure, Link, Listing, Page, Section, Table, Viewer
from latentbold.report.pages import MENU
from latentbold.report.plots.style import save
from latentbold.report.results import Results
from latentbold.report.wording import cell_text
from latentbold.tables import write_table

TEMPLATES = Path(__file__).parent / "templates"
ASSETS = ("report.css", "tables.js", "viewer.js")
MOST_ROWS_SHOWN = 1000
LONGEST_NAME = 100


class Names:
    """File names that are safe on any system, and distinct even where case is ignored."""

    def __init__(self) -> None:
        self.given: dict[Hashable, str] = {}
        self.taken: set[str] = set()

    def add(self, key: Hashable, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9_]+", "-", wanted)[:LONGEST_NAME].strip("-") or "item"
        copy = 1
        while name.casefold() in self.taken:
            copy += 1
            name = f"{stem}-{copy}"
        self.taken.add(name.casefold())
        self.given[key] = name
        return name


class Column(NamedTuple):
    name: str
    heading: str
    hint: str
    numeric: bool
    cells: list[Cell]


class Site:
    def __init__(self, folder: Path, results: Results, pages: Mapping[Page, list[Section]]) -> None:
        self.folder, self.results, self.pages = folder, results, pages
        self.page_names, self.table_names = Names(), Names()
        self.anchors = {page: Names() for page in pages}
        for page in sorted(pages, key=lambda page: page not in MENU):
            self.page_names.add(page, page.name)
            for section in pages[page]:
                self.anchors[page].add(section.title, section.title.lower())
        self.drawn: dict[int, dict[str, Any]] = {}
        self.descriptions = cache(_descriptions)

    def write(self, threads: int) -> None:
        (self.folder / "assets").mkdir(parents=True, exist_ok=True)
        for name in ASSETS:
            shutil.copyfile(TEMPLATES / name, self.folder / "assets" / name)
        self._draw(threads)
        environment = Environment(
            loader=FileSystemLoader(TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        template = environment.get_template("page.html")
        children: dict[Page | None, list[Page]] = {}
        for page in self.pages:
            children.setdefault(page.parent, []).append(page)
        for page, sections in tracked(self.pages.items(), "Report pages", len(self.pages)):
            html = template.render(
                site=self,
                results=self.results,
                page=page,
                sections=sections,
                menu=[top for top in MENU if top in self.pages],
                family=children.get(page.parent or page, []),
            )
            (self.folder / self.address(page)).write_text(html, encoding="utf-8")

    def _blocks(self, kind: type) -> Iterator[Any]:
        sections = (section for each in self.pages.values() for section in each)
        return (block for each in sections for block in each.blocks if isinstance(block, kind))

    def _draw(self, threads: int) -> None:
        names = Names()
        blocks = {id(block): block for kind in (Figure, Viewer) for block in self._blocks(kind)}
        stems = [names.add(key, block.name) for key, block in blocks.items()]
        if any(block.on_template for block in self._blocks(Viewer)):
            viewer.save_template(self.folder)
        with ExitStack() as stack:
            spread: Any = (
                stack.enter_context(ProcessPoolExecutor(threads)).map if threads > 1 else map
            )
            drawn = spread(_drawn, blocks.values(), stems, [self.folder] * len(blocks))
            self.drawn = dict(
                zip(blocks, tracked(drawn, "Report figures", len(blocks)), strict=True)
            )

    def address(self, target: Page | Link | None, section: str = "") -> str:
        """Empty if there is no such page."""
        if isinstance(target, Link):
            return self.address(target.page, target.section)
        if target is None or target not in self.pages:
            return ""
        anchor = section and self.anchors[target].given.get(section)
        return f"{self.page_names.given[target]}.html" + (f"#{anchor}" if anchor else "")

    def picture(self, block: Figure | Viewer) -> dict[str, Any]:
        return self.drawn[id(block)]

    def saved(self, listing: Listing) -> str:
        name = listing.name + listing.suffix
        (self.folder / name).write_text(listing.text, encoding="utf-8")
        return name

    def tabulated(self, table: Table) -> dict[str, Any]:
        """Save the TSV, and return what the page shows of it."""
        file = f"tables/{self.table_names.add(id(table), table.name)}.tsv"
        described = {**table.columns, **self.descriptions(table.source)}
        write_table(self.folder / file, table.rows, described)

        records = table.rows.head(MOST_ROWS_SHOWN).to_dict("records")
        columns = []
        for name, heading in table.columns.items():
            if name not in table.rows:
                continue
            values = [row[name] for row in records]
            cells = [(table.cell and table.cell(row, name)) or Cell() for row in records]
            known = [value for value in values if not pd.isna(value)]
            if not known and not any(cell.text for cell in cells):
                continue
            numeric = not any(isinstance(value, str) for value in known)
            whole = numeric and all(float(value).is_integer() for value in known)
            cells = [
                replace(cell, text=cell_text(value, name, whole)) if cell.text is None else cell
                for cell, value in zip(cells, values, strict=True)
            ]

            columns.append(Column(name, heading, described[name], numeric, cells))
        return {"file": file, "columns": columns, "shown": len(records), "total": len(table.rows)}


def _descriptions(source: Path | None) -> dict[str, str]:
    sidecar = read_json(source.with_suffix(".json")) if source else {}
    return {name: entry["Description"] for name, entry in sidecar.items()}


def _drawn(block: Figure | Viewer, stem: str, folder: Path) -> dict[str, Any]:
    if isinstance(block, Viewer):
        return viewer.save_map(block, folder, stem)
    file = f"figures/{stem}.svg"
    width, height = save(block.draw, folder / file)
    return {"file": file, "width": width, "height": height}
