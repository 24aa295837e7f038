# docs/testing.md describes these targets.
PYTHON ?= /usr/bin/python3
KERNELS ?= 6.1 6.12
FUZZ_SECONDS ?= 60
FUZZ_SMOKE_RUNS := 20000

.PHONY: test test-build test-build-when-idle test-unit test-fuzz test-integration test-guests fuzz bench

test:
	@$(call install_packages,packages/test-*.txt)
	@$(MAKE) $(PARALLEL) test-programs
	@$(MAKE) --no-print-directory test-integration
	@$(MAKE) --no-print-directory -j4 --output-sync SHARING_GUESTS="$(KERNELS)" \
		test-guests test-build-when-idle
	@$(MAKE) $(PARALLEL) --output-sync test-unit test-fuzz
	@echo "All tests passed."

# Unit tests and fuzzers link against a program's code without its main, plain or sanitized.
common_FOLDERS := common cli/common
common_LIBS := libbpf libtracefs
TESTED := $(PROGRAMS) common
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
tested_objects = $(patsubst %.c,$(BUILD)/$2/%.o,$(filter-out %/main.c,$(call sources,$1)))
unit_objects = $(patsubst %.c,$(BUILD)/$2/%.o,$(wildcard tests/unit/$1/*.c))

$(BUILD)/sanitized/%.o: %.c $$(call embedded,$$*.c) | packages-present
	@mkdir -p $(@D)
	$(CLANG) $(PROJECT_CFLAGS) $(CPPFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link \
		-MMD -MP -c -o $@ $<

$(TESTED:%=$(BUILD)/obj/%.a): $(BUILD)/obj/%.a: $$(call tested_objects,$$*,obj)
	@rm -f $@ && $(AR) qcs $@ $^

$(TESTED:%=$(BUILD)/sanitized/%.a): $(BUILD)/sanitized/%.a: $$(call tested_objects,$$*,sanitized)
	@rm -f $@ && $(AR) qcs $@ $^

UNITS := $(foreach name,$(TESTED),$(if $(wildcard tests/unit/$(name)/*.c),$(name)))
UNIT_PROGRAMS := $(UNITS:%=$(BUILD)/tests/unit-%)

$(UNIT_PROGRAMS): $(BUILD)/tests/unit-%: $$(call unit_objects,$$*,obj) $(BUILD)/obj/%.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(call libraries,$*) -lcriterion

$(UNIT_PROGRAMS:%=%-sanitized): $(BUILD)/tests/unit-%-sanitized: \
		$$(call unit_objects,$$*,sanitized) $(BUILD)/sanitized/%.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -o $@ $^ $(call libraries,$*) -lcriterion

.PHONY: $(UNITS:%=test-unit-%)
test-unit: $(UNITS:%=test-unit-%)
$(UNITS:%=test-unit-%): test-unit-%: $(BUILD)/tests/unit-% $(BUILD)/tests/unit-%-sanitized
	tests/unit/run $^

# tests/fuzz/PROGRAM/NAME_fuzz.c is the fuzzer PROGRAM/NAME.
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*/*_fuzz.c))
FUZZ_PROGRAMS := $(FUZZERS:%=$(BUILD)/fuzz/%)
run_fuzzer = mkdir -p $<-corpus && $< -timeout=20 -close_fd_mask=3 -artifact_prefix=$<- $1 \
	$<-corpus $(wildcard tests/fuzz/$*_seeds)

$(FUZZ_PROGRAMS): $(BUILD)/fuzz/%: $(BUILD)/sanitized/tests/fuzz/%_fuzz.o \
		$(BUILD)/sanitized/$$(*D).a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(call libraries,$(*D))

.PHONY: $(FUZZERS:%=fuzz-%) $(FUZZERS:%=test-fuzz-%)
fuzz:
	@$(call install_packages,packages/test-common.txt)
	@$(MAKE) $(PARALLEL) --output-sync $(FUZZERS:%=fuzz-%)
$(FUZZERS:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/%
	$(call run_fuzzer,-max_total_time=$(FUZZ_SECONDS))

test-fuzz: $(FUZZERS:%=test-fuzz-%)
$(FUZZERS:%=test-fuzz-%): test-fuzz-%: $(BUILD)/fuzz/%
	@rm -rf $<-corpus
	@$(call run_fuzzer,-seed=1 -runs=$(FUZZ_SMOKE_RUNS) -max_total_time=15) 2>$<.log \
		|| { tail -n 60 $<.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $<.log)"

# What the integration tests run is built here, so that guests need no compiler.
# A tests/integration/PROGRAM/*.mk may set PROGRAM_FLAGS for a program, and add to PROGRAM_FIXTURES.
test_programs = $(patsubst tests/integration/$1/programs/%.c,$(BUILD)/tests/$1/%, \
	$(wildcard tests/integration/$1/programs/*.c))

define test_program_rule
$(call test_programs,$1): $(BUILD)/tests/$1/%: tests/integration/$1/programs/%.c | packages-present
	@mkdir -p $$(@D)
	$$(CC) $$(PROJECT_CFLAGS) $$(CPPFLAGS) -O2 -g -MMD -MP -o $$@ $$< \
		-Wl,--as-needed $$(PROGRAM_FLAGS) $$(call libraries,$1)
endef
$(foreach name,$(PROGRAMS),$(eval $(call test_program_rule,$(name))))
-include $(wildcard tests/integration/*/*.mk)

.PHONY: test-programs $(PROGRAMS:%=test-programs-%) $(PROGRAMS:%=test-integration-%)
test-programs: all $(PROGRAMS:%=test-programs-%)
$(PROGRAMS:%=test-programs-%): test-programs-%: $(BUILD)/% targets $$(call test_programs,$$*) \
		$$($$*_FIXTURES)
test-build: test-programs $(UNIT_PROGRAMS) $(UNIT_PROGRAMS:%=%-sanitized) $(FUZZ_PROGRAMS)

# The guests leave a quarter of their time unused.
test-build-when-idle: test-programs
	@chrt --idle 0 $(MAKE) --no-print-directory test-build

PYTEST = env BUILD=$(BUILD) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest
TESTS ?= tests/integration

# These tests mostly wait for the kernel's grace periods, so they need no CPU each.
TEST_JOBS ?= 4

test-integration: test-programs
ifeq ($(origin TESTS),file)
	$(PYTEST) $(TESTS) -m parallel -p xdist.plugin -p xdist.looponfail -n $(TEST_JOBS) </dev/null
	$(PYTEST) $(TESTS) -m 'not parallel' </dev/null
else
	$(PYTEST) $(TESTS) </dev/null
endif
$(PROGRAMS:%=test-integration-%): test-integration-%: test-programs-%
	$(PYTEST) tests/integration/$* </dev/null

# A guest cannot write Python's compiled files, and is slow to make them.
.PHONY: test-bytecode $(KERNELS:%=test-guest-%) test-guest-testing test-guest-hardened
test-bytecode:
	@env -u PYTHONDONTWRITEBYTECODE $(PYTEST) --collect-only $(TESTS) >/dev/null || true

test-guests: $(KERNELS:%=test-guest-%) test-guest-hardened
$(sort $(KERNELS:%=test-guest-%) test-guest-testing): test-guest-%: test-programs test-bytecode
	tests/vm/run --kernel $* --append proc_mem.force_override=always \
		env USDTPROBE_GUEST=$* SHARING_GUESTS="$(SHARING_GUESTS)" $(PYTEST) $(TESTS) </dev/null
test-guest-hardened: test-programs test-bytecode
	tests/vm/run --kernel 6.12 --append proc_mem.force_override=ptrace \
		env USDTPROBE_GUEST=6.12 $(PYTEST) tests/integration/usdtprobe/test_liveness.py \
		-m hardened </dev/null

# A tests/bench/NAME.py with a main block is a benchmark; the other files there are their modules.
BENCHMARKS := $(basename $(notdir \
	$(shell grep -ls '^if __name__ == .__main__.:' tests/bench/*.py)))

.PHONY: bench-build $(BENCHMARKS:%=bench-%)
bench-build:
	@$(call install_packages,packages/test-*.txt packages/bench-*.txt)
	@$(MAKE) $(PARALLEL) test-programs

bench: bench-build
	@status=0; for name in $(filter-out soak,$(BENCHMARKS)); do \
		BUILD=$(BUILD) $(PYTHON) tests/bench/$$name.py || status=1; done; exit $$status
$(BENCHMARKS:%=bench-%): bench-%: bench-build
	@BUILD=$(BUILD) $(PYTHON) tests/bench/$*.py

-include $(wildcard $(BUILD)/tests/*/*.d)
