"""Building one self-contained HTML page from a package's assets and the shared viewer."""

import json
import string
import urllib.parse
from collections.abc import Mapping
from importlib import resources
from typing import Any


def render(package: str, title: str, data: Mapping[str, Any]) -> str:
    """The HTML of a package's page, whose script finds `data` in the element `#data`.

    The package's `assets` folder holds the body as `page.html`, `page.css`, and JavaScript modules,
    of which `main.js` runs first. They import each other, and the shared ones, by file name alone.
    """
    folders = resources.files(__package__) / "assets", resources.files(package) / "assets"
    files = {
        file.name: file.read_text("utf-8")
        for folder in folders
        for file in sorted(folder.iterdir(), key=str)
        if file.name.endswith((".js", ".css", ".html"))
    }
    # A page on file:// may not import modules from files, but it may from data URLs.
    modules = {
        name.removesuffix(".js"): f"data:text/javascript,{urllib.parse.quote(text, ' (),;:=/')}"
        for name, text in files.items()
        if name.endswith(".js")
    }
    return string.Template(files["document.html"]).substitute(
        package=package,
        title=title,
        style=files["base.css"] + files["page.css"],
        body=string.Template(files["page.html"]).substitute(viewer=files["viewer.html"]),
        modules=json.dumps({"imports": modules}, indent=0),
        # Without "<", no name can end the script element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
