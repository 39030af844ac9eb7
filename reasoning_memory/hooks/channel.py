"""The hook's end of the private channel to a running server.

Each server leaves a card beside the store, readable by its user alone, with its address and a key.
A message is JSON behind its length. The server speaks first, so a hung one is soon known.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from typing import TypedDict

from reasoning_memory import __version__
from reasoning_memory.errors import HookError

GREETING = b"{}"
_GREETING_SECONDS = 0.25
_SERVERS_TRIED = 3


class Request(TypedDict):
    client: str
    payload: str  # the client's event, as it came
    flags: dict[str, str]
    is_local: bool  # the hook was installed for one project
    environment: dict[str, str]
    folder: str
    waits_until: float


def card_prefix(store: str) -> str:
    if "://" in store:  # which has no folder of its own
        import hashlib

        name = hashlib.sha256(store.partition("://")[2].encode()).hexdigest()[:8]
        store = f"~/.cache/reasoning-memory/{name}"
    return f"{os.path.realpath(os.path.expanduser(store))}.server-"


def cards(store: str) -> list[str]:
    folder, prefix = os.path.split(card_prefix(store))
    try:
        names = sorted(name for name in os.listdir(folder) if name.startswith(prefix))
    except OSError:
        return []
    return [os.path.join(folder, name) for name in names]


def ask(store: str, request: Request) -> str | None:
    """What the hook should print, or None if no server of this store and version answers."""
    silent = 0
    for file in cards(store):
        card = read_card(file)
        if card.get("version") != __version__ or silent == _SERVERS_TRIED:
            continue
        try:
            reply = json.loads(_exchange(card["address"], card["key"], request))
        except (ConnectionRefusedError, FileNotFoundError):
            discard(file, card["address"])
        except (OSError, EOFError, ValueError):
            silent += 1
        else:
            if "fault" in reply:
                raise HookError(reply["fault"])
            return str(reply["output"])
    return None


def read_card(file: str) -> dict[str, str]:
    """Nothing for a card that is half written, or that another user put in a shared folder."""
    with suppress(OSError, ValueError), open(file, encoding="utf-8") as opened:
        if sys.platform == "win32" or os.fstat(opened.fileno()).st_uid == os.getuid():
            return dict(json.load(opened))
    return {}


def discard(card: str, address: str) -> None:
    """Remove what a server leaves on the disk."""
    with suppress(OSError):
        os.unlink(card)
        os.unlink(address)
    with suppress(OSError):
        os.rmdir(os.path.dirname(address))


def _exchange(address: str, key: str, request: Request) -> bytes:
    message = json.dumps({"key": key, "request": request}).encode()
    if sys.platform == "win32":
        from multiprocessing.connection import Client

        with Client(address) as pipe:
            if not pipe.poll(_GREETING_SECONDS):
                raise TimeoutError
            pipe.recv_bytes()
            pipe.send_bytes(message)
            return pipe.recv_bytes()

    # The same framing by hand, because importing multiprocessing takes as long as a search.
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as incoming:
        connection.settimeout(_GREETING_SECONDS)
        connection.connect(address)
        incoming.read(4 + len(GREETING))
        connection.settimeout(None)
        connection.sendall(len(message).to_bytes(4) + message)
        return incoming.read(int.from_bytes(incoming.read(4)))
