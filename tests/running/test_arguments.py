"""What `whygrad run` refuses, and where it writes."""

import json
import os

import pytest

PROGRAM = "print('started')"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name the program"),
        (["-m"], "name the program"),
        (["--json", "train.py"], "name the program"),
        (["--ignore", "detatched", "train.py"], "Did you mean detached?"),
        (["--ignore", "zzz", "train.py"], "The causes: nothing-trainable"),
        (["--jsn", "train.py"], "unrecognized arguments: --jsn"),
        (["--json", "absent/report.json", "train.py"], "its folder does not exist"),
        (["--markdown", "train.py/report.md", "train.py"], "cannot write"),
        (["--json", ".", "train.py"], "is a folder"),
        (["--json", "", "train.py"], "is a folder"),
        (["--json", "new/", "train.py"], "is a folder"),
        (["--json", "train.py", "train.py"], "would write over the program"),
        (["--json", "train.py", "data.csv"], "would write over the program"),
        (["--markdown", "./train", "train"], "would write over the program"),
        (["--json", "old.json", "--markdown", "./old.json", "train.py"], "its own file"),
        (["--json", "old.json", "--markdown", "absent/x.md", "train.py"], "cannot write"),
        (["--json", "new.json", "--markdown", "absent/x.md", "train.py"], "cannot write"),
    ],
)
def test_refusals_come_first_and_change_nothing(folder, arguments, complaint):
    files = {"train.py": PROGRAM, "train": PROGRAM, "old.json": "{}"}
    for name, content in files.items():
        folder.write(name, content)
    done = folder.whygrad(*arguments)
    assert (done.returncode, done.stdout) == (2, b"")
    assert complaint in done.stderr.decode()
    assert {p.name: p.read_text(encoding="utf-8") for p in folder.path.iterdir()} == files


def test_report_paths_hold_through_chdir(folder):
    folder.write("train.py", "import os; os.mkdir('elsewhere'); os.chdir('elsewhere')")
    folder.whygrad("--json", "report.json", "--markdown=report.md", "--", "train.py")
    assert folder.report()["exit_status"] == 0
    assert "did not import torch" in (folder.path / "report.md").read_text(encoding="utf-8")
    assert not list((folder.path / "elsewhere").iterdir())


def test_a_program_may_clear_the_reports_folder(folder):
    folder.write("out/old.txt", "")
    folder.write("train.py", "import shutil; shutil.rmtree('out')")
    folder.whygrad("--json", "out/report.json", "train.py")
    assert folder.report("out/report.json")["exit_status"] == 0


def test_a_report_that_can_no_longer_be_written_does_not_fail_the_run(folder):
    folder.write("train.py", "import os; os.remove('report.json'); os.mkdir('report.json')")
    done = folder.whygrad("--json", "report.json", "train.py")
    assert done.returncode == 0
    assert b"Could not write" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_a_pipe_gets_one_report(folder):
    folder.write("train.py", "")
    assert json.loads(folder.whygrad("--json", "/dev/stdout", "train.py").stdout)["findings"] == []


def test_strict_keeps_a_clean_status_and_a_failing_one(folder):
    folder.write("train.py", "import sys; sys.exit(int(sys.argv[1]))")
    assert folder.whygrad("--strict", "train.py", "0").returncode == 0
    assert folder.whygrad("--strict", "train.py", "3").returncode == 3
