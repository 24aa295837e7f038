// Turns the registers and stack bytes of a hit into function names, without frame pointers.
// Only the methods of a JVM are read from the live process. All else works as well after it has
// exited.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct unwinder;

struct code_mapping {
	uint64_t start, end, offset;
	const char *path; // as the process sees it
	int fd;		  // the file, or -1 as for "[vdso]"; stays the caller's
	int root; // the process's root directory, for debug files, or -1; stays the caller's
};

struct stack_sample {
	pid_t pid;
	uint64_t time_ns;
	const uint64_t
		*registers; // the kernel's pt_regs, with the probe site as instruction pointer
	const void *bytes;  // from the stack pointer up
	size_t size;
};

// Equal stacks are the same object, which lives as long as the unwinder.
struct stack {
	size_t depth;
	bool is_cut; // the copied bytes ended before the outermost frame
	const char
		*frames[]; // demangled, innermost first; "file+0xOFFSET" where there is no symbol
};

struct unwinder *unwinder_new(void);
// For the samples of an EM_X86_64 or EM_AARCH64 kernel that need not be this one.
struct unwinder *unwinder_new_for(int machine);
void unwinder_free(struct unwinder *unwinder);

// The history of address spaces. These may come from another thread than unwinder_unwind, ahead
// of samples that are older. Repeating a known mapping is cheap.
void unwinder_map(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
		  const struct code_mapping *mapping);
// With a live thread of the process, the code of a JIT compiler gets names too.
void unwinder_map_live(struct unwinder *unwinder, pid_t pid, pid_t thread, uint64_t time_ns,
		       const struct code_mapping *mapping);
void unwinder_fork(struct unwinder *unwinder, pid_t parent, pid_t child, uint64_t time_ns);
void unwinder_exec(struct unwinder *unwinder, pid_t pid, uint64_t time_ns);
void unwinder_exit(struct unwinder *unwinder, pid_t pid, uint64_t time_ns);
// No sample older than this will come, so what ended before it can go.
void unwinder_forget_before(struct unwinder *unwinder, uint64_t time_ns);

// For one thread at a time. The stack ends at main, and JIT code that has no name is "[unknown]".
// It is also cut where code has neither CFI nor a frame pointer. An inlined function has a frame if
// there is DWARF. The names of frames live as long as the unwinder.
const struct stack *unwinder_unwind(struct unwinder *unwinder, const struct stack_sample *sample);
// Likewise, with frames such as "parse at lexer.c:12 (inlined)".
const struct stack *unwinder_unwind_with_lines(struct unwinder *unwinder,
					       const struct stack_sample *sample);
// For that thread: the name of an address of code or data, such as "handle+0x10", or
// "file+0xOFFSET" without a symbol. NULL if it is in no file, and no perf map names it.
const char *unwinder_symbol(struct unwinder *unwinder, pid_t pid, uint64_t time_ns,
			    uint64_t address);
// A JVM's frames must be read before it exits, so its files are best read before its first stack.
// That thread calls this when the descriptor is readable, or at any other time.
void unwinder_read_ahead(struct unwinder *unwinder);
int unwinder_fd(const struct unwinder *unwinder);
// For that thread, if it keeps no stack: frees them all once they take some megabytes. Recursive
// programs have no end of different ones.
void unwinder_trim_stacks(struct unwinder *unwinder);
