VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config

MACHINE := $(shell $(CC) -dumpmachine)
ARCH := $(firstword $(subst -, ,$(MACHINE)))
WARNINGS := -Wall -Wextra -Werror
PROJECT_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -DBUILD_DIR='"$(BUILD)"' \
	-I. -Iprobe -pthread $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I libtracefs 2>/dev/null))
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -fno-stack-protector \
	-fdebug-compilation-dir=. -D__TARGET_$(ARCH) -I. \
	-idirafter /usr/include/$(ARCH)-linux-gnu $(WARNINGS)

# A program is its folders under probe/, its BPF objects and its libraries.
PROGRAMS := usdtprobe xdpprobe kfootprint bpftetris
usdtprobe_FOLDERS := cli cli/common query target elf dwarf code source plan backend stub patch engine record recording stack output page common
usdtprobe_LIBS := libbpf libelf libdw liblzma libtraceevent ncursesw libevent zlib
# libdeflate and zstd are linked in, so that a run which needs neither need not load them.
usdtprobe_LDLIBS := -l:libdeflate.a -l:libzstd.a -liberty
xdpprobe_FOLDERS := tools/xdp cli/common common
xdpprobe_LIBS := libbpf libpcap
kfootprint_FOLDERS := tools/footprint cli/common common
kfootprint_LIBS := libbpf libtracefs libtraceevent libseccomp
bpftetris_FOLDERS := tools/tetris cli/common elf common
bpftetris_LIBS := libbpf libelf libdw liblzma ncursesw

sources = $(wildcard $($1_FOLDERS:%=probe/%/*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$1))
libraries = $(shell $(PKG_CONFIG) $(PKG_CONFIG_FLAGS) --libs $($1_LIBS)) $($1_LDLIBS) -lm -pthread

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
all: $(PROGRAMS:%=$(BUILD)/%)

$(PROGRAMS:%=$(BUILD)/%): $(BUILD)/%: $$(call objects,$$*)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections,--as-needed -o $@ $^ $(call libraries,$*)

# The compiler's dependency lists leave out embedded files, so each source is searched for them.
embedded = $(shell sed -n 's|^EMBED_FILE(.*, BUILD_DIR "\(.*\)");|$(BUILD)\1|p; \
	s|^EMBED_FILE(.*, "\(.*\)");|\1|p' $1)

$(BUILD)/obj/%.o: %.c $$(call embedded,$$*.c) | packages-present
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -ffunction-sections -fdata-sections \
		-MMD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c | packages-present
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

.PHONY: packages-present
-include $(wildcard */*.mk)
# The compiler's dependency lists, at any depth.
-include $(shell find $(BUILD)/obj $(BUILD)/bpf $(BUILD)/sanitized -name '*.d' 2>/dev/null)
