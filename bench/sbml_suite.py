"""Run the SBML Test Suite, or other SBML files with reference results, and print the files that are wrong.

Usage: python bench/sbml_suite.py BINARY FOLDER...

A FOLDER is `cases/semantic` or `cases/stochastic` of https://github.com/sbmlteam/sbml-test-suite, or one case in them.
It may also hold pairs of NAME.xml and NAME.csv, with the time and then species' concentrations in columns.
"""

import csv
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
Mask = NDArray[np.bool_]

REPLICAS = 10_000
SEEDS = 1, 2, 3
RESERVED = {"t", "if", "then", "else", "and", "or", "not", "for", "in"}
REFUSAL = re.compile(r"error: (algebraic rules|fast reactions|SBML Level 1|the SBML package `\w+`) \w+ not supported")


class RunFailed(Exception):
    pass


@dataclass
class Reference:
    """What a model must give. Without settings from the suite, its columns are concentrations."""

    times: Series
    columns: dict[str, Series]
    settings: dict[str, str]

    @classmethod
    def of(cls, model: Path) -> "Reference | None":
        """None for a file that is no time course, such as a flux balance or a part of another model."""
        case = model.name.partition("-sbml-")[0]
        results, given = model.with_name(f"{case}-results.csv"), model.with_name(f"{case}-settings.txt")
        settings = {}
        if given.is_file():
            pairs = (line.partition(":") for line in given.read_text().splitlines())
            settings = {key: value.strip() for key, _, value in pairs}
            if not settings.get("duration"):
                return None
        elif not (results := model.with_suffix(".csv")).is_file():
            return None
        header, *rows = (row for row in csv.reader(results.read_text().splitlines()) if row)
        times, *columns = np.array(rows, dtype=float).T
        if settings:
            times = np.linspace(0, float(settings["duration"]), len(times))
        return cls(times, {name.strip(): column for name, column in zip(header[1:], columns, strict=True)}, settings)

    def ids(self, key: str) -> list[str]:
        return re.findall(r"\w+", self.settings[key]) if self.settings else list(self.columns) * (key != "amount")


def formulas(model: Path, reference: Reference) -> dict[str, str]:
    """For each reported id, the amount or the concentration that the reference holds."""

    def name(identifier: str) -> str:
        return f"{identifier}_" if identifier in RESERVED else identifier

    root = ElementTree.parse(model).getroot()
    points = {it.get("id") for it in root.iterfind(".//{*}compartment") if it.get("spatialDimensions") == "0"}
    found = {identifier: name(identifier) for identifier in reference.ids("variables")}
    for species in root.iterfind("{*}model/{*}listOfSpecies/{*}species"):
        identifier, home = species.get("id", ""), species.get("compartment", "")
        is_amount = species.get("hasOnlySubstanceUnits") == "true"
        if home not in points and identifier in reference.ids("concentration" if is_amount else "amount"):
            found[identifier] = f"{name(identifier)} {'/' if is_amount else '*'} {name(home)}"
    return found


def simulate(binary: str, model: Path, reference: Reference, *options: str) -> dict[str, dict[str, Series]]:
    """The mean and the sd of each reported id, at the reference's times."""
    wanted = formulas(model, reference)
    items = ", ".join(f"reported_{identifier} = {formula}" for identifier, formula in wanted.items())
    times = [f"{time:.14g}" for time in reference.times]
    added = f"time 0 to {times[-1]}; trace {items} at {', '.join(times)}"
    command = [binary, "run", str(model), "--with", added, "--json", *options]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise RunFailed(done.stderr.partition("\n")[0])
    traces = json.loads(done.stdout)["traces"]
    return {it: {key: np.array(traces[f"reported_{it}"][key], dtype=float) for key in ("mean", "sd")} for it in wanted}


def deterministic_misses(binary: str, model: Path, reference: Reference) -> dict[str, Mask]:
    try:
        found = simulate(binary, model, reference, "-n", "1")
    except RunFailed as failure:
        # A result that is not finite fails the replica.
        if "not finite" in str(failure) and not np.isfinite(list(reference.columns.values())).all():
            return {}
        raise
    largest = max(np.abs(column).max() for column in reference.columns.values())
    misses = {}
    for identifier, wanted in reference.columns.items():
        absolute = float(reference.settings.get("absolute") or 1e-5 * np.abs(wanted).max() + 1e-15 * largest)
        relative = float(reference.settings.get("relative") or 1e-4)
        misses[identifier] = ~np.isclose(found[identifier]["mean"], wanted, relative, absolute, equal_nan=True)
    return misses


def stochastic_misses(binary: str, model: Path, reference: Reference) -> dict[str, Mask]:
    """The suite's tests of means and of variances. Chance fails a few points, so one must fail under every seed."""
    misses: dict[str, Mask] = {}
    for seed in SEEDS:
        options = "--with", "kinetics exact", "-n", str(REPLICAS), "--seed", str(seed)
        for identifier, found in simulate(binary, model, reference, *options).items():
            mean, sd = (reference.columns[f"{identifier}-{key}"] for key in ("mean", "sd"))
            is_off = np.abs(found["mean"] - mean) > 3 * sd / np.sqrt(REPLICAS) + 1e-5
            is_off |= np.abs(found["sd"] ** 2 - sd**2) > 5 * sd**2 * np.sqrt(2 / REPLICAS) + 1e-5
            misses[identifier] = is_off & misses.get(identifier, True)
        if not np.any(list(misses.values())):
            break
    return misses


def judge(binary: str, model: Path) -> str:
    if (reference := Reference.of(model)) is None:
        return "skipped"
    misses = stochastic_misses if "meanRange" in reference.settings else deterministic_misses
    try:
        off = misses(binary, model, reference)
        faults = [f"{it} is off from t = {reference.times[mask][0]:g}" for it, mask in off.items() if mask.any()]
    except RunFailed as failure:
        if refusal := REFUSAL.match(str(failure)):
            return f"refused for {refusal[1]}"
        faults = [str(failure)]
    if faults:
        print(f"{model.name}: {faults[0]}", flush=True)
    return "wrong" if faults else "right"


def main(binary: str, *folders: str) -> int:
    wrong = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for folder in folders:
            models = [file for file in sorted(Path(folder).rglob("*.xml")) if "sedml" not in file.name]
            verdicts = Counter(pool.map(partial(judge, binary), models))
            counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
            print(f"{folder}: {counts or 'no SBML files'}", flush=True)
            wrong += verdicts["wrong"] + (not models)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
