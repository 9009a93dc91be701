"""What a notebook shows for a problem or a result."""

from dpsolve.views import render
from dpsolve.views.style import Style


def html(result: object) -> str:
    return b"".join(render(result, "html", Style())).decode()
