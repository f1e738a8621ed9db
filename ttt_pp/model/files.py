"""Writing a file whole or not at all. Every output of the package goes through here."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL = ".partial"
"""The suffix of a draft, which only a killed process leaves behind."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a draft beside ``path``, which takes that name once it is whole and on the disk.

    Until then, and after any failure, an earlier file is untouched. A link is followed, and the
    earlier file's permissions are kept. A device or a pipe is written directly.

    Raises
    ------
    OSError
        With ``path`` as its file name.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():
            with open(path, "wb") as stream:
                yield stream
        else:
            with _draft_of(Path(path).resolve()) as draft:
                yield draft
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex}{PARTIAL}")
    try:
        with draft.open("xb") as file:
            yield file
        # Opened again, since a library that was handed the file may have closed it.
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def write_whole(path: str | os.PathLike[str], content: str | bytes | memoryview) -> None:
    """Replace a file with bytes, or with text in UTF-8, as `replacing` does."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
