"""`python -m bookkit.drift VERSION` tries the book and the helper on another torch release."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NEWEST = "newest"
# On the newest torch, the libraries that the book explains are the newest too.
FOLLOWERS = ("transformers", "peft", "accelerate", "lightning")
# These test the book's own tools, which don't depend on torch's behaviour.
NOT_THE_HELPER = ("book", "course", "finder", "notebooks")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bookkit.drift", description=__doc__)
    parser.add_argument("version", help=f"a release of torch, such as 2.9.1, or '{NEWEST}'")
    version = parser.parse_args().version
    if version != NEWEST and not re.fullmatch(r"\d+\.\d+\.\d+", version):
        parser.error(f"name a release in full, such as 2.9.1, or '{NEWEST}'; got {version!r}")
    python = environment(version)
    claims = subprocess.call([python, "-m", "bookkit.differences"], cwd=ROOT)
    skipped = [f"--ignore=tests/{folder}" for folder in NOT_THE_HELPER]
    tests = subprocess.call([python, "-m", "pytest", "-q", "-n", "auto", *skipped], cwd=ROOT)
    print(f"\nOn torch {version}, the pages {verdict(claims)} and the tests {verdict(tests)}.")
    return 1 if claims or tests else 0


def verdict(status: int) -> str:
    return "FAILED (see above)" if status else "passed"


def requirements(text: str, version: str) -> list[str]:
    """The lines of requirements.txt, with torch changed for the release that is on trial."""
    pins = {"torch": f"torch=={version}"}
    if version == NEWEST:
        pins = {name: name for name in ("torch", *FOLLOWERS)}
    return [pins.get(line.partition("==")[0], line) for line in text.splitlines()]


def environment(version: str) -> Path:
    """Make the environment, unless a finished one is there, and return its Python."""
    folder = ROOT / f".venv-torch-{version}"
    wanted = "\n".join(requirements((ROOT / "requirements.txt").read_text("utf-8"), version))
    stamp = folder / "installed-from.txt"  # written last, so an interrupted install is run again
    if version == NEWEST or not stamp.is_file() or stamp.read_text("utf-8") != wanted:
        print(f"Creating {folder.name}. This takes a few minutes.", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        create(folder, version)
        listing = folder / "requirements.txt"
        listing.write_text(wanted, encoding="utf-8")
        run(python_in(folder), "-m", "pip", "install", "--quiet", "-r", listing)
        listing.replace(stamp)
    return python_in(folder)


def create(folder: Path, version: str) -> None:
    """Start with a CPU build of torch where one is on offer: PyPI's brings gigabytes of CUDA."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    index = os.environ.get("TORCH_INDEX")
    if conda and not index and version != NEWEST:
        packages = ["python>=3.11,<3.14", "pip", f"pytorch-cpu={version}"]
        channel = ["--override-channels", "-c", "conda-forge"]
        run(conda, "create", "--yes", "--quiet", "--prefix", folder, *channel, *packages)
        return
    run(sys.executable, "-m", "venv", folder)
    if index:
        torch = "torch" if version == NEWEST else f"torch=={version}"
        run(python_in(folder), "-m", "pip", "install", "--no-deps", "--index-url", index, torch)


def python_in(folder: Path) -> Path:
    places = [folder / "bin/python", folder / "Scripts/python.exe", folder / "python.exe"]
    return next(place for place in places if place.exists())


def run(*command: str | Path) -> None:
    if subprocess.call(command, cwd=ROOT):
        raise SystemExit(f"The environment could not be made: {' '.join(map(str, command))}")


if __name__ == "__main__":
    sys.exit(main())
