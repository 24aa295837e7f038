# The system calls of the machine that we build for, a name and a number on each line. Some numbers
# are other macros, so the preprocessor runs twice.
list_system_calls = $(CC) -dM -E -include $1 -x c /dev/null | \
	sed -nE '/__NR_(syscalls|arch_specific_syscall) /d; s/^\#define __NR_([a-z0-9_]+) .*/\1 __NR_\1/p' | \
	sort | $(CC) -E -P -include $1 -x c - >$@ && test -s $@

$(BUILD)/generated/system_calls.txt: | packages-present
	@mkdir -p $(@D)
	$(call list_system_calls,asm/unistd.h)

# arm64's headers do not have those of its 32-bit programs.
$(BUILD)/generated/system_calls_32.txt: | packages-present
	@mkdir -p $(@D)
	$(if $(filter x86_64,$(ARCH)),$(call list_system_calls,asm/unistd_32.h),touch $@)
