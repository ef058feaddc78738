"""List a source's files: those of its folder or location, and those inside its zip archives."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from warehouse.project import Landing, Project
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.connectors import archives
from warehouse.sources.contents import Contents
from warehouse.sources.landing import LandedFile, in_name_order, matches, unsorted_files


def list_files(
    project: Project, source: str, pattern: str | None, contents: Contents, work: Path | None
) -> list[LandedFile]:
    """In natural name order. Raises UnreadableFile if a location cannot be listed.

    Files are fetched into the private folder `work`. Without one, nothing is downloaded.
    """
    landing, work = project.landings.get(source, Landing()), work and work / "fetched" / source
    files = _listing(project, source, landing.location, work)
    if landing.unzips:
        zipped = [file for file in files if _is_wanted_archive(file.name, pattern)]
        names = {file.name for file in zipped}
        files = [file for file in files if file.name not in names]
        files += archives.members_of(zipped, contents, work)
    if landing.sidecar:
        files = _with_sidecars(files, landing.sidecar)
    return in_name_order(file for file in files if not pattern or _is_chosen(file, pattern))


def _listing(
    project: Project, source: str, location: str | None, work: Path | None
) -> list[LandedFile]:
    if location is None:
        return unsorted_files(project.landing / source)
    if "://" in (location := location.removeprefix("file://")):
        from warehouse.sources.connectors.remote import RemoteFolder

        return RemoteFolder(location, work).files()
    if not (folder := project.root / Path(location).expanduser()).is_dir():
        raise UnreadableFile(
            f"There is no folder {folder}. Make or mount it, or mend location=.",
            reason="ConnectionLost",
        )
    return unsorted_files(folder)


def _with_sidecars(files: list[LandedFile], suffix: str) -> list[LandedFile]:
    """The control totals of `1.csv` are in `1.csv.ctl` or `1.ctl`, which are no deliveries."""
    sidecars = {file.name: file for file in files if file.name.endswith(suffix)}
    paired = []
    for file in (file for file in files if file.name not in sidecars):
        names = filter(None, [file.name, file.archive])
        stems = (stem for name in names for stem in _stems(name))
        sidecar = next(filter(None, (sidecars.get(stem + suffix) for stem in stems)), None)
        changed_ns = max(file.changed_ns, sidecar.changed_ns if sidecar else 0)
        paired.append(replace(file, sidecar=sidecar, is_waiting=not sidecar, changed_ns=changed_ns))
    return paired


def _stems(name: str) -> list[str]:
    plain = name.removesuffix(".gz")
    return [name, plain, plain.removesuffix(PurePosixPath(plain).suffix)]


def _is_wanted_archive(name: str, pattern: str | None) -> bool:
    """`*.zip` takes archives whole, and `*.zip/*.csv` takes some of their members."""
    if not archives.is_archive(name) or not pattern:
        return archives.is_archive(name)
    end = pattern.lower().find(".zip/")
    return matches(name, pattern if end < 0 else pattern[: end + len(".zip")])


def _is_chosen(file: LandedFile, pattern: str) -> bool:
    if file.archive:
        return matches(file.name, pattern) or matches(file.archive, pattern)
    return is_chosen(file.name, pattern)


def is_chosen(name: str, pattern: str) -> bool:
    """Whether a source's `files` takes the file of this name, or some of what is zipped in it."""
    return matches(name, pattern) or _is_wanted_archive(name, pattern)
