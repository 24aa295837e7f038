# The system calls of the machine that we build for, a name and a number on each line. Some numbers
# are other macros, so the preprocessor runs twice.
$(BUILD)/generated/system_calls.txt: | packages-present
	@mkdir -p $(@D)
	$(CC) -dM -E -include asm/unistd.h -x c /dev/null | \
		sed -nE '/__NR_(syscalls|arch_specific_syscall) /d; s/^#define __NR_([a-z0-9_]+) .*/\1 __NR_\1/p' | \
		sort | $(CC) -E -P -include asm/unistd.h -x c - >$@
	@test -s $@
