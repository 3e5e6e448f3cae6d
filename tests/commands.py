"""The simulated inputs of the commands' tests, and the check of a mistake."""

import cooler
import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
TYPES = np.repeat([0, 1, 2], 40)
COUNTS = pd.DataFrame(
    RNG.poisson(1 + 12 * (np.arange(60) % 3 == TYPES[:, None])),
    index=["".join(RNG.choice(list("ACGT"), 16)) + "-1" for _ in TYPES],
    columns=[f"g{number}" for number in range(60)],
)
GENOME = cooler.binnify(pd.Series({"chr1": 6_000_000}), 50_000)
BLOCK = np.arange(len(GENOME)) // 12
GC = GENOME.assign(value=0.4 + 0.1 * (BLOCK % 2))


def contact_map(depth):
    distance = abs(np.subtract.outer(*[np.arange(len(GENOME))] * 2))
    boost = 1 + (BLOCK[:, None] % 2 == BLOCK % 2) + 2 * (BLOCK[:, None] == BLOCK)
    upper = np.triu(RNG.poisson(depth * boost / (1 + distance)))
    return upper + np.triu(upper, 1).T


def assert_one_line_and_no_file(result, folder, message):
    status, err = result
    assert status != 0
    assert err.startswith("sc-topo: error: ")
    assert err.count("\n") == 1
    assert message in err
    assert not list(folder.iterdir())
