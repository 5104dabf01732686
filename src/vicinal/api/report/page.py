"""From a template to a file. Everything that is put into a template is escaped."""

import base64
import hashlib
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import vicinal
from vicinal.api.report import words
from vicinal.files import PathLike, replacing

if TYPE_CHECKING:
    from jinja2 import Environment


def _source(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text("utf-8")


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "meaning": words.meaning,
        "metric": words.metric_name,
        "number": words.number,
        "percent": words.percent,
        "score": words.score,
        "short": words.short,
    }
    # The page's policy admits this one style sheet, by its digest, and nothing else.
    style = _source("style.css")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment.globals |= {"style": style, "digest": digest, "version": vicinal.__version__}
    return environment


def write_page(path: PathLike, template: str, **content: Any) -> None:
    page = _environment().get_template(template).render(content)
    with replacing(path) as draft:
        draft.write_bytes(page.encode("utf-8", "replace"))
