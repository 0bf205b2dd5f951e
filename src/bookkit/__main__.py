"""`python -m bookkit`: run a page and print its outputs, or set up and grade a course."""

import argparse
import sys
from pathlib import Path

from bookkit.course.commands import add_commands, run_command
from bookkit.execute import execute_all, short_path
from bookkit.pages import Page, read_page


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bookkit")
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("run", help="execute pages afresh and print their outputs")
    command.add_argument("pages", nargs="+", type=Path, metavar="PAGE")
    add_commands(commands)
    arguments = parser.parse_args()
    if arguments.command != "run":
        return run_command(arguments)
    paths = arguments.pages
    for path in paths:
        if not path.is_file():
            parser.error(f"no such page: {path}")
    pages = [read_page(path) for path in paths]
    for page in pages:
        if not page.code_cells:
            parser.error(f"{page.path} has no code cell, or lacks a notebook's header")
    return run(pages)


def run(pages: list[Page]) -> int:
    status = 0
    for outcome in execute_all(pages):
        print_outputs(outcome.page)
        if outcome.error:
            print(f"\n{outcome.error}\n", file=sys.stderr)
            status = 1
        else:
            print(f"{short_path(outcome.page.path)}: passed in {outcome.seconds:.1f} s")
    return status


def print_outputs(page: Page) -> None:
    for number, cell in enumerate(page.code_cells, 1):
        outputs = [output for output in cell.outputs if output.output_type != "error"]
        if outputs:
            print(f"--- cell {number}, line {page.line_of(cell)}")
        for output in outputs:
            text = output.get("text") or output.get("data", {}).get("text/plain", "[no text]")
            encoding = sys.stdout.encoding
            print(text.rstrip("\n").encode(encoding, "replace").decode(encoding), flush=True)


if __name__ == "__main__":
    sys.exit(main())
