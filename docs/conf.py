"""Sphinx settings. The site builds offline, so it links to no other project's inventory."""

from importlib.metadata import version as installed_version

project = "sc_topo"
copyright = "2027, the sc_topo developers"
release = installed_version("scanpy-topo")

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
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

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_timeout = 600
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_output_stderr = "remove"

html_theme = "sphinx_book_theme"
html_title = project
