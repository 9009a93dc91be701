"""A result as one HTML file that works offline: its tables, and above them a player if the result has steps.

    view.tracks(result, style) ─▶ frames.Track ─▶ data.player_data ─▶ JSON in the page ─▶ player.js

Users' text reaches the script only as JSON, and the script shows it only as text nodes. The page's content security
policy lets no other script run and nothing be fetched.
"""

import json
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from itertools import takewhile
from pathlib import Path
from string import Template

from dpsolve.report.document import Document, Heading, Note, visible
from dpsolve.report.formats import html
from dpsolve.report.style import Style
lazy from dpsolve.report.page.data import player_data
lazy from dpsolve.report.page.frames import Track
lazy from dpsolve.report.page.matrices import MatrixTrack


def write(document: Document, tracks: Sequence[Track | MatrixTrack], style: Style) -> str:
    title = visible(document[0].text) if document and isinstance(document[0], Heading) else ""
    body = document[bool(title) :]
    opening = list(takewhile(lambda block: isinstance(block, Note), body))
    script, player = _asset("player.js"), ""
    if tracks:
        # JSON is ASCII, so without a < nothing in it can end its element.
        data = json.dumps(player_data(tracks, style), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        player = Template(_asset("player.html")).substitute(data=data, script=script)
    page = Template(_asset("page.html")).substitute(
        title=escape(title or "dpsolve"),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        css=_asset("page.css"),
        opening=html.write(opening, style),
        player=player,
        tables=html.write(body[len(opening) :], style),
    )
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _asset(name: str) -> str:
    """They are ASCII, since a character reference means nothing inside a script or a style."""
    return Path(__file__).with_name(name).read_text("ascii")
