"""Reads the manual and its examples."""

import yaml
from markdown_it import MarkdownIt

from tests.lab.paths import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def examples():
    """(place, object) for each object in a page's yaml blocks, and in examples/."""
    texts = [
        (f"{page.relative_to(CHECKOUT)}:{token.map[0] + 1}", token.content)
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info == "yaml"
    ]
    texts += [
        (str(file.relative_to(CHECKOUT)), file.read_text()) for file in sorted(CHECKOUT.glob("examples/**/*.yaml"))
    ]
    documents = ((place, item) for place, text in texts for item in yaml.safe_load_all(text))
    return [
        (place, item) for place, item in documents if isinstance(item, dict) and {"apiVersion", "kind"} <= item.keys()
    ]
