"""How kernels are compiled and cached."""

import tomllib
from pathlib import Path

import numba
import pytest
from numba.core import event

from sc_topo.core.jit import _CompileNotice
from sc_topo.core.objective import part_cost


@pytest.mark.parametrize("module", ["sc_topo.core.new", "umap", None])
def test_only_our_own_kernels_are_announced(module, capsys):
    def double(value):
        return 2 * value

    double.__module__ = module
    with event.install_listener("numba:compile", _CompileNotice()):
        assert numba.njit(double)(3) == 6
    assert ("compiling" in capsys.readouterr().err) == (module == "sc_topo.core.new")


def test_cached_kernels_carry_the_version_of_this_release():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert part_cost.py_func.__qualname__.endswith(project["version"].replace(".", "_"))
