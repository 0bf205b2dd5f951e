"""Score whygrad on the bug cases in tests/cases, beside what torch alone tells you.

    python benchmarks/cases.py [--only TEXT ...] [--no-peers] [--cold] [--show]

whygrad is right when its first finding has both the labelled cause and a labelled line. The two
peers name no cause, so they get an easier test: a labelled line anywhere in any traceback that
they print. A working program is left alone when it exits with 0 and there is no finding.
"""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "cases"))
import runner

TITLES = {"whygrad": "whygrad run", "anomaly": "detect_anomaly", "python": "plain traceback"}


def is_right(tool, name, result):
    case = runner.label(name)
    if tool == "whygrad":
        return runner.mistake(name, result) is None
    lines = re.findall(r'File "[^"]*\btrain\.py", line (\d+)', result["output"])
    return any(int(line) in case["lines"] for line in lines)


def kind(name):
    case = runner.label(name)
    return case["symptom"] if case else "working"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="part of a path")
    parser.add_argument("--no-peers", action="store_true", help="run whygrad alone")
    parser.add_argument("--cold", action="store_true", help="a new interpreter per program (slow)")
    parser.add_argument("--show", action="store_true", help="print each program's output")
    options = parser.parse_args()
    names = [name for name in runner.programs() if any(text in name for text in options.only)]
    if not names:
        parser.error(f"no program's path contains {' or '.join(options.only)}")

    tools = ["whygrad"] if options.no_peers else list(TITLES)
    bugs = list(filter(runner.label, names))  # a peer makes no findings, so no false ones
    results = {t: runner.run_all(names if t == "whygrad" else bugs, t, options.cold) for t in tools}
    for name, result in results["whygrad"].items():
        if options.show:
            print(f"=== {name}\n{result['output']}")
        if problem := runner.mistake(name, result):
            print(f"{name}: {problem}")

    print("\n| Set | Tool | Bugs that raise | Silent bugs | Working programs left alone |")
    print("|---|---|---|---|---|")
    for group in sorted({name.split("/")[0] for name in names}):
        for tool in tools:
            cells = []
            for wanted in ("error", "silent", "working"):
                chosen = [
                    n for n in results[tool] if n.startswith(f"{group}/") and kind(n) == wanted
                ]
                right = sum(is_right(tool, name, results[tool][name]) for name in chosen)
                cells.append(f"{right}/{len(chosen)}" if chosen else "")
            print(f"| {group} | {TITLES[tool]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
