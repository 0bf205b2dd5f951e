"""The code of every notebook's first cell. It is copied there, so it uses only Python itself."""


def _set_up(needs: dict, whygrad_source: str | None) -> None:
    """`needs` gives each package's oldest usable release, and what to install in its place."""
    import importlib
    import importlib.metadata
    import importlib.util
    import json
    import re
    import subprocess
    import sys
    import tempfile
    from pathlib import Path

    def installed(package: str) -> str | None:
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return None

    def lacks(package: str) -> bool:
        have, want = installed(package), needs[package][0]
        if have is None:
            return True
        return [*map(int, re.findall(r"\d+", have))] < [*map(int, re.findall(r"\d+", want))]

    def has_whygrad() -> bool:
        spec = importlib.util.find_spec("whygrad")
        if not (spec and spec.origin and Path(spec.origin).with_name("exercises").is_dir()):
            return False  # absent, or another package of that name
        if not (whygrad_source and installed("whygrad")):
            return True
        # A copy from another commit is replaced. One from a folder is somebody's own checkout.
        origin = importlib.metadata.distribution("whygrad").read_text("direct_url.json") or "{}"
        commit = json.loads(origin).get("vcs_info", {}).get("commit_id")
        return not commit or "@" not in whygrad_source or whygrad_source.endswith(commit)

    def pip_install(what: list, *options: str) -> None:
        print("Installing", ", ".join(what))
        with tempfile.TemporaryDirectory() as folder:
            keep = Path(folder, "keep.txt")  # pip fails sooner than replace torch
            keep.write_text(f"torch=={installed('torch')}", encoding="utf-8")
            command = [sys.executable, "-m", "pip", "install", "-q", "-c", str(keep)]
            pip = subprocess.run([*command, *options, *what], capture_output=True)
        if pip.returncode:
            raise RuntimeError(f"pip failed:\n{pip.stderr.decode(errors='replace')[-2000:]}")
        importlib.invalidate_caches()

    if not installed("torch"):
        raise RuntimeError("Install torch first: https://pytorch.org/get-started/locally/")
    if lacks("torch"):
        print(
            f"This is torch {installed('torch')}, and the book needs {needs['torch'][0]} or newer."
            " It is left as it is, so some cells may fail."
        )
    needs_whygrad = not has_whygrad()
    if needs_whygrad and not whygrad_source:
        raise RuntimeError(
            "whygrad is not installed, and this notebook was built with no address to get it from."
            " Run `%pip install --no-deps PATH`, where PATH is your copy of the book's repository,"
            " then run this cell again. Do not install it by name: on PyPI, that is not ours."
        )
    missing = [package for package in needs if package != "torch" and lacks(package)]
    if missing:
        pip_install([needs[package][1] for package in missing])
    if needs_whygrad and whygrad_source:
        pip_install([whygrad_source], "--no-deps", "--force-reinstall")
        missing.append("whygrad")
    if stale := [package for package in missing if package in sys.modules]:
        raise RuntimeError(
            f"Python still holds the old {', '.join(stale)}. Restart the kernel"
            " (in Colab, Runtime > Restart session), then run the notebook again."
        )
