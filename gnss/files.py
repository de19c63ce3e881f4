"""Write files so that nothing is lost."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_NAME_KEPT = 55  # Characters. Even at four bytes each, a temporary name stays within the usual 255.


def check_output(path: Path, *, inputs: Iterable[Path], force: bool, ours: Callable[[Path], bool]) -> None:
    """Raise FileExistsError unless `path` is free, or holds an earlier output as judged by `ours`.

    `force` lets any other regular file be replaced, but never one of the inputs.
    """
    if not path.exists():
        return
    if not path.is_file():
        raise FileExistsError(errno.EEXIST, "is not a regular file, so it cannot be replaced", str(path))
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise FileExistsError(errno.EEXIST, "is an input, and an input is never written over", str(path))
    if not force and not ours(path):
        raise FileExistsError(errno.EEXIST, "exists, and is no earlier output of ours; --force replaces it", str(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path, with the same suffix, that takes the name `path` if the block succeeds."""
    target = path.resolve()  # A link keeps pointing to the file.
    temporary = target.with_name(f".partial-{os.urandom(6).hex()}-{target.name[-_NAME_KEPT:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:  # A full disk names no file, and the temporary name would mean nothing to the user.
        raise OSError(error.errno, f"cannot be written: {error.strerror or error}", str(path)) from error


def remove_partials(paths: Iterable[Path]) -> None:
    """Remove what killed processes left half written of these files."""
    targets = [path.resolve() for path in paths]
    wanted = {(target.parent, target.name[-_NAME_KEPT:]) for target in targets}
    for folder in {target.parent for target in targets}:
        for partial in folder.glob(".partial-*-*"):
            if (folder, partial.name.split("-", 2)[2]) in wanted:
                partial.unlink(missing_ok=True)
