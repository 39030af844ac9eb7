"""Other programs' files: read with their encoding, backed up, and replaced in one step."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from reasoning_memory.errors import InvalidInput
from reasoning_memory.settings import APP
from reasoning_memory.textfiles import encoding_of, write_atomically


@dataclass
class Receipt:
    """What `install` did to one file."""

    clean: str | None  # its text without us; None if we made it
    installed: str = ""  # a digest of the text that we left
    clients: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # that we made for it


class ConfigFile:
    """A file as it is, and `text` as it should become. None means that there is no file."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))  # so that a link stays a link
        self.receipt = self._read_receipt()
        self._raw = self._read()
        self._mark, self._encoding = encoding_of(self._raw or b"")
        self.original = None
        if self._raw is not None:
            try:
                # Stray bytes in a file of notes come back out as they went in.
                errors = "surrogateescape" if self._encoding == "utf-8" else "strict"
                self.original = self._raw[len(self._mark) :].decode(self._encoding, errors)
            except UnicodeError:
                raise self.refusal("it is not UTF-8 or UTF-16 text") from None
        self.text = self.original

    @property
    def is_as_installed(self) -> bool:
        return bool(self.receipt and self.receipt.installed == _digest(self.original))

    @property
    def change(self) -> str | None:
        if self.text == self.original:
            return None
        if self.original is None:
            return "created"
        return "deleted" if self.text is None else "updated"

    def refusal(self, reason: object) -> InvalidInput:
        return InvalidInput(
            f"{self.path} cannot be edited: {reason}. Nothing was changed. Mend it and try again."
        )

    def check_writable(self) -> None:
        nearest = next(folder for folder in self.path.parents if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise self.refusal(f"{nearest} is not a folder that you can write to")
        if self._raw is not None and not os.access(self.path, os.W_OK):
            raise self.refusal("it is read-only")

    def save(self, backups: Path) -> None:
        made = [str(folder) for folder in self.path.parents if not folder.exists()]
        if self.receipt:  # first, so that no change of ours is ever without one
            self.receipt.installed = _digest(self.text)
            self.receipt.folders += made
            receipt = json.dumps({"file": str(self.path), **asdict(self.receipt)})
            write_atomically(_private(self._receipt_file), receipt.encode())
        if self.text == self.original:
            return
        if self._read() != self._raw:
            raise InvalidInput(
                f"{self.path} was changed just now. Close its program and try again."
            )
        if self._raw is not None:
            name = "-".join(self.path.parts[-3:]).replace(":", "").lstrip("/\\.")
            shutil.copy(self.path, _private(backups / name))
        if self.text is None:
            self.path.unlink()
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            data = self._mark + self.text.encode(self._encoding, "surrogateescape")
            write_atomically(self.path, data)

    def drop_receipt(self, receipt: Receipt) -> None:
        self._receipt_file.unlink(missing_ok=True)
        for folder in sorted(receipt.folders, reverse=True):
            with suppress(OSError):  # it holds something else by now
                Path(folder).rmdir()

    @property
    def _receipt_file(self) -> Path:
        return _folder() / "receipts" / f"{_digest(str(self.path))}.json"

    def _read_receipt(self) -> Receipt | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            fields = json.loads(self._receipt_file.read_bytes())
            del fields["file"]
            return Receipt(**fields)
        return None

    def _read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise self.refusal(error.strerror) from None


def new_backup_folder() -> Path:
    return _folder() / "backups" / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"


def _folder() -> Path:
    return platformdirs.user_data_path(APP, appauthor=False)


def _private(file: Path) -> Path:
    """A client's settings may hold keys, so every folder of ours on the way is the user's alone."""
    _folder().parent.mkdir(parents=True, exist_ok=True)
    for folder in reversed(file.parents):
        if folder.is_relative_to(_folder()):
            folder.mkdir(mode=0o700, exist_ok=True)
    return file


def _digest(text: str | None) -> str:
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:32]
