"""Every public function has an example in its docstring, and the example runs as printed."""

import doctest
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import sc_topo as st

FOLDERS = ["pp", "tl", "get", "pl", "hic", "metrics", "datasets"]
FUNCTIONS = [f"{folder}.{name}" for folder in FOLDERS for name in getattr(st, folder).__all__]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"np": np, "pd": pd, "sc": sc, "st": st}
    test = doctest.DocTestParser().get_doctest(attrgetter(name)(st).__doc__, given, name, None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    failed, attempted = runner.run(test, out=report.append)
    assert attempted, f"st.{name} has no example that runs."
    if failed:
        pytest.fail("".join(report), pytrace=False)
