#include "common/procfs.h"
#include "stack_subject.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define PLAIN "capture dead_end realigned outer"
#define I386 "qemu-i386 " SUBJECTS "i386"
#define ARM64 "qemu-aarch64 -cpu max " SUBJECTS "arm64"

static void expect_on(struct unwinder *unwinder, const char *command, const char *pattern)
{
	const struct subject *subject = subject_run(command);
	const char *text;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	for (int is_warm = 0; is_warm < 2; is_warm++) {
		text = stack_text(subject_unwind(unwinder, subject, 1, 2));
		cr_expect(fnmatch(pattern, text, FNM_EXTMATCH) == 0, "%s gave %.300s", command,
			  text);
	}
	unwinder_free(unwinder);
}

static void expect(const char *command, const char *pattern)
{
	expect_on(unwinder_new(), command, pattern);
}

Test(unwinder, needs_no_frame_pointers_however_the_program_is_built)
{
	expect(SUBJECTS "pie plain", PLAIN " main");
	expect(SUBJECTS "static plain", PLAIN " main");
	expect(SUBJECTS "lld plain", PLAIN " main");
	expect(SUBJECTS "debug-frame plain", PLAIN " main");
}

Test(unwinder, takes_names_and_cfi_from_a_debug_file)
{
	expect(SUBJECTS "split plain", PLAIN " main");
}

Test(unwinder, gives_lines_only_on_request)
{
	struct unwinder *unwinder = unwinder_new();
	const struct subject *subject = subject_run(SUBJECTS "split plain");

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	for (int is_warm = 0; is_warm < 2; is_warm++) {
		const char *text = stack_text(subject_unwind_with_lines(unwinder, subject));

		cr_expect(fnmatch("capture at */capture.h:* dead_end at */subject.c:12 * main at *",
				  text, 0) == 0,
			  "%s", text);
		cr_expect_str_eq(stack_text(subject_unwind(unwinder, subject, 1, 2)),
				 PLAIN " main");
	}
	unwinder_free(unwinder);
}

int named_variable[4];

Test(unwinder, names_addresses_of_code_and_data)
{
	struct unwinder *unwinder = unwinder_new();
	char *maps = read_file_at(AT_FDCWD, "/proc/self/maps", NULL);

	subject_map(unwinder, maps, 1, 1, NULL);
	cr_expect_str_eq(unwinder_symbol(unwinder, 1, 2, (uintptr_t)stack_text), "stack_text");
	cr_expect_str_eq(unwinder_symbol(unwinder, 1, 2, (uintptr_t)stack_text + 16),
			 "stack_text+0x10");
	cr_expect_str_eq(unwinder_symbol(unwinder, 1, 2, (uintptr_t)&named_variable[2]),
			 "named_variable+0x8");
	cr_expect_null(unwinder_symbol(unwinder, 1, 2, (uintptr_t)&maps));
	cr_expect_null(unwinder_symbol(unwinder, 1, 2, 0));
	cr_expect_null(unwinder_symbol(unwinder, 2, 2, (uintptr_t)stack_text));
	unwinder_free(unwinder);
	free(maps);
}

Test(unwinder, gives_offsets_where_there_are_no_symbols)
{
	expect(SUBJECTS "stripped plain",
	       "+(stripped+0x+([0-9a-f]) )* __libc_start_main stripped+0x+([0-9a-f])");
}

Test(unwinder, names_cxx_functions_and_their_clones)
{
	expect(SUBJECTS "thrower",
	       "capture * std::terminate __cxa_throw shop::Stock<long>::take order main");
}

Test(unwinder, ends_a_thread_at_its_start)
{
	expect(SUBJECTS "pie thread", PLAIN " thread_main +([! ]) +([! .]|.so.6)");
}

Test(unwinder, crosses_signal_frames)
{
	expect(SUBJECTS "pie signal", PLAIN " handler +([! ]) faulting_leaf interrupted main");
	expect(SUBJECTS "pie alternate", PLAIN " handler +([! ]) faulting_leaf ?(interrupted )...");
}

Test(unwinder, follows_frame_pointers_where_there_is_no_cfi)
{
	expect(SUBJECTS "pie jit", PLAIN " without_cfi main");
}

Test(unwinder, reads_i386)
{
	expect_on(unwinder_new_for(EM_X86_64), I386 " plain", PLAIN " main");
	expect_on(unwinder_new_for(EM_X86_64), I386 " jit", PLAIN " without_cfi main");
}

Test(unwinder, reads_arm64_with_signed_return_addresses)
{
	expect_on(unwinder_new_for(EM_AARCH64), ARM64 " plain", PLAIN " main");
	expect_on(unwinder_new_for(EM_AARCH64), ARM64 " jit", PLAIN " without_cfi main");
	expect_on(unwinder_new_for(EM_AARCH64), ARM64 " signal",
		  PLAIN " handler __kernel_rt_sigreturn faulting_leaf interrupted main");
}

Test(unwinder, keeps_every_frame_of_a_recursion_that_was_copied)
{
	struct unwinder *unwinder = unwinder_new();
	const struct subject *subject = subject_run(SUBJECTS "pie recursive");
	const struct stack *stack;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	stack = subject_unwind(unwinder, subject, 1, 2);
	cr_expect(stack->depth == 2 + 501 + 1 && !stack->is_cut);
	subject = subject_run(SUBJECTS "pie endless");
	subject_map(unwinder, subject->dump.maps, 2, 1, NULL);
	stack = subject_unwind(unwinder, subject, 2, 2);
	cr_expect(stack->depth > 1000 && stack->is_cut);
	cr_expect_str_eq(stack->frames[stack->depth - 1], "recurse");
	unwinder_free(unwinder);
}

Test(unwinder, a_short_copy_gives_the_inner_frames_and_says_so)
{
	struct unwinder *unwinder = unwinder_new();
	struct subject *subject = subject_run(SUBJECTS "pie plain");
	const struct stack *whole, *stack;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	whole = subject_unwind(unwinder, subject, 1, 2);
	for (subject->stack_size = 0; (stack = subject_unwind(unwinder, subject, 1, 2)) != whole;
	     subject->stack_size++) {
		cr_assert(stack->is_cut && stack->depth >= 1 && stack->depth < whole->depth);
		cr_assert_arr_eq(stack->frames, whole->frames, stack->depth * sizeof(char *));
	}
	cr_expect_gt(subject->stack_size, 128);
	unwinder_free(unwinder);
}

static const char *unwind_stopped(struct unwinder *unwinder, pid_t pid, int memory)
{
	static struct subject now;
#ifdef __aarch64__
	enum { SP_WORD = 31 };
#else
	enum { SP_WORD = 19 };
#endif
	struct iovec registers = { now.dump.registers, sizeof now.dump.registers };

	cr_assert_eq(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers), 0);
	now.stack_size = pread(memory, now.stack, sizeof now.stack, now.dump.registers[SP_WORD]);
	return stack_text(subject_unwind(unwinder, &now, 1, 2));
}

Test(unwinder, is_right_at_every_instruction)
{
	struct unwinder *unwinder = unwinder_new();
	pid_t pid = fork();
	int status, steps = 0, memory;
	char path[64], *maps;

	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execl(SUBJECTS "pie", "pie", "busy", NULL);
		_exit(1);
	}
	waitpid(pid, &status, 0);
	ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL);
	ptrace(PTRACE_CONT, pid, 0, 0);
	cr_assert(waitpid(pid, &status, 0) == pid && WSTOPSIG(status) == SIGSTOP);
	snprintf(path, sizeof path, "/proc/%d/maps", pid);
	maps = read_file_at(AT_FDCWD, path, NULL);
	subject_map(unwinder, maps, 1, 1, NULL);
	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	memory = open(path, O_RDONLY);
	do {
		const char *text = unwind_stopped(unwinder, pid, memory);

		cr_assert(fnmatch("*busy main", text, 0) == 0 && !strstr(text, "unknown"), "%s",
			  text);
		ptrace(PTRACE_SINGLESTEP, pid, 0, 0);
		waitpid(pid, &status, 0);
	} while (WSTOPSIG(status) == SIGTRAP && ++steps < 50000);
	cr_expect_gt(steps, 1000);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	close(memory);
	free(maps);
	unwinder_free(unwinder);
}

Test(unwinder, survives_stacks_of_noise)
{
	struct unwinder *unwinder = unwinder_new();
	struct subject *subject = subject_run(SUBJECTS "pie signal");
	size_t words = subject->stack_size / 8;
	unsigned seed = 1;

	subject_map(unwinder, subject->dump.maps, 1, 1, NULL);
	for (int round = 0; round < 20000; round++) {
		char *word = subject->stack + rand_r(&seed) % words * 8;

		memmove(word, subject->stack + rand_r(&seed) % words * 8, 8);
		word[0] ^= rand_r(&seed) % 2 ? rand_r(&seed) : 0;
		cr_assert_str_eq(subject_unwind(unwinder, subject, 1, 2)->frames[0], "capture");
		unwinder_trim_stacks(unwinder);
	}
	unwinder_free(unwinder);
}

static void write_file(int fd, const char *bytes, size_t size)
{
	cr_assert(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
}

Test(unwinder, survives_damaged_files)
{
	const struct subject *subject = subject_run(SUBJECTS "dwarf plain");
	AUTO_CLOSE int fd = memfd_create("damaged", 0);
	size_t size, unharmed = 0, rounds = 500;
	char *file = read_file_at(AT_FDCWD, SUBJECTS "dwarf", &size), path[32];
	unsigned seed = 1;

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	for (size_t round = 0; round < rounds; round++) {
		struct unwinder *unwinder = unwinder_new();

		write_file(fd, file, round % 10 ? size : rand_r(&seed) % size);
		for (int i = 0; i < 50; i++)
			cr_assert_eq(pwrite(fd, &(char){ rand_r(&seed) }, 1, rand_r(&seed) % size),
				     1);
		subject_map(unwinder, subject->dump.maps, 1, 1, path);
		unharmed +=
			!strcmp(stack_text(subject_unwind(unwinder, subject, 1, 2)), PLAIN " main");
		cr_assert_gt(subject_unwind_with_lines(unwinder, subject)->depth, 0);
		unwinder_free(unwinder);
	}
	cr_expect(unharmed > 0 && unharmed < rounds);
	free(file);
}

Test(unwinder, a_file_that_changes_gives_its_old_names_or_none)
{
	const struct subject *subject = subject_run(SUBJECTS "pie plain");
	struct unwinder *early = unwinder_new(), *late = unwinder_new();
	AUTO_CLOSE int fd = memfd_create("changing", 0);
	size_t size, other_size;
	char *file = read_file_at(AT_FDCWD, SUBJECTS "pie", &size), path[32];
	char *other = read_file_at(AT_FDCWD, SUBJECTS "thrower", &other_size);

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	write_file(fd, file, size);
	subject_map(early, subject->dump.maps, 1, 1, path);
	subject_map(late, subject->dump.maps, 1, 1, path);
	futimens(fd, NULL);
	subject_unwind(early, &(struct subject){ .dump = subject->dump }, 1, 2);
	write_file(fd, other, other_size);
	cr_expect_str_eq(stack_text(subject_unwind(early, subject, 1, 2)), PLAIN " main");
	cr_expect(fnmatch("pie+0x*", subject_unwind(late, subject, 1, 2)->frames[0], 0) == 0);
	unwinder_free(early);
	unwinder_free(late);
	free(file);
	free(other);
}
