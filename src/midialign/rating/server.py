"""The page on which a batch is rated, served to this computer alone.

No request names a file: the page asks for pairs by number. The address holds a secret, and the host and
origin are checked, so that no other page in the browser can listen or rate.
"""

import io
import json
import secrets
import threading
import wave
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from socketserver import TCPServer
from typing import Any

from midialign._storage.files import PathLike
from midialign.errors import MidialignError
from midialign.export.sound import sides
from midialign.rating.ratings import RATINGS, SCALE, Item, Rating, Ratings, items_of
from midialign.result import load_result

_RATE = 22050
_MOST_BYTES = 1 << 16  # of a rating with its remark
_ASSETS = {
    "": ("rate.html", "text/html"),
    "rate.js": ("rate.js", "text/javascript"),
    "rate.css": ("rate.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class RatingServer(ThreadingHTTPServer):
    """Listens on loopback from the moment that it is made. `serve_forever` answers."""

    def __init__(self, folder: PathLike, *, port: int = 0, worst_first: bool = False) -> None:
        self.items = items_of(folder)
        if worst_first:
            self.items.sort(key=lambda item: item.confidence)
        self.ratings = Ratings(Path(folder, RATINGS), self.items)
        self._given = self.ratings.read()
        self.secret = secrets.token_urlsafe(16)
        self.saving, self.rendering = threading.Lock(), threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise MidialignError(f"port {port} cannot be used: {error.strerror}") from error

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also look up this computer's name

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"

    @property
    def unrated(self) -> list[int]:
        """The numbers of the pairs that have no rating as they are aligned now."""
        return [at for at, item in enumerate(self.items) if not self._given.get(item, Rating(None)).value]

    def state(self, number: int | None = None) -> dict[str, Any]:
        """What the page shows of a pair, by default the first unrated one. It holds no score or verdict."""
        unrated = self.unrated
        number = (unrated or [0])[0] if number is None else number
        item = self.items[number]
        rating = self._given.get(item)
        return {
            "number": number,
            "total": len(self.items),
            "rated": len(self.items) - len(unrated),
            "next": min(
                (at for at in unrated if at != number), key=lambda at: (at < number, at), default=None
            ),
            "audio": Path(item.audio).name,
            "midi": Path(item.midi).name,
            "rating": rating and rating.value,
            "remark": rating.remark if rating else "",
        }

    def rate(self, item: Item, rating: Rating) -> None:
        with self.saving:
            self.ratings.save(item, rating)
            self._given[item] = rating

    def sound(self, item: Item) -> bytes:
        """A WAV file with the retimed MIDI on the left and the recording on the right."""
        with self.rendering:  # one at a time, to bound memory
            result = load_result(item.result)
            if Path(item.audio).exists():  # the recording may have moved since, and the batch was told
                result = replace(result, recording=item.audio)
            both = sides(result, _RATE)
        with wave.open(data := io.BytesIO(), "wb") as file:
            file.setparams((2, 2, _RATE, both.shape[1], "NONE", ""))
            file.writeframes((32767 * both.T).astype("=i2").tobytes())
        return data.getvalue()


class _Handler(BaseHTTPRequestHandler):
    server: RatingServer
    timeout = 60

    def do_GET(self) -> None:
        try:
            self._answer(*self._route())
        except MidialignError as error:
            self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, str(error).encode(errors="replace"))

    do_POST = do_GET

    def _route(self) -> tuple[Any, ...]:
        server, host = self.server, self.headers.get("Host", "")
        secret, _, name = self.path.removeprefix("/").partition("/")
        origin = self.headers.get("Origin", None if self.command == "POST" else f"http://{host}")
        if not (
            host.partition(":")[0] in ("127.0.0.1", "localhost")  # on any port, so that ssh can forward it
            and origin == f"http://{host}"
            and secrets.compare_digest(secret.encode(), server.secret.encode())
        ):
            return HTTPStatus.FORBIDDEN, b"Open the address that midialign rate printed."
        kind, _, digits = name.partition("/")
        number = int(digits) if digits.isdecimal() and len(digits) < 10 else len(server.items)
        match self.command, kind, number < len(server.items):
            case "GET", _, False if name in _ASSETS:
                file, media = _ASSETS[name]
                return HTTPStatus.OK, (files("midialign.rating") / "page" / file).read_bytes(), media
            case "GET", "pair", known if known or not digits:
                return _json(server.state(number if known else None))
            case "GET", "sound", True:
                return HTTPStatus.OK, server.sound(server.items[number]), "audio/wav"
            case "POST", "pair", True:
                if (rating := self._rating()) is None:
                    return HTTPStatus.BAD_REQUEST, b"A rating is a number from 1 to 5, with a remark."
                server.rate(server.items[number], rating)
                return _json(server.state(number))
        return HTTPStatus.NOT_FOUND, b"There is no such page."

    def _rating(self) -> Rating | None:
        try:
            if int(self.headers.get("Content-Length", "")) not in range(_MOST_BYTES):
                return None
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        except (ValueError, RecursionError):
            return None
        match sent:
            case {"rating": int() | None as value, "remark": str(remark)} if (
                value in (*SCALE, None) and value is not True
            ):
                return Rating(value, " ".join("".join(c if c.isprintable() else " " for c in remark).split()))
        return None

    def _answer(self, status: HTTPStatus, body: bytes, media: str = "text/plain") -> None:
        headers = {"Content-Type": media + "; charset=utf-8" * media.startswith("text/")}
        try:
            self.send_response(status)
            for name, value in (_HEADERS | headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except OSError:  # the page has moved on
            self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _json(value: Any) -> tuple[HTTPStatus, bytes, str]:
    return HTTPStatus.OK, json.dumps(value).encode(), "application/json"
