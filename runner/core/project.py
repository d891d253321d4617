"""The folders that a spec may read, and the files that its names and patterns stand for.

CI runs specs from strangers' pull requests, and a commit can hold links as well as specs. Every
path is therefore judged by where it really leads. Nothing numerical is imported here, because a
study that is answered from the cache is checked in the same way.
"""

import fnmatch
import glob
import ntpath
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from runner.core.errors import clip, refusal

type Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# The folders in which a shell names standard input, standard output and pipes.
_STREAM_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")


class OutsideProjectError(Exception):
    """A path leads somewhere that the project does not include."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.leads_to = path if _is_network_share(path) else real_path(path)


@dataclass(frozen=True)
class Project:
    """Where a spec's data files are found from, and the folders that they must lie in."""

    folder: Path
    # They are absolute, so a worker with another current folder applies the same rule.
    roots: tuple[Path, ...]

    @classmethod
    def around(cls, folder: Path, allow: Folders = ()) -> Project:
        """Take the git work tree that holds `folder`, or else that folder and the current one."""
        folder = folder.absolute()
        tree = tree_left_by_link(folder) or _work_tree(real_path(folder))
        return cls(folder, (tree,) if tree else (folder, Path.cwd())).allowing(allow)

    @classmethod
    def of_spec(cls, spec: Path, allow: Folders = ()) -> Project:
        """Find a spec's project, and refuse a spec that is itself a link out of it."""
        if is_stream(spec):
            return cls.around(Path.cwd(), allow)
        project = cls.around(spec.absolute().parent, allow)
        if not project.includes(spec):
            raise refusal(*project.explain(f"The spec {spec}", real_path(spec)))
        return project

    def allowing(self, allow: Folders) -> Project:
        """Add the folders that the person who runs the spec has allowed."""
        named = [allow] if isinstance(allow, str | os.PathLike) else list(allow)
        for each in named:
            # An unset shell variable gives empty text, which must not mean the current folder.
            if not os.path.isdir(each):
                cause = (
                    f"`{clip(os.fspath(each))}` is not a folder, so access to it can't be allowed."
                )
                raise refusal(cause, "Name the folder that holds the data files.")
        return replace(self, roots=(*self.roots, *(Path(each).absolute() for each in named)))

    def from_top(self, path: Path) -> str:
        """Write a path from the top of the git work tree, or else from the spec's folder."""
        return Path(os.path.relpath(real_path(path), real_path(self.roots[0]))).as_posix()

    def includes(self, path: Path) -> bool:
        """Say whether the spec may read a path, once its links are resolved."""
        if _is_network_share(path) and all(path.drive != root.drive for root in self.roots):
            return False
        return lies_within(path, self.roots)

    def paths(self, entry: str) -> list[Path]:
        """List the paths that a name or a pattern stands for, looking nowhere outside.

        Raises `OutsideProjectError` for a path that leads outside, whether or not it exists.
        """
        return matching_paths(self.folder, entry, self)

    def explain(self, subject: str, real: Path) -> tuple[str, str]:
        """Give the cause and the mend for something that leads outside, to the path `real`."""
        if _is_under_git(real):
            return (
                f"{subject} lies under `.git`, which a spec never reads.",
                "Keep the file itself in the work tree. With git-annex, run `git annex unlock`.",
            )
        folder = real if not _is_network_share(real) and os.path.isdir(real) else real.parent
        return (
            f"{subject} leads outside the project, which is {self.roots[0]}.",
            "Copy it into the project. Or, if you trust this spec, run it with "
            f'`--allow "{folder}"` (in Python, `allow={str(folder)!r}`).',
        )


def matching_paths(folder: Path, entry: str, project: Project | None = None) -> list[Path]:
    """List what a name or a pattern stands for, from `folder`, in a fixed order.

    `*` matches within a name, and `**` any depth of folders. As in a shell, neither matches a
    leading dot. With a `project`, each folder is checked before it is listed.
    """

    def checked(path: Path) -> Path:
        if project and not project.includes(path):
            raise OutsideProjectError(path)
        return path

    def listed(parent: Path, pattern: str) -> Iterator[Path]:
        with suppress(OSError):
            names = fnmatch.filter(sorted(os.listdir(checked(parent))), pattern)
            yield from (parent / name for name in names if name[0] != "." or pattern[0] == ".")

    def folders_below(top: Path) -> list[Path]:
        # A folder is entered once, however many links lead to it, so that a loop of links ends.
        found, seen = [top], {real_path(top)}
        for parent in found:
            for path in filter(os.path.isdir, listed(parent, "*")):
                if (real := real_path(path)) not in seen:
                    seen.add(real)
                    found.append(path)
        return found

    if "\0" in entry:
        return []
    if "*" not in entry:
        return [checked(folder / entry)]
    parts = Path(entry).parts
    paths = [folder]
    for part in (*parts, "*") if parts[-1] == "**" else parts:
        if part == "**":
            paths = [each for path in paths for each in folders_below(checked(path))]
        elif "*" in part:
            pattern = "*".join(map(glob.escape, part.split("*")))
            paths = [each for path in paths for each in listed(path, pattern)]
        else:
            paths = [path / part for path in paths]
    return [path for path in map(checked, paths) if os.path.lexists(path)]


def name_from(folder: Path, path: Path) -> str:
    """Give the name by which the results know a file: its path from `folder`, written with `/`."""
    real = real_path(path)
    # Tidying `link/..` away can change which file is meant, and then the real paths are used.
    for target, start in ((path, folder), (real, real_path(folder))):
        # On Windows, no relative path leads to another drive.
        with suppress(ValueError):
            name = Path(os.path.relpath(target, start))
            if folder / name == path or real_path(folder / name) == real:
                return name.as_posix()
    return path.as_posix()


def real_path(path: Path) -> Path:
    """Resolve every link in a path, which need not exist."""
    return Path(os.path.realpath(path))


def lies_within(path: Path, folders: Iterable[Path]) -> bool:
    """Say whether a path really leads into one of the folders, and not under `.git`."""
    real = real_path(path)
    # At a loop of links, `realpath` gives up and may leave later links unresolved.
    if real_path(real) != real or _is_under_git(real):
        return False
    return any(real.is_relative_to(real_path(folder)) for folder in folders)


def tree_left_by_link(path: Path) -> Path | None:
    """Find the git work tree, if any, that `path` leaves through one of that tree's own links."""
    path = path.absolute()
    for link in filter(os.path.islink, (*reversed(path.parents), path)):
        if (tree := _work_tree(real_path(link.parent))) and not lies_within(link, [tree]):
            return tree
    return None


def is_stream(path: Path) -> bool:
    """Say whether a path is a name such as `/dev/stdin`, and so belongs to no folder of files."""
    return path.parent.as_posix() in _STREAM_FOLDERS


def folded_name(name: str) -> str:
    """Give the form in which two names are one on a disk that ignores letter case."""
    return unicodedata.normalize("NFC", name).casefold()


def is_reserved_name(name: str) -> bool:
    """Say whether Windows refuses a name, as a device's (`con`) or for a final dot or space."""
    return ntpath.isreserved(re.sub(r"[^\w .$]", "_", name))


def _work_tree(folder: Path) -> Path | None:
    # In a submodule or a linked work tree, `.git` is a file.
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def _is_network_share(path: Path) -> bool:
    """On Windows, merely resolving a path such as `//host/share` reaches the network."""
    return path.drive.startswith("\\\\")


def _is_under_git(real: Path) -> bool:
    return any(part.casefold() == ".git" for part in real.parts)
