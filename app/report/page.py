"""Fill a template, embed its figures, and save the page."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from ...gnss.errors import printable
from ...gnss.files import check_output, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNATURE = b'<meta name="generator" content="noisespace">'
_PEEK_BYTES = 1024
_DOTS_PER_INCH = 130  # A figure 10 inches wide is then a little sharper than the page's column needs.


def embed(figure: "Figure", description: str) -> Markup:
    """An ``img`` element that holds the figure. As a bitmap, its size does not grow with the data."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return Markup('<img alt="{}" src="data:image/png;base64,{}">').format(description, encoded)


def render(template: str, **context: object) -> str:
    """Fill a template of this folder. Every value is escaped, and ``figure | embed("description")`` draws one."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embed"] = embed
    return environment.get_template(template).render(context)


def check_page(path: Path, *, inputs: Iterable[Path], force: bool) -> None:
    """Refuse to replace anything but an earlier report."""

    def ours(path: Path) -> bool:
        with path.open("rb") as file:
            return _SIGNATURE in file.read(_PEEK_BYTES)

    check_output(path, inputs=inputs, force=force, ours=ours)


def save_page(path: Path, page: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
