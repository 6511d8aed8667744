.PHONY: lint format lint-tools

# `make lint FILES="a.c b.py"` checks only those.
FILES ?= $(shell git ls-files --cached --others --exclude-standard)
LINTERS ?= $(HOME)/.cache/tensortrace/linters
C_FILES = $(filter %.c %.h %.cpp,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
SHELL_FILES = $(shell grep -lsE '^.(!/bin/(ba)?sh| shellcheck shell=)' $(FILES))

# Runs a command on a list of files, unless it is empty.
each = $(if $(strip $(2)),$(1) $(2))
tidy = printf '%s\n' $(1) | xargs -r -P $(shell nproc) -I FILE clang-tidy --quiet FILE -- $(2)

# Programs and bridges include their runtime's headers, which only their own tests install.
NEEDS_RUNTIME = $(shell grep -lsE '^/\* Built against ' $(C_FILES) /dev/null)
HOST_SOURCES = $(filter-out bpf/% $(NEEDS_RUNTIME),$(C_FILES))

lint-tools:
	@tools/packages/install build.txt test.txt lint.txt
	@test -x $(LINTERS)/bin/mypy || { /usr/bin/python3 -m venv $(LINTERS) && \
		$(LINTERS)/bin/pip install -q -r tools/lint/requirements.txt; }

lint: lint-tools
	@$(call each,/usr/bin/python3 tools/lint/layers.py,$(C_FILES))
	@$(MAKE) -s $(JOBS) $(GENERATED)
	@$(call each,clang-format --dry-run --Werror,$(C_FILES))
	@$(call each,$(LINTERS)/bin/ruff format --check,$(PYTHON_FILES))
	@$(call each,$(LINTERS)/bin/ruff check,$(PYTHON_FILES))
	@$(call each,$(LINTERS)/bin/mypy,$(filter-out tests/%,$(PYTHON_FILES)))
	@$(call each,shellcheck,$(SHELL_FILES))
	@$(call tidy,$(filter bpf/%.c,$(C_FILES)),$(BPF_FLAGS))
	@$(call tidy,$(filter %.c,$(HOST_SOURCES)),$(USER_FLAGS) -Itests/support)
	@$(call tidy,$(filter %.cpp,$(HOST_SOURCES)),$(WARNINGS) -Iheaders -Itests/support)

format: lint-tools
	@$(call each,clang-format -i,$(C_FILES))
	@$(call each,$(LINTERS)/bin/ruff format,$(PYTHON_FILES))
