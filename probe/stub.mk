# The code that --in-process puts into a traced process: probe/stub/injected, as one block of bytes.
# It takes none of the user's flags, and needs gcc, which can keep a variable in a register.
STUB_CC ?= gcc
OBJCOPY ?= objcopy
STUB_CFLAGS = -std=gnu11 -O2 -g -I. -Iprobe -Wall -Wextra -Wno-unused-function -ffreestanding -fPIE \
	-mgeneral-regs-only -mno-red-zone -mpreferred-stack-boundary=3 -mprfchw -mstringop-strategy=unrolled_loop \
	-fno-stack-protector -fno-stack-clash-protection -fcf-protection=none -fno-strict-aliasing \
	-fno-asynchronous-unwind-tables -fno-tree-loop-distribute-patterns -fpeel-loops
STUB_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.stub.o,$(wildcard probe/stub/injected/*.c))

$(STUB_OBJECTS): $(BUILD)/obj/%.stub.o: %.c | packages-present
	@mkdir -p $(@D)
	$(STUB_CC) $(STUB_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/stub.elf: probe/stub/injected/stub.ld $(STUB_OBJECTS)
	$(STUB_CC) -nostdlib -static -Wl,--build-id=none,-z,noexecstack,-e,0 -o $@ -T $^

ifeq ($(ARCH),x86_64)
$(BUILD)/stub.bin: $(BUILD)/stub.elf
	$(OBJCOPY) -O binary -j .text $< $@
else
$(BUILD)/stub.bin:
	@mkdir -p $(@D)
	: >$@
endif
