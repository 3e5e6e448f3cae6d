"""Sphinx settings."""

import os
from importlib.metadata import version as installed_version

project = "sc_topo"
copyright = "2027, the sc_topo developers"
release = installed_version("scanpy-topo")

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.intersphinx",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
default_role = "literal"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_rtype = False
# Returns sections list the slots that are written, as prose.
napoleon_custom_sections = ["Returns"]

# Links to other projects need their inventories from the web. A build fetches them only when
# asked, so that it also works offline.
if os.environ.get("SC_TOPO_DOCS_ONLINE") or os.environ.get("READTHEDOCS"):
    intersphinx_mapping = {
        "anndata": ("https://anndata.readthedocs.io/en/stable", None),
        "cooler": ("https://cooler.readthedocs.io/en/latest", None),
        "cooltools": ("https://cooltools.readthedocs.io/en/latest", None),
        "matplotlib": ("https://matplotlib.org/stable", None),
        "numpy": ("https://numpy.org/doc/stable", None),
        "pandas": ("https://pandas.pydata.org/docs", None),
        "python": ("https://docs.python.org/3", None),
        "scanpy": ("https://scanpy.readthedocs.io/en/stable", None),
        "scipy": ("https://docs.scipy.org/doc/scipy", None),
    }

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 600
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_output_stderr = "remove"

html_theme = "sphinx_book_theme"
html_title = project
