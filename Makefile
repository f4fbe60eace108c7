PYTHON ?= python3
VENV ?= .venv
# cpu or gpu. On a Jetson, deploy/jetson-venv.sh chooses instead.
RUNTIME ?= $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo gpu || echo cpu)

BIN := $(VENV)/bin
comma := ,

# $(call install,EXTRAS). The CPU and GPU runtimes overwrite each other, so both go before one comes.
ifeq ($(wildcard /etc/nv_tegra_release),)
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or newer is needed. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	ls $(VENV)/.*-$(RUNTIME) >/dev/null 2>&1 || $(BIN)/pip uninstall --yes --quiet --quiet onnxruntime onnxruntime-gpu
	$(BIN)/pip install --editable '.[$(RUNTIME)$(if $1,$(comma)$1)]'
	@$(BIN)/python -m compileall -q lsne_edge
endef
else
install = deploy/jetson-venv.sh $(VENV) $1
endif

.PHONY: demo install install-dev test lint

demo: install
	$(BIN)/lsne-edge demo

install: $(VENV)/.device-$(RUNTIME)
	@echo "To put lsne-edge on your PATH: source $(BIN)/activate"

install-dev: $(VENV)/.dev-$(RUNTIME)

test: install-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/.device-$(RUNTIME): pyproject.toml
	$(call install)
	@rm -f $(filter-out %-$(RUNTIME),$(wildcard $(VENV)/.dev*)) && touch $@

$(VENV)/.dev-$(RUNTIME): pyproject.toml
	$(call install,desktop$(comma)dev$(comma)mqtt)
	@rm -f $(VENV)/.dev* && touch $@ $(VENV)/.device-$(RUNTIME)
