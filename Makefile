# docs/building.md describes the targets and the variables.
PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
TORCH_INDEX ?=

BIN := $(VENV)/bin
# A copy of what was installed from. It is written last, so an interrupted install is run again.
STAMP := $(VENV)/installed-from.txt
SOURCES := cat requirements.txt pyproject.toml

.PHONY: book test serve lint lab course collect grade drift setup

book: setup
	"$(BIN)/jupyter-book" build .

test: setup
	"$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --maxschedchunk 2

serve: book
	"$(BIN)/python" -m http.server $(PORT) --bind 127.0.0.1 --directory _build/html

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

lab: setup
	"$(BIN)/python" -m bookkit.notebooks.lab

# The shell expands these variables, not Make, so a name may hold spaces and quotes.
course: setup
	"$(BIN)/python" -m bookkit course "$${COURSE:?name a folder, as in: make course COURSE=my-course}"

collect: setup
	"$(BIN)/python" -m bookkit collect "$${COURSE:?name the course, as in COURSE=my-course}" \
	  "$${ZIP:?name the download, as in ZIP=submissions.zip}" $${ASSIGNMENT:+--assignment "$$ASSIGNMENT"}

grade: setup
	"$(BIN)/python" -m bookkit grade "$${COURSE:?name the course, as in: make grade COURSE=my-course}"

# It makes an environment of its own, so it needs no set-up.
drift:
	@test -n "$(TORCH)" || { echo "Name a release, as in: make drift TORCH=2.9.1" >&2; exit 2; }
	PYTHONPATH=src TORCH_INDEX="$(TORCH_INDEX)" "$(PYTHON)" -m bookkit.drift "$(TORCH)"

# Only a virtual environment whose pip does not start, because it is half made, is made anew.
setup:
	@set -e; \
	if [ -x "$(BIN)/python" ] && $(SOURCES) | cmp -s - "$(STAMP)"; then exit 0; fi; \
	rm -f "$(STAMP)"; \
	if ! "$(BIN)/python" -m pip --version >/dev/null 2>&1; then \
	  if ! "$(PYTHON)" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
	    echo "The book needs Python 3.11 or newer, and $(PYTHON) is older or missing." >&2; \
	    echo "Name another, as in: make book PYTHON=python3.12" >&2; \
	    exit 1; \
	  fi; \
	  echo "Creating $(VENV)"; \
	  "$(PYTHON)" -m venv $$([ -f "$(VENV)/pyvenv.cfg" ] && echo --clear) "$(VENV)"; \
	fi; \
	echo "Installing requirements.txt into $(VENV). The first time takes a few minutes."; \
	if [ -n "$(TORCH_INDEX)" ]; then \
	  "$(BIN)/python" -m pip install --no-deps --index-url "$(TORCH_INDEX)" \
	    "$$(grep '^torch==' requirements.txt)"; \
	fi; \
	"$(BIN)/python" -m pip install --disable-pip-version-check -r requirements.txt; \
	$(SOURCES) > "$(STAMP)"
