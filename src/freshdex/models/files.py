"""Where a local model's files are: in a folder that the user names, or in the Hugging Face cache."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from freshdex.core.errors import FreshdexError
from freshdex.core.system import state_dir, write_atomically

# Pinned, so that every machine makes the same vectors under this name.
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_FILES = ["tokenizer.json", "onnx/model_quantized.onnx"]

ONNX_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # best first
STATIC_WEIGHTS_FILE = "model.safetensors"
PROMPTS_FILE = "config_sentence_transformers.json"
METADATA_FILES = (
    "tokenizer.json",
    "config.json",
    "modules.json",
    PROMPTS_FILE,
    "1_Pooling/config.json",
)
PIN_FORMAT = 1
HUB_SECONDS = 5.0

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_OnProgress = Callable[[float | None], None]


def identity(model: str) -> str:
    """A name that changes whenever the model does. No file is opened for it."""
    if _HUB_NAME.fullmatch(model):
        return model
    folder, digest = Path(os.path.expanduser(model)), hashlib.sha256()
    for name in (
        *METADATA_FILES,
        STATIC_WEIGHTS_FILE,
        *ONNX_FILES,
        *(graph + suffix for graph in ONNX_FILES for suffix in ("_data", ".data")),
    ):
        if os.path.isfile(folder / name):
            stat = (folder / name).stat()
            digest.update(f"{name} {stat.st_size} {stat.st_mtime_ns}\n".encode())
    return f"{folder.name}@{digest.hexdigest()[:12]}"


def locate(model: str, download: bool, progress: _OnProgress = lambda _: None) -> Path:
    """The folder that holds all of the model's files. Connects only to fetch what is missing."""
    if not _HUB_NAME.fullmatch(model):
        # The service has no current folder that the user could know, so a relative path would mean nothing.
        folder = Path(os.path.expanduser(model))
        if not (folder.is_absolute() and os.path.isdir(folder)):
            message = f"There is no model {model!r}. Give a hub name (owner/name) or the full path of a folder."
            raise FreshdexError("provider", message)
        return folder

    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub.constants import HF_HUB_CACHE  # the rest of the package is slow to import

    revision, names = _read_pin(model)
    folder = Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots", revision)
    if names and all(os.path.isfile(folder / name) for name in names):
        return folder
    if not download:
        raise FreshdexError("provider", f"The model {model} is not downloaded yet. Run `freshdex index` to fetch it.")

    progress(0.0)
    try:
        return _download(model, revision, names, progress)
    finally:
        progress(None)


def read_json(folder: Path, name: str) -> dict[str, Any]:
    """One of the model's JSON files; empty if it has none."""
    path = folder / name
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise FreshdexError("provider", f"Cannot read {path}: {error}. Replace the file.") from error
    return content if isinstance(content, dict) else {"content": content}


@contextmanager
def as_model_error(folder: Path) -> Iterator[None]:
    """Reports any exception as a fault of this model. onnxruntime's errors share no base class below Exception."""
    try:
        yield
    except FreshdexError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        cure = "Replace its files, or choose another model."
        raise FreshdexError("provider", f"The model in {folder} cannot be used: {cause}. {cure}") from error


def prefixes(model: str) -> tuple[str, str]:
    """The model's own prefixes for queries and for documents. Fails if only a download could tell."""
    if model == DEFAULT_MODEL or (_HUB_NAME.fullmatch(model) and _is_pinned_without(model, PROMPTS_FILE)):
        return "", ""

    folder = locate(model, download=False)
    prompts = read_json(folder, PROMPTS_FILE).get("prompts") or {}
    if isinstance(prompts, dict):
        query, document = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
        if isinstance(query, str) and isinstance(document, str):
            return query, document
    raise FreshdexError("provider", f"The prompts in {folder / PROMPTS_FILE} are not texts by name. Replace the file.")


def is_static(folder: Path) -> bool:
    """Whether the model is a table of token vectors, such as Model2Vec."""
    modules = str(read_json(folder, "modules.json"))
    return read_json(folder, "config.json").get("model_type") == "model2vec" or "StaticEmbedding" in modules


def _download(model: str, revision: str, file_names: list[str], progress: _OnProgress) -> Path:
    from huggingface_hub import constants, get_session, hf_hub_download, model_info
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError
    from huggingface_hub.utils.tqdm import tqdm

    from freshdex.core import connection

    class ProgressBar(tqdm):
        reports_progress = False  # only for the weights, as the other files are tiny

        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total and self.reports_progress:
                progress(min(self.n / self.total, 1.0))

    def fetch(names: list[str]) -> Path:
        """Downloads the files, and returns the model's folder."""
        for name in names:
            ProgressBar.reports_progress = name not in METADATA_FILES
            path = Path(hf_hub_download(model, name, revision=revision, tqdm_class=ProgressBar))
        return path.parents[name.count("/")]

    with connection.explain_bad_variables():
        get_session()
    proxy = connection.proxy_variable(urlsplit(constants.ENDPOINT))
    if proxy:
        constants.HF_HUB_DISABLE_XET = True  # Xet has a client of its own, with other rules for proxies

    try:
        # Asked first because it gives up at once with no network, where a download would retry for half a minute.
        info = model_info(model, revision=revision or None, timeout=HUB_SECONDS)
        if not file_names:
            revision, available = info.sha or "", {sibling.rfilename for sibling in info.siblings or ()}
            if "tokenizer.json" not in available:
                raise FreshdexError("provider", f"{model} has no tokenizer.json. Choose another model.")
            file_names = [name for name in METADATA_FILES if name in available]
            folder = fetch(file_names)

            weights = next(
                (name for name in ((STATIC_WEIGHTS_FILE,) if is_static(folder) else ONNX_FILES) if name in available),
                None,
            )
            if weights is None:
                message = f"{model} has no ONNX or Model2Vec weights. Choose an ONNX export of it, or another model."
                raise FreshdexError("provider", message)
            file_names += [name for name in (weights, weights + "_data", weights + ".data") if name in available]
            _write_pin(model, revision, file_names)
        return fetch(file_names)
    except (*connection.ERRORS, EntryNotFoundError, RuntimeError, ValueError) as error:
        if diagnosis := connection.diagnose(error, proxy):
            message = f"Cannot download the model {model} from the hub: {diagnosis.advice}"
            raise FreshdexError("provider", message) from error
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            message = f"The hub has no model {model} that you may download. Check the name, or set HF_TOKEN."
            raise FreshdexError("provider", message) from error
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        cure = "Run `freshdex index` when the network is back, or set the model to a folder that holds it."
        raise FreshdexError("provider", f"Cannot download the model {model}: {cause}. {cure}") from error


# A hub model stays at the revision first fetched: a newer upload would put other vectors under the same name.


def _pin_path(model: str) -> Path:
    return state_dir() / "models" / f"{model.replace('/', '--')}.json"


def _read_pin(model: str) -> tuple[str, list[str]]:
    if model == DEFAULT_MODEL:
        return DEFAULT_REVISION, DEFAULT_FILES
    path = _pin_path(model)
    pin = read_json(path.parent, path.name)
    if pin.get("format", 0) > PIN_FORMAT:
        raise FreshdexError("newer_format", f"{path} is from a newer freshdex. Upgrade to use this model.")
    return pin.get("revision", ""), pin.get("files", [])


def _is_pinned_without(model: str, name: str) -> bool:
    _, names = _read_pin(model)
    return bool(names) and name not in names


def _write_pin(model: str, revision: str, names: list[str]) -> None:
    path = _pin_path(model)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_atomically(path, json.dumps({"format": PIN_FORMAT, "revision": revision, "files": names}).encode())
