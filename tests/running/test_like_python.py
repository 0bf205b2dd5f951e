"""`whygrad run` starts and ends a program as `python` does. None of these needs torch."""

import os
import py_compile
import zipapp

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or fork")

WHO_AM_I = """
import sys, __main__
print(__name__, __file__, __package__, __spec__ and __spec__.name, type(__loader__).__name__)
print(sys.argv, sys.path, sorted(globals()), vars(__main__) is globals(), type(__builtins__))
"""

ENDINGS = {
    "clean": ("print('done')", 0),
    "exit": ("import sys; sys.exit()", 0),
    "exit with a number": ("import sys; sys.exit(3)", 3),
    "exit with text": ("import sys; sys.exit('no data')", 1),
    "exit with False": ("raise SystemExit(False)", 0),
    "os._exit": ("import os; print('x', flush=True); os._exit(4)", 4),
    "error": ("def f():\n    return 1 / 0\nf()", 1),
    "chained error": (
        "try:\n    {}['k']\nexcept KeyError as e:\n    raise OSError('no') from e",
        1,
    ),
    "error group": ("raise ExceptionGroup('two', [ValueError(1), TypeError(2)])", 1),
    "syntax error": ("print('never')\nx = (1,\n", 1),
    "indentation error": ("if True:\nprint(1)\n", 1),
    "missing import": ("import no_such_module", 1),
    "own excepthook": ("import sys; sys.excepthook = lambda *a: print(a[1]); 1 / 0", 1),
    "excepthook that exits": ("import sys; sys.excepthook = lambda *a: sys.exit(7); 1 / 0", 7),
    "stderr redirected": ("import sys; sys.stderr = sys.stdout; sys.exit('to stdout')", 1),
    "streams closed": ("import sys; print(1); sys.stdout.close(); sys.stderr.close()", 0),
    "empty": ("", 0),
    "atexit": (
        "import atexit\nname = 'still here'\n"
        "atexit.register(lambda: print(name, __import__('__main__').name))",
        0,
    ),
    "thread that outlives main": (
        "import threading\nthreading.Timer(0.05, print, ['late']).start()",
        0,
    ),
    "pickled class": (
        "import pickle\nclass Config: pass\nprint(type(pickle.loads(pickle.dumps(Config()))))",
        0,
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_endings(folder, ending):
    source, status = ENDINGS[ending]
    folder.write("train.py", source)
    folder.same_as_python("train.py")
    assert folder.plain.returncode == folder.report()["exit_status"] == status
    assert folder.found() == []


@pytest.mark.parametrize("script", ["train.py", "./train.py", "sub földer/é train.py"])
def test_a_script_sees_itself_and_its_siblings(folder, script):
    folder.write(script, WHO_AM_I + "import sibling")
    folder.write(os.path.join(os.path.dirname(script), "sibling.py"), "print('sibling')")
    folder.same_as_python(script, "--json", "its own", "-m", "--strict", "-h", "--", "")
    assert b"sibling" in folder.plain.stdout
    assert not (folder.path / "its own").exists()


@posix_only
def test_siblings_are_those_of_a_links_target(folder):
    folder.write("real/train.py", WHO_AM_I)
    (folder.path / "link.py").symlink_to("real/train.py")
    folder.same_as_python("link.py")


@pytest.mark.parametrize("module", ["package.train", "package", "package.absent", "package.fails"])
def test_modules(folder, module):
    folder.write("package/__init__.py", "")
    folder.write("package/fails.py", "1 / 0")
    for name in ("train", "__main__"):
        folder.write(f"package/{name}.py", WHO_AM_I)
    folder.same_as_python("-m", module, "--lr", "3", "--", "x")


@pytest.mark.parametrize("target", ["app", "app.pyz", "app.pyc"])
def test_folders_archives_and_bytecode(folder, target):
    folder.write("app/__main__.py", WHO_AM_I)
    zipapp.create_archive(folder.path / "app")
    py_compile.compile(folder.path / "app/__main__.py", folder.path / "app.pyc")
    folder.same_as_python(target, "x")
    assert folder.plain.returncode == 0


def test_safe_path_is_honoured(folder):
    folder.env["PYTHONSAFEPATH"] = "1"
    folder.write("train.py", WHO_AM_I)
    folder.same_as_python("train.py")


def test_stdin_is_the_programs(folder):
    folder.write("train.py", "print(input().upper())")
    folder.same_as_python("train.py", stdin=b"hello\n")
    assert folder.plain.stdout.strip() == b"HELLO"


def test_a_missing_script(folder):
    plain, watched = (
        folder.python("absent.py"),
        folder.whygrad("--json", "report.json", "absent.py"),
    )
    assert watched.returncode == plain.returncode == 2
    assert watched.stderr.partition(b": ")[2] == plain.stderr.partition(b": ")[2]
    assert folder.found() == []


@pytest.mark.parametrize("content", [b"x = '\xe9'\n", b"x = 1\0\n", b"# coding: nonesuch\n"])
def test_a_file_that_is_not_python_text(folder, content):
    folder.write("train.py", content)
    plain, watched = folder.python("train.py"), folder.whygrad("train.py")
    assert watched.returncode == plain.returncode == 1
    assert watched.stderr.splitlines()[-1].startswith((b"SyntaxError", b"ValueError"))
    assert b"whygrad" not in watched.stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_signals(folder, name):
    folder.write(
        "train.py",
        "import atexit, signal\natexit.register(print, 'cleaned up')\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"signal.raise_signal(signal.{name})",
    )
    folder.same_as_python("train.py")
    assert folder.plain.returncode < 0
    assert folder.found() == []
    assert folder.report()["exit_status"] == (130 if name == "SIGINT" else None)


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=posix_only)])
def test_multiprocessing(folder, method):
    folder.write(
        "train.py",
        "import multiprocessing\nclass Job:\n    size = 3\ndef work(job):\n    return job.size\n"
        "if __name__ == '__main__':\n"
        f"    with multiprocessing.get_context({method!r}).Pool(1) as pool:\n"
        "        print(pool.map(work, [Job()]))\n",
    )
    assert folder.same_as_python("train.py").count("whygrad: ") == 1
    assert folder.plain.stdout.strip() == b"[3]"


@posix_only
def test_a_forked_child_that_ends_last_leaves_the_report_alone(folder):
    folder.write(
        "train.py",
        "import os, sys\nread, write = os.pipe()\n"
        "if os.fork() == 0:\n    os.close(write)\n    os.read(read, 1)\n    sys.exit(5)\n",
    )
    assert folder.same_as_python("train.py").count("whygrad: ") == 1
    assert folder.report()["exit_status"] == 0


def test_torch_is_left_for_the_program_to_import(folder):
    folder.write(
        "train.py",
        "import importlib.util, sys\n"
        "print(importlib.util.find_spec('torch').origin, 'torch' in sys.modules)",
    )
    assert "did not import torch" in folder.same_as_python("train.py")
