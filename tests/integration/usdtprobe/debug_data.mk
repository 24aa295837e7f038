# The programs of test_debug_data.py, in a folder for each way to build them.
DEBUG_TESTS := $(BUILD)/tests/usdtprobe/debug_data
DEBUG_SOURCES := tests/integration/usdtprobe/debug_data
DEBUG_BUILDS := gcc-O0 gcc-O2 clang-O0 clang-O2

debug_gcc := $(ARCH)-linux-gnu-gcc $(CASE_FLAGS)
debug_clang := clang --target=$(ARCH)-linux-gnu -Qunused-arguments -Wno-unused-command-line-argument \
	$(CASE_FLAGS)
debug_gcc-O0 := $(debug_gcc) -O0 -gdwarf-4
debug_gcc-O2 := $(debug_gcc) -O2 -gdwarf-5
debug_clang-O0 := $(debug_clang) -O0 -gdwarf-5
debug_clang-O2 := $(debug_clang) -O2 -gdwarf-4
debug_gcc-lto := $(debug_gcc) -O2 -g -flto -gz -ftls-model=initial-exec

$(DEBUG_TESTS)/%/libsubject.so: $(DEBUG_SOURCES)/library.c $(DEBUG_SOURCES)/subject.h
	@mkdir -p $(@D)
	$(debug_$*) -shared -fPIC -o $@ $<

$(DEBUG_TESTS)/%/variables: $(DEBUG_SOURCES)/variables.c $(DEBUG_SOURCES)/elsewhere.c \
		$(DEBUG_TESTS)/%/libsubject.so
	$(debug_$*) -pthread -Wl,--build-id,-rpath,'$$ORIGIN' -o $@ $(filter %.c,$^) -L$(@D) -lsubject

$(DEBUG_TESTS)/%/orders: $(DEBUG_SOURCES)/orders.cc $(DEBUG_SOURCES)/subject.h
	@mkdir -p $(@D)
	$(debug_$*) -std=c++17 -o $@ $< -lstdc++

$(DEBUG_TESTS)/%/calls: $(DEBUG_SOURCES)/calls.cc $(DEBUG_SOURCES)/subject.h
	@mkdir -p $(@D)
	$(debug_$*) -fno-exceptions -o $@ $<

usdtprobe_FIXTURES += $(DEBUG_TESTS)/gcc-lto/variables \
	$(foreach name,variables orders calls,$(DEBUG_BUILDS:%=$(DEBUG_TESTS)/%/$(name)))
