"""The forms that a submission may take, and how each is sent."""

import io
import os
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._errors import InputError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Executable:
    """A ready program. It is neither built nor searched for the original, so the result is not official."""

    path: StrPath


Submission = StrPath | bytes | Mapping[str, str | bytes] | Executable
"""The path of a folder, archive or patch; the bytes of an archive or patch; or each file's content by its name."""


def encode(submission: Submission, takes_patches: bool) -> tuple[Any, bytes]:
    """Gives what names the submission in a request, and the bytes that follow that request."""
    if isinstance(submission, Executable):
        return {"executable": absolute(submission.path)}, b""
    if isinstance(submission, bytes):
        return "payload", submission
    if not isinstance(submission, Mapping):
        return {"path": absolute(submission)}, b""
    if takes_patches:
        raise InputError("this task takes a patch, and not files")
    return "payload", _archive_of(submission)


def absolute(path: StrPath) -> str:
    """The process keeps the folder that it started in, so it is sent no relative path."""
    text = os.fspath(path)
    if not text or "\n" in text:
        raise InputError(
            "a string is taken for a path, and this one is empty or has several lines",
            remedy="to judge a patch's text, give `text.encode()`",
        )
    return text if os.path.isabs(text) else os.path.join(os.getcwd(), text)


def as_bytes(content: str | bytes) -> bytes:
    # A model may write half of a surrogate pair, and that must not cost it its verdict.
    return (
        content.encode(errors="surrogatepass") if isinstance(content, str) else content
    )


def _archive_of(files: Mapping[str, str | bytes]) -> bytes:
    """Packs the files under whatever names they have. The judge gives an unsafe name the verdict `corrupt`."""
    packed = io.BytesIO()
    with tarfile.open(
        fileobj=packed,
        mode="w",
        format=tarfile.GNU_FORMAT,
        encoding="utf-8",
        errors="surrogatepass",
    ) as archive:
        for name, content in files.items():
            data = as_bytes(content)
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            entry.mode = 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()
