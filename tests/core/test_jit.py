"""The notice that kernels are compiling."""

import numba
import pytest
from numba.core import event

from sc_topo.core.jit import _CompileNotice


@pytest.mark.parametrize("module", ["sc_topo.core.new", "umap", None])
def test_only_our_own_kernels_are_announced(module, capsys):
    def double(value):
        return 2 * value

    double.__module__ = module
    with event.install_listener("numba:compile", _CompileNotice()):
        assert numba.njit(double)(3) == 6
    assert ("compiling" in capsys.readouterr().err) == (module == "sc_topo.core.new")
