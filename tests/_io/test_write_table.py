import numpy as np
import pandas as pd
import pytest

from sc_topo._io import write_table as module

TEXTS = ["plain", "3,0", 'say "T"', "a\tb", "two\nlines", "γδ", None]


@pytest.mark.parametrize(("name", "separator"), [("table.csv", ","), ("table.tsv", "\t")])
@pytest.mark.parametrize("n_rows", [0, 7])
def test_the_text_is_that_of_pandas(tmp_path, monkeypatch, name, separator, n_rows):
    monkeypatch.setattr(module, "ROWS", 3)
    columns = {
        "label, kept": pd.Categorical(TEXTS),
        "text": TEXTS[::-1],
        "share": np.array([0.25, np.nan, 0.1, 0.7, 0.3, 0.9, 0.123456], np.float32),
        "count": np.arange(7),
        "empty": None,
    }
    table = pd.DataFrame(columns, pd.Index([*TEXTS[:-1], "last"], name="cell")).iloc[:n_rows]
    module.write_table(table, tmp_path / name)
    assert (tmp_path / name).read_bytes().decode() == table.to_csv(
        sep=separator, lineterminator="\n"
    )
