"""A folder at an fsspec URL: a prefix of a bucket, or a folder on an SFTP server."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import xxhash

from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.landing import LandedFile, is_passed_over, local_path
from warehouse.sources.secrets import without_secrets

PARALLEL_DOWNLOADS = 8
_SECOND_NS = 1_000_000_000
_EXTRAS = {"s3": "s3", "s3a": "s3", "sftp": "sftp", "ssh": "sftp"}
_VERSION_FIELDS = ("ETag", "etag", "generation")
_TIME_FIELDS = ("LastModified", "last_modified", "mtime", "created")
_CHANGED = "It changed while it was being read. Load again once it is complete."


class RemoteFolder:
    """Lists the files, and is the store that they are fetched from."""

    def __init__(self, url: str, work: Path | None) -> None:
        self._url, self._work = url, work
        self._paths: dict[str, str] = {}
        self._failures: dict[str, UnreadableFile | None] = {}
        self._outage: str | None = None
        try:
            import fsspec

            self._fs, self._root = fsspec.url_to_fs(url, skip_instance_cache=True)
        except ImportError as error:
            raise self._missing_driver(error) from None
        except Exception as error:
            raise self._unlisted(error) from None

    def __getstate__(self) -> dict[str, Any]:
        """The draft of a load keeps what it has fetched, but neither connection nor password."""
        return {"_failures": self._failures, "_work": None}

    def files(self) -> list[LandedFile]:
        try:
            self._fs.invalidate_cache()
            return [file for entry in self._entries(self._root) if (file := self._landed(entry))]
        except Exception as error:  # Each file system has errors of its own.
            raise self._unlisted(error) from None

    def fetch(self, files: Sequence[LandedFile]) -> None:
        """Download, and then list again: a file whose stamp has held was read in one version."""
        wanted = {file.name: file for file in files if file.name not in self._failures}
        if not (wanted and self._work):
            return
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS if self._fs.async_impl else 1) as pool:
            failures = dict(zip(wanted, pool.map(self._download, wanted.values()), strict=True))
        try:
            stamps = {file.name: file.stamp for file in self.files()}
        except UnreadableFile as error:
            self._failures |= {name: failure or error for name, failure in failures.items()}
            return
        changed = UnreadableFile(_CHANGED, reason="FileChanged")
        for name, file in wanted.items():
            self._failures[name] = failures[name] if stamps.get(name) == file.stamp else changed

    def check(self, file: LandedFile) -> None:
        if failure := self._failures.get(file.name, UnreadableFile("Only a load fetches it.")):
            raise failure

    def has_changed(self) -> bool:
        return False  # `fetch` has checked, and the copy stays as it is.

    def _entries(self, folder: str) -> Iterator[dict[str, Any]]:
        """An object store lists a whole prefix, page by page. On the others `find` would hide
        a folder that cannot be listed, so they are walked here."""
        if self._fs.async_impl:
            yield from self._fs.find(folder, detail=True).values()
            return
        for entry in self._fs.ls(folder, detail=True):
            path = entry["name"].rstrip("/")
            if is_passed_over(path.rpartition("/")[2]):
                continue
            entry = self._fs.info(path) if entry["type"] == "link" else entry
            yield from self._entries(path) if entry["type"] == "directory" else [entry]

    def _landed(self, entry: dict[str, Any]) -> LandedFile | None:
        path, size = entry["name"], entry["size"]
        name = path.removeprefix(self._root).lstrip("/") or path.rpartition("/")[2]
        if path.endswith("/") or any(map(is_passed_over, name.split("/"))):
            return None
        version = next(filter(None, map(entry.get, _VERSION_FIELDS)), None)
        time: Any = next(filter(None, map(entry.get, _TIME_FIELDS)), None)
        seconds = time.timestamp() if hasattr(time, "timestamp") else time
        at = int(seconds * _SECOND_NS) if isinstance(seconds, int | float) else 0
        stamp = xxhash.xxh3_128_hexdigest(ascii((path, size, version or time)).encode())
        # With neither a version nor a time nothing shows a change, so the stamp is never trusted.
        grain = 0 if version else 2 * _SECOND_NS if time else 2**63
        self._paths[name] = path
        location = local_path(self._work or Path(), name)
        return LandedFile(name, location, stamp, at, size, at, self, clock_grain_ns=grain)

    def _download(self, file: LandedFile) -> UnreadableFile | None:
        """After an error that is not about one file, the others are not tried: each would wait."""
        if self._outage:
            return self._lost(f"It was not fetched, as another download failed: {self._outage}.")
        copy = Path(file.location)
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            self._fs.get_file(self._paths[file.name], file.location)
            if (size := copy.stat().st_size) != file.size:
                raise EOFError(f"{size:,} of its {file.size:,} bytes arrived")
        except Exception as error:
            if not isinstance(error, PermissionError | FileNotFoundError | EOFError):
                self._outage = self._cause(error)
            return self._lost(f"It could not be fetched: {self._cause(error)}. Load again.")
        return None

    def _unlisted(self, error: Exception) -> UnreadableFile:
        return self._lost(
            f"{self._url} cannot be listed: {self._cause(error)}. Check location=, the server "
            "and the credentials."
        )

    def _missing_driver(self, error: ImportError) -> UnreadableFile:
        if extra := _EXTRAS.get(self._url.partition("://")[0]):
            return self._lost(f"Its driver is missing: pip install 'star-warehouse[{extra}]'.")
        needed = "pip install fsspec" if error.name == "fsspec" else error
        return self._lost(f"Its driver is missing: {needed}.")

    def _cause(self, error: Exception) -> str:
        return str(error).partition("\n")[0].rstrip(".") or type(error).__name__

    def _lost(self, message: str) -> UnreadableFile:
        return UnreadableFile(without_secrets(message, self._url), reason="ConnectionLost")
