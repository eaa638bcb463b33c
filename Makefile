PYTHON ?= python3
CORES ?= all
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
PIP_INSTALL := $(VENV)/bin/pip install --quiet --constraint envs/constraints.txt
RULES := Snakefile workflow/Snakefile rules examples/*/Snakefile

.PHONY: run test test-slow extras lint reference rule-graph pins

run: $(VENV)/.run
	$(VENV)/bin/snakemake --cores $(CORES)

test: $(VENV)/.test
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 8 --dist worksteal -m "not slow" $(ARGS)

# What `make test` leaves out. Tests skip, and say so, where they lack SLURM, conda or LaTeX.
# Many of them spend their time waiting, so four at once suit even two cores.
test-slow: $(VENV)/.extras
	$(VENV)/bin/pytest --numprocesses 4 --maxschedchunk 1 -m slow $(ARGS)

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo
	$(VENV)/bin/snakefmt --check $(RULES)
	$(VENV)/bin/snakemake --lint

extras: $(VENV)/.extras

reference: $(VENV)/.run
	$(VENV)/bin/python -m seedbed.study.reference config
	$(VENV)/bin/python -m seedbed.study.own_code

rule-graph: $(VENV)/.run
	cd examples/own-rule && snakemake table rl_all --rulegraph | dot -Tpng -Grankdir=LR -Gdpi=80 > ../../docs/figures/rule_graph.png

# Records the versions that are installed now as the pinned ones.
pins: $(VENV)/.extras
	$(VENV)/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > envs/constraints.txt

# Each has the packages of the one before, and installs them all in one go.
EXTRAS :=
$(VENV)/.test: EXTRAS := [test]
$(VENV)/.extras: EXTRAS := [test,mujoco,box2d,atari,minigrid,robotics,dm-control,minatar,popgym]
$(VENV)/.run $(VENV)/.test $(VENV)/.extras: pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Seedbed needs Python 3.11 or newer: make PYTHON=python3.12")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) --editable '.$(EXTRAS)'
	touch $@ $(VENV)/.run $(if $(EXTRAS),$(VENV)/.test)
