"""The files that paths stand for: those in folders, and those in zip and tar archives."""

import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from collector.common.files import open_input
from collector.importers.compression import DAMAGE_ERRORS, WORKBOOK, ZIP_MAGIC, Allowance, FileContent, Progress
from collector.store.inbox import FolderInbox
from schemas.errors import FailmineError

MAX_MEMBERS = 100_000
MAX_ARCHIVE_DEPTH = 3


_EMPTY_ZIP = b"PK\x05\x06"
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}


class InputFile(NamedTuple):
    path: Path
    named: bool = True  # by the user, and not found in a folder or an archive


class Source(NamedTuple):
    """A file that is open until the next is asked for. In place of its content, it may have why that is unreadable."""

    file: InputFile
    written_at: datetime
    content: FileContent | str


def list_files(paths: Iterable[Path]) -> list[InputFile]:
    """Each path, or for a folder the files under it that are not hidden, in order of name."""
    found: list[InputFile] = []
    for path in paths:
        if not path.is_dir():
            found.append(InputFile(path))
            continue
        listed = sorted(p for p in path.rglob("*") if not _is_hidden(p.relative_to(path)) and p.is_file())
        if not (inside := _outside_stores(listed, path)):
            raise FailmineError(f"the folder {path} has no files")
        found += [InputFile(each, named=False) for each in inside]
    return found


def _outside_stores(listed: list[Path], top: Path) -> list[Path]:
    """A data folder holds nothing to import, and closing one of its databases would drop this process's locks on it."""
    stores = {file.parent for file in listed if file.name == FolderInbox.FILE_NAME}
    if top in stores:
        raise FailmineError(f"{top} is a data folder of failmine's. Name the files to import, or restore a backup.")
    return [file for file in listed if stores.isdisjoint(file.parents)] if stores else listed


def _is_hidden(path: PurePath) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in path.parts)


def open_sources(file: InputFile, progress: Progress | None) -> Iterator[Source]:
    """The file, or each file in it. Nothing is unpacked to disk under its own name."""
    written_at, size = datetime.now(UTC), 0
    try:
        if file.path.is_file():
            facts = file.path.stat()
            written_at, size = datetime.fromtimestamp(facts.st_mtime, UTC), facts.st_size
        with open_input(file.path) as stream:
            yield from _unpacked(
                file, written_at, FileContent(stream, progress, Allowance(size), "file" if size else "stream"), 0
            )
    except FailmineError as error:
        yield Source(file, written_at, str(error))
    except OSError as error:
        yield Source(file, written_at, str(error.strerror))


def _unpacked(file: InputFile, written_at: datetime, content: FileContent, depth: int) -> Iterator[Source]:
    is_zip = content.head.startswith((ZIP_MAGIC, _EMPTY_ZIP))
    if not is_zip and content.head[257:263] not in (b"ustar\0", b"ustar "):
        yield Source(file, written_at, content)
        return
    if depth == MAX_ARCHIVE_DEPTH:
        raise FailmineError(f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep: unpack them first")
    shown = 0
    try:
        for name, dated, member in _zip_members(content) if is_zip else _tar_members(content):
            content.allowance.files += 1
            if content.allowance.files > MAX_MEMBERS:
                raise FailmineError(f"the archive has more than {MAX_MEMBERS:,} files: unpack it first")
            if member is None or _is_hidden(PurePosixPath(name)):
                continue
            shown += 1
            inner = InputFile(file.path / name.lstrip("/"), named=False)
            dated = dated if dated and 2000 <= dated.year < 2200 else written_at
            if isinstance(member, str):
                yield Source(inner if name else file, dated, member)
            else:
                yield from _unpacked(inner, dated, member, depth + 1)
            if content.allowance.is_spent:  # the member has said so
                return
    except (*DAMAGE_ERRORS, ValueError, NotImplementedError) as error:
        yield Source(file, written_at, f"the {'zip' if is_zip else 'tar'} archive is cut short or damaged ({error})")
        return
    if content.damage or not shown:
        yield Source(file, written_at, content.damage or "the archive has no files")


_Member = tuple[str, datetime | None, FileContent | str | None]  # None for what is not a plain file


def _zip_members(content: FileContent) -> Iterator[_Member]:
    with content.seekable() as file, zipfile.ZipFile(file) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        if any(member.filename in _WORKBOOK_MEMBERS for member in members):
            yield "", None, f"the file {WORKBOOK}"
            return
        content.allowance.check(sum(member.file_size for member in members))
        for member in members:
            if member.filename.endswith("/"):  # `is_dir` fails on an empty name
                yield member.filename, None, None
            elif member.flag_bits & 1:
                yield member.filename, None, "the file is encrypted: unpack the archive first"
            elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # With the others, zipfile puts no bound on what one read unpacks.
                yield member.filename, None, "the file is packed by another method than deflate: unpack it first"
            else:
                with archive.open(member) as stream:
                    yield member.filename, _zip_time(member), FileContent(stream, None, content.allowance, "archive")


def _zip_time(member: zipfile.ZipInfo) -> datetime | None:
    try:
        return datetime(*member.date_time).astimezone(UTC)  # it is the writer's local time
    except ValueError:
        return None


def _tar_members(content: FileContent) -> Iterator[_Member]:
    with tarfile.open(fileobj=content.stream, mode="r|") as archive:
        for member in archive:
            stream = archive.extractfile(member) if member.isfile() else None
            dated = datetime.fromtimestamp(member.mtime, UTC) if 0 < member.mtime < 2**33 else None
            yield member.name, dated, FileContent(stream, None, content.allowance, "archive") if stream else None
