USDT_TESTS := $(BUILD)/tests/usdtprobe
USDT_SOURCES := tests/integration/usdtprobe

# Each case is built as its header says, and again with each variant's flags added.
CASE_VARIANTS := plain unoptimised lld wide
unoptimised_CASE_FLAGS := -O0
lld_CASE_FLAGS := -fuse-ld=lld
wide_CASE_FLAGS := -include usdtprobe/sdt.h
OTHER_MACHINE := $(if $(filter x86_64,$(ARCH)),arm64,x86)
CASE_SOURCES := $(shell grep -L '^// $(OTHER_MACHINE) only:' tests/cases/*.c)
CASES := $(foreach variant,$(CASE_VARIANTS), \
	$(CASE_SOURCES:tests/cases/%.c=$(BUILD)/tests/cases/$(variant)/%/case))

$(CASES): $(BUILD)/tests/cases/%/case: tests/cases/$$(*F).c $(wildcard tests/cases/*.h) \
		tests/cases/build include/usdtprobe/sdt.h | packages-present
	@tests/cases/build $< $(@D) $(ARCH)-linux-gnu $(CASE_FLAGS) $($(*D)_CASE_FLAGS)

# The unwinder must manage without frame pointers, and with signed return addresses.
PUPPET_FLAGS = $(PROJECT_CFLAGS) -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls \
	$(if $(filter aarch64,$(ARCH)),-mbranch-protection=pac-ret)
$(USDT_TESTS)/puppet: PROGRAM_FLAGS = $(PUPPET_FLAGS)

$(USDT_TESTS)/puppet-lld: $(USDT_SOURCES)/programs/puppet.c | packages-present
	@mkdir -p $(@D)
	$(CC) $(PUPPET_FLAGS) -fuse-ld=lld -o $@ $<

$(USDT_TESTS)/libplugin.so.1: $(USDT_SOURCES)/plugin.c | packages-present
	@mkdir -p $(@D)
	$(CC) $(PUPPET_FLAGS) -shared -fPIC -Wl,-soname,$(@F) -o $@ $<

$(USDT_TESTS)/throw: tests/workloads/throw.cc
	@mkdir -p $(@D)
	$(ARCH)-linux-gnu-g++ -O2 -fomit-frame-pointer -o $@ $<

usdtprobe_FIXTURES += $(CASES) $(addprefix $(USDT_TESTS)/,puppet-lld libplugin.so.1 throw)

# Most cases are for gcc, and use its attributes.
tidy/tests/cases/%: TIDY_FLAGS = -Wno-unknown-attributes
