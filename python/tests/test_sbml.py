"""SBML files are models."""

import math
import pickle
from pathlib import Path

import pytest

import grapeshot as gs

ENZYME = Path(__file__).parents[2] / "docs/enzyme.xml"
MINUTE = "time 0 to 60"


def test_a_file_runs_with_its_own_results_or_with_those_of_the_call():
    model = gs.Model(ENZYME)
    assert model.name == "enzyme" and "reaction S_amount -> P_amount rate catalysis" in model.text
    result = model.run(n=1, with_=MINUTE)
    assert list(result.outputs) == list(result.traces) == ["E", "S", "P"]
    assert result.outputs["E"].mean == pytest.approx(10 * math.exp(-3), rel=1e-5)

    result = pickle.loads(pickle.dumps(model)).run(n=1, with_=[MINUTE, "output E"], set={"wear_k": 0.01, "E_0": 2})
    assert list(result.outputs) == ["E"] and not result.traces
    assert result.outputs["E"].mean == pytest.approx(2 * math.exp(-0.6), rel=1e-5)


def test_a_document_in_a_string_is_the_same_model():
    assert gs.Model.from_text(ENZYME.read_text(), "enzyme.sbml").text == gs.Model(ENZYME).text


def test_a_mistake_is_found_at_once_and_a_missing_time_at_the_call():
    with pytest.raises(gs.ModelError, match=r"(?s)unknown id `KM`.*broken.xml:\d+"):
        gs.Model.from_text(ENZYME.read_text().replace("<ci>Km<", "<ci>KM<"), "broken.xml")
    with pytest.raises(gs.ModelError, match="(?s)needs a `time`.*time 0 to 100"):
        gs.Model(ENZYME).run()
