.PHONY: lint lint-includes lint-format lint-tidy lint-compilers lint-shell lint-python format

lint:
	@$(call install_packages,packages/lint.txt packages/test-*.txt)
	@$(MAKE) $(PARALLEL) --keep-going --output-sync \
		lint-includes lint-format lint-shell lint-python lint-tidy lint-compilers

LINTED_FOLDERS := $(wildcard bpf include packaging probe targets tests)
C_FILES := $(shell find $(LINTED_FOLDERS) -name '*.[ch]' -o -name '*.cc')

lint-includes:
	@tests/check-includes

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

format:
	clang-format -i $(C_FILES)

# `make tidy/FILE` checks one file.
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))
tidy_flags = $(if $(filter %.bpf.c,$1),$(BPF_CFLAGS),$(PROJECT_CFLAGS) -isystem $(BUILD)/targets)
.PHONY: $(TIDY_TARGETS)
lint-tidy: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%: $(BUILD)/targets/guarded-probes.h
	@report=$$(clang-tidy --quiet $* -- $(call tidy_flags,$*) $(TIDY_FLAGS) 2>&1) \
		|| { printf '%s\n' "$$report"; exit 1; }

# Warnings are errors in every build. The unit tests and fuzzers are built by clang already.
lint-compilers:
	@$(MAKE) --silent BUILD=$(BUILD)/lint-gcc CC=gcc all
	@$(MAKE) --silent BUILD=$(BUILD)/lint-clang CC=$(CLANG) test-programs

lint-shell:
	@grep -rlIE '^#! ?/(usr/)?bin/(env )?(ba)?sh' --exclude-dir=.git --exclude-dir=$(notdir $(BUILD)) \
		--exclude='*.md' --exclude='*.py' --exclude='*.c' . | xargs shellcheck

TYPED_PYTHON = $(shell find $(LINTED_FOLDERS) -name '*.py' \
	-not -path 'tests/integration/*' -not -path 'tests/workloads/*')
lint-python:
	@$(if $(TYPED_PYTHON),mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON))
