"""Checks every #include of the product against the table of folders in docs/architecture.md.

Usage: layers.py [REPOSITORY]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DOCUMENT = "docs/architecture.md"
HEADING = "| Folder | Its job | May use | Used only by |"
SOURCE_SUFFIXES = {".c", ".cc", ".h", ".hpp", ".inc"}
# The folders that some target's compiler searches.
SEARCH_PATH = ("src", "dsp", "include", "include/staffa", "cli", "emulator")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass
class Row:
    may_use: tuple[str, ...]
    used_only_by: tuple[str, ...]


Table = dict[str, Row]


def paths_in(cell: str, root: Path) -> tuple[str, ...]:
    """A cell holds paths in backticks and no prose, since a rule in prose would go unchecked."""
    paths = tuple(re.findall(r"`([^`]+)`", cell))
    if cell.strip() != ", ".join(f"`{path}`" for path in paths):
        sys.exit(f"{DOCUMENT}: '{cell.strip()}' is not a list of paths in backticks")
    for path in paths:
        if not ((root / path).is_dir() if path.endswith("/") else (root / path).is_file()):
            sys.exit(f"{DOCUMENT}: {path} is neither a file nor a folder written with a final slash")
    return paths


def read_table(root: Path) -> Table:
    _, found, rest = (root / DOCUMENT).read_text(encoding="utf-8").partition(f"{HEADING}\n")
    if not found:
        sys.exit(f"{DOCUMENT} has no table headed {HEADING}")
    table: Table = {}
    for line in rest.partition("\n\n")[0].splitlines()[1:]:
        _, folders, _, may_use, used_only_by, _ = line.split("|")
        for folder in paths_in(folders, root):
            table[folder] = Row(paths_in(may_use, root), paths_in(used_only_by, root))
    return table


def folder_of(file: str, table: Table) -> str | None:
    """The innermost of the table's folders that holds the file."""
    return max(filter(file.startswith, table), key=len, default=None)


def usable_from(folder: str, table: Table) -> set[str]:
    """The folder, what it may use, what those may use, and so on."""
    found, waiting = set(), [folder]
    while waiting:
        path = waiting.pop()
        if path not in found and path in table:
            waiting += table[path].may_use
        found.add(path)
    return found


def objection(source: str, header: str, table: Table) -> str | None:
    """Why the source may not include the header, if it may not."""
    user, owner = folder_of(source, table), folder_of(header, table)
    if user is None or user == owner:
        return None
    if owner and (only := table[owner].used_only_by) and not source.startswith(only):
        return f"{owner} is used only by {' and '.join(only)}"
    usable = usable_from(user, table)
    # The table may also allow a part of a folder, such as one header.
    if owner in usable or header.startswith(tuple(usable - table.keys())):
        return None
    return f"{user} may not use {owner or 'it'}"


def included_by(source: Path, root: Path) -> Iterator[tuple[int, str]]:
    """Each line that includes a file of the repository, and that file."""
    top_folder = root / source.relative_to(root).parts[0]
    folders = [source.parent, top_folder, *(root / folder for folder in SEARCH_PATH)]
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            candidates = ((folder / match[1]).resolve() for folder in folders)
            if header := next((path for path in candidates if path.is_file() and root in path.parents), None):
                yield number, header.relative_to(root).as_posix()


def breaches(root: Path) -> Iterator[str]:
    table = read_table(root)
    top_folders = {folder.partition("/")[0] for folder in table}
    for path in sorted(path for folder in top_folders for path in (root / folder).rglob("*")):
        if path.suffix not in SOURCE_SUFFIXES:
            continue
        source = path.relative_to(root).as_posix()
        if folder_of(source, table) is None:
            yield f"{source}: its folder has no row"
        for number, header in included_by(path, root):
            if reason := objection(source, header, table):
                yield f"{source}:{number}: includes {header}, but {reason}"


def main(root: Path) -> int:
    found = list(breaches(root.resolve()))
    if found:
        print(*found, f"The table of folders in {DOCUMENT} has the rules.", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
