from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from sc_topo.core.parallel import ITEMS_PER_THREAD, LEAST_THREADS, spread


@pytest.fixture(params=["joblib", "pool", "dask"])
def executor(request):
    if request.param == "joblib":
        yield None
    elif request.param == "pool":
        with ThreadPoolExecutor(2) as pool:
            yield pool
    else:
        distributed = pytest.importorskip("distributed")
        with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
            yield client


def test_results_come_in_order_and_errors_reach_the_caller(executor):
    assert list(spread(abs, range(0, -9, -1), executor, 2, is_brief=True)) == list(range(9))
    with pytest.raises(TypeError, match="abs"):
        list(spread(abs, [1, "two"], executor, 2, is_brief=True))


def test_an_executor_is_given_only_a_few_items_ahead():
    items = count()
    with ThreadPoolExecutor(2) as pool:
        results = spread(abs, items, pool, None, is_brief=True)
        assert next(results) == 0
        results.close()
    assert next(items) == ITEMS_PER_THREAD * LEAST_THREADS


def test_a_wrong_executor_is_refused_at_the_call():
    with pytest.raises(ValueError, match="executor must be"):
        spread(abs, [1], "dask", None, is_brief=True)
