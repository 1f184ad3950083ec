"""Writes this checkout's folder under releases/. Run it through `record`."""

import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from product import CHECKOUT, Product

from .case import Case
from .command import storebench
from .command_surface import command_shapes
from .figures import figures_of
from .keys import documents_in, keys_of
from .pytest_discovery import discover
from .python_surface import promised, python_shapes
from .release import ARCHIVE, HERE, USER, Release, todays_cases


def main():
    release = Release(storebench("--version").stdout.split()[-1])
    root = release.recorded_in
    _require_unmodified()
    for folder in (release.folder, root):
        if folder.exists():
            sys.exit(f"{folder} exists. A release is recorded once; remove it to start again.")
    shutil.copytree(HERE / USER, root / USER)
    documents = _run_cases(root)
    members = promised()
    with tempfile.TemporaryDirectory() as scratch:
        documents["pytest"] = discover(Product(scratch), root)
    documents["python"] = {"promised": members, "shapes": python_shapes(members)}
    documents["commands"] = {"shapes": command_shapes()}
    files = [p for p in sorted(root.rglob("*")) if p.is_file() and "__pycache__" not in p.parts]
    _require_neutral(files)
    release.folder.mkdir(parents=True)
    _archive(files, root, release.folder / ARCHIVE)
    for name, document in documents.items():
        (release.folder / f"{name}.json").write_text(_laid_out(document) + "\n")
    shutil.rmtree(root)
    print(f"Recorded {release.folder.relative_to(CHECKOUT)}")


def _require_unmodified():
    status = ["git", "status", "--porcelain", "--", ".", ":!tests"]
    if changed := subprocess.check_output(status, cwd=CHECKOUT, text=True):
        sys.exit(f"Only committed code is recorded. Commit these first:\n{changed}")


def _run_cases(root):
    cases, figures, keys = todays_cases(), {}, {}
    for name, entry in cases.items():
        print(f"Running {name}", flush=True)
        case = Case(root / name, **entry)
        case.run_steps()
        figures[name], keys[name] = figures_of(case, root), keys_of(case)
    return {"cases": cases, "figures": figures, "keys": keys}


def _require_neutral(files):
    """The files are published, so they may not tell where the checkout or Python is."""
    private = [f"{folder}/" for folder in (CHECKOUT, Path.home(), sys.prefix, sys.base_prefix)]
    for path in files:
        content = path.read_bytes().decode("latin-1") + json.dumps(documents_in(path))
        if named := [folder for folder in private if folder in content]:
            sys.exit(f"{path} names {named[0]}. Change the case that wrote it.")


def _archive(files, root, target):
    """Names and contents only: no owner and no time."""
    with gzip.GzipFile(target, "wb", mtime=0) as packed, tarfile.open(None, "w", packed) as archive:
        for path in files:
            member = tarfile.TarInfo(str(path.relative_to(root)))
            member.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(member, content)


def _laid_out(value, depth=0):
    """JSON with one line for each entry of the first two levels, which keeps the files short."""
    if depth == 2 or not value or not isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    else:
        lines = [_laid_out(item, depth + 1) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    body = ",\n".join(" " * (depth + 1) + line for line in lines)
    return f"{opening}\n{body}\n{' ' * depth}{closing}"


if __name__ == "__main__":
    main()
