"""What all commands share: quick help, signals and a full disk."""

import signal
import subprocess
import sys

import pytest

import sc_topo as st


def test_help_imports_no_scientific_library():
    code = (
        "import sys; from sc_topo.cli import main\n"
        "for name in ('cluster', 'tads', 'compartments'): assert main([name, '--help']) == 0\n"
        "assert not {'numpy', 'pandas', 'anndata', 'numba'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage: sc-topo") == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_outputs(run, tmp_path, monkeypatch, request, number):
    # A shell starts its background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    (tmp_path / "a.h5ad").write_text("earlier")
    monkeypatch.setattr(st.hic, "write_bed", lambda *_, **__: signal.raise_signal(number))
    try:
        status = run("tads @map.cool -o a.h5ad -o b.bed")[0]
    except SystemExit as stop:
        status = stop.code
    assert status == 128 + number
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a.h5ad": "earlier"}


def test_a_full_disk_gets_one_line(data, tmp_path):
    (tmp_path / "out.h5ad").write_text("earlier")
    script = (
        "import resource, sys; from sc_topo.cli import main; sys.dont_write_bytecode = True;"
        "main([*sys.argv[1:], 'warm.bed', '-q']);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000));"
        "sys.exit(main([*sys.argv[1:], 'out.h5ad']))"
    )
    command = [sys.executable, "-c", script, "tads", data / "map.cool", "-o"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("sc-topo: error: Cannot write out.h5ad")
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out.h5ad").read_text() == "earlier"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out.h5ad", "warm.bed"]
