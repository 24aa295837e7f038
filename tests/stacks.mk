# The programs whose stacks the unwinder's unit tests read, built in the ways that it must handle.
STACKS := $(BUILD)/tests/stacks
STACK_SOURCES := tests/unit/usdtprobe/stacks
STACK_FLAGS := -O2 -fomit-frame-pointer $(WARNINGS)
STACK_FOREIGN := -ffreestanding -nostdlib -static -fno-pie -fuse-ld=lld -fasynchronous-unwind-tables
STACK_BUILDS := pie static lld debug-frame dwarf i386 arm64

stack_pie := $(CC) $(STACK_FLAGS) -fpie -pie -Wl,-z,lazy
stack_static := $(CC) $(STACK_FLAGS) -static
stack_lld := $(CLANG) $(STACK_FLAGS) -fuse-ld=lld -no-pie
stack_debug-frame := $(CC) $(STACK_FLAGS) -g -gz -fno-asynchronous-unwind-tables \
	-fno-unwind-tables -Wl,--build-id
stack_dwarf := $(CC) $(STACK_FLAGS) -g
stack_i386 := $(CLANG) $(STACK_FLAGS) --target=i386-linux-gnu $(STACK_FOREIGN)
stack_arm64 := $(CLANG) $(STACK_FLAGS) --target=aarch64-linux-gnu $(STACK_FOREIGN) \
	-fno-omit-frame-pointer -mbranch-protection=pac-ret

$(STACK_BUILDS:%=$(STACKS)/%): $(STACKS)/%: $(STACK_SOURCES)/subject.c $(wildcard $(STACK_SOURCES)/*.h)
	@mkdir -p $(@D)
	$(stack_$*) -o $@ $<

$(STACKS)/thrower: $(STACK_SOURCES)/thrower.cc $(wildcard $(STACK_SOURCES)/*.h)
	@mkdir -p $(@D)
	$(CXX) $(STACK_FLAGS) -o $@ $<

$(STACKS)/stripped: $(STACKS)/pie
	strip -o $@ $<

$(STACKS)/split: $(STACKS)/debug-frame
	objcopy --only-keep-debug $< $@.debug
	objcopy --strip-all --add-gnu-debuglink=$@.debug $< $@

$(BUILD)/tests/unit-usdtprobe $(BUILD)/tests/unit-usdtprobe-sanitized: | \
	$(addprefix $(STACKS)/,$(STACK_BUILDS) thrower stripped split)
