from typing import Protocol

from numpydoc.validate import validate
from sphinx.util import logging

from xbearing import __version__

project = "xbearing"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
html_theme = "furo"

# Not asked for: a summary below the quotes, a longer one, types beside the annotations, and a
# capital on a description that starts with code.
WAIVED = {"GL01", "ES01", "PR04", "PR08"}
WAIVED_FOR = {"method": {"EX01"}, "property": {"EX01", "SA01"}}


def check_docstring(app, kind, name, member, options, lines):
    """Warn of each fault that numpydoc finds in a docstring of the API page."""
    if kind in ("attribute", "data", "module"):
        return
    waived = WAIVED | WAIVED_FOR.get(kind, set())
    if kind == "class" and Protocol in member.__bases__:
        waived.add("PR01")  # Nobody calls its constructor.
    for code, message in validate(name)["errors"]:
        if code not in waived:
            logging.getLogger(__name__).warning("%s: %s %s", name, code, message)


def setup(app):
    app.connect("autodoc-process-docstring", check_docstring)
