"""Names a model, downloads and prepares it once, and embeds text with it."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from reasoning_memory.errors import ModelError, SettingsError
from reasoning_memory.recall import tuning
from reasoning_memory.recall.embedding.encoder import (
    GRAPH,
    MAX_TOKENS,
    TOKENIZER,
    Encoder,
    Pooling,
    Vector,
    unit,
)

NONE = "none"
_RECIPE = 2  # raise it when the same text would get another vector
_BACKGROUND = Path(__file__).with_name("background.txt")
_CENTRE = "centre.npy"
_MANIFEST = "manifest.json"
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"


@dataclass(frozen=True)
class Source:
    """Where a model comes from: a repository on the hub, or a folder."""

    name: str
    origin: str | Path
    revision: str | None = None
    graph: str | None = None  # None: look for one
    is_modernbert: bool = False  # comes as a checkpoint, which we convert
    english_only: bool = False

    def folder(self, model_dir: Path) -> Path:
        """Where it is kept once prepared. Whatever would change its vectors changes the name."""
        key = [_RECIPE, str(self.origin), self.revision, _BACKGROUND.read_text(encoding="utf-8")]
        if isinstance(self.origin, Path):
            key += [(f.stat().st_size, f.stat().st_mtime_ns) for f in _graphs_in(self.origin)]
        label = re.sub(r"[^\w.-]", "_", Path(self.name).name)
        return model_dir / f"{label}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"

    def is_prepared(self, model_dir: Path) -> bool:
        return (self.folder(model_dir) / _MANIFEST).exists()

    def width(self, model_dir: Path) -> int:
        return len(np.load(self.folder(model_dir) / _CENTRE))

    def identity(self, model_dir: Path) -> str | None:
        """What its vectors are stored under; None until it is prepared."""
        try:
            return str(_manifest(self.folder(model_dir))["identity"])
        except (OSError, ValueError, KeyError):
            return None


_KNOWN = (
    Source(
        "english",
        "ibm-granite/granite-embedding-small-english-r2",
        "2ab6fa8ea2d674564defd37171ae19079b864b33",
        is_modernbert=True,
        english_only=True,
    ),
    Source(
        "multilingual",
        "ibm-granite/granite-embedding-97m-multilingual-r2",
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        is_modernbert=True,
    ),
    Source(
        "small",
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        graph="onnx/model_quantized.onnx",
        english_only=True,
    ),
)


def source(setting: str) -> Source | None:
    """The model that the MODEL setting names; None for keywords only."""
    if setting.lower() == NONE:
        return None
    for known in _KNOWN:
        if setting.lower() == known.name or setting == known.origin:
            return known
    if (folder := Path(setting).expanduser()).is_dir():
        return Source(setting, folder.resolve())
    if hub := re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:@(\S+))?", setting):
        return Source(setting, hub[1], hub[2])
    raise SettingsError(
        f"MODEL is {setting!r}. Set it to english, multilingual, small, none, "
        "a hub id (owner/name), or an existing folder that holds an ONNX model."
    )


class Model:
    """A loaded model. Its vectors are centred on everyday text, because raw cosines bunch up."""

    def __init__(self, folder: Path) -> None:
        manifest = _manifest(folder)
        self.identity: str = manifest["identity"]
        self.encoder = Encoder(
            folder / manifest["graph"],
            folder / TOKENIZER,
            manifest["pooling"],
            manifest.get("max_tokens", MAX_TOKENS),
        )
        self._centre: Vector = np.load(folder / _CENTRE)
        # A session's title is asked about, and then stored.
        self._encode = lru_cache(maxsize=64)(self.encoder.encode)

    def clear_cache(self) -> None:
        self._encode.cache_clear()

    def embed_query(self, text: str, tokens: int) -> Vector:
        return unit(self._encode(text, tokens) - self._centre)

    def embed_document(self, headline: str, whole: str) -> Vector:
        vector = self._encode(headline, tuning.QUERY_TOKENS)
        if whole != headline or len(whole) > tuning.QUERY_TOKENS:
            share = tuning.HEADLINE_SHARE
            vector = unit(
                share * vector + (1 - share) * self._encode(whole, tuning.DOCUMENT_TOKENS)
            )
        return unit(vector - self._centre)


def load(model: Source, model_dir: Path, *, progress: bool = False) -> Model:
    """Load a model, first downloading and preparing it if no process has done so."""
    folder = model.folder(model_dir)
    try:
        if not model.is_prepared(model_dir):
            model_dir.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not model.is_prepared(model_dir):
                    _prepare(model, folder, progress)
    except ModelError:
        raise
    except Exception as error:  # the hub, ONNX and the tokenizer each have their own kinds
        raise ModelError(
            f"The model {model.name} could not be fetched and prepared ({_brief(error)}). "
            "Check the connection, then run `reasoning-memory reindex`."
        ) from error
    try:
        return Model(folder)
    except Exception as error:
        raise ModelError(
            f"The model {model.name} could not be loaded ({_brief(error)}). "
            f"Delete {folder}, then run `reasoning-memory reindex`."
        ) from error


def _prepare(model: Source, folder: Path, progress: bool) -> None:
    """Build the folder aside and move it into place, so that nobody sees half of it."""
    for leftover in (folder, *folder.parent.glob(f"{folder.name}.partial*")):
        shutil.rmtree(leftover, ignore_errors=True)

    def required(*names: str) -> Path:
        for name in names:
            if file := _fetch(model, name, progress):
                return file
        raise ModelError(
            f"The model {model.name} has no {' or '.join(names)}. "
            "Set MODEL to one that was exported to ONNX, with its tokenizer.json."
        )

    tokenizer = required(TOKENIZER)
    with tempfile.TemporaryDirectory(prefix=f"{folder.name}.partial", dir=folder.parent) as scratch:
        built = Path(scratch, "model")
        built.mkdir()
        shutil.copyfile(tokenizer, built / TOKENIZER)
        graph = Path(GRAPH)
        if model.is_modernbert:
            from reasoning_memory.recall.embedding import modernbert

            modernbert.convert(required("config.json"), required("model.safetensors"), built)
        elif isinstance(model.origin, Path):  # used where it lies, with any weights beside it
            graph = next(iter(_graphs_in(model.origin)), None) or required(*_GRAPHS)
        else:
            shutil.copyfile(required(*([model.graph] if model.graph else _GRAPHS)), built / GRAPH)

        pooling = "cls" if model.is_modernbert else _pooling(model)
        encoder = Encoder(built / graph, built / TOKENIZER, pooling)
        encoder.find_max_tokens()
        manifest = {"graph": str(graph), "pooling": pooling, "max_tokens": encoder.max_tokens}
        texts = _BACKGROUND.read_text(encoding="utf-8").splitlines()
        np.save(built / _CENTRE, np.mean([encoder.encode(text) for text in texts], axis=0))
        del encoder  # Windows cannot move a folder whose files are mapped

        # Made of the content, so that machines with the same model agree and no others do.
        with (built / graph).open("rb") as file:
            content = hashlib.file_digest(file, "sha256")
        content.update(repr((_RECIPE, pooling, texts)).encode())
        manifest["identity"] = folder.name if model.is_modernbert else content.hexdigest()[:16]
        (built / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        built.rename(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / _MANIFEST).read_text(encoding="utf-8")))


def _graphs_in(folder: Path) -> list[Path]:
    usual = [folder / name for name in _GRAPHS if (folder / name).exists()]
    return usual or sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])


def _pooling(model: Source) -> Pooling:
    config = None if model.graph else _fetch(model, _POOLING, progress=False)
    settings = json.loads(config.read_text(encoding="utf-8")) if config else {}
    return "cls" if settings.get("pooling_mode_cls_token") else "mean"


def _fetch(model: Source, name: str, progress: bool) -> Path | None:
    """One of a model's files, or None if it has no such file."""
    if isinstance(model.origin, Path):
        return file if (file := model.origin / name).exists() else None

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when huggingface_hub is imported
    import huggingface_hub
    from huggingface_hub.errors import EntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not progress:
        disable_progress_bars()
    try:
        return Path(huggingface_hub.hf_hub_download(model.origin, name, revision=model.revision))
    except EntryNotFoundError as error:
        # A mirror's bare 404 arrives as the cause; having no connection looks otherwise the same.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if response is None or response.status_code != 404:
            raise
        return None


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:120]}"
