#include "stack_subject.h"

#include "common/memory.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

struct subject *subject_run(const char *command)
{
	static struct subject subject;
	FILE *output = popen(command, "r");

	cr_assert(output && fread(&subject.dump, sizeof subject.dump, 1, output) == 1, "%s",
		  command);
	subject.stack_size = fread(subject.stack, 1, sizeof subject.stack, output);
	cr_assert_eq(pclose(output), 0, "%s", command);
	return &subject;
}

void subject_map(struct unwinder *unwinder, const char *maps, pid_t pid, uint64_t time_ns,
		 const char *replacement)
{
	AUTO_CLOSE int root = open("/", O_PATH);

	for (const char *line = maps; *line; line = strchr(line, '\n') + 1) {
		char path[1024] = "", modes[5];
		struct code_mapping mapping = { .path = path, .root = root };

		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s%*[ ]%1023[^\n]",
		       &mapping.start, &mapping.end, modes, &mapping.offset, path);
		// QEMU does not show which of its guest's pages are code.
		if (modes[2] != 'x' && !strstr(path, "/tests/stacks/"))
			continue;
		mapping.fd =
			open(replacement && strstr(path, "/tests/stacks/") ? replacement : path,
			     O_RDONLY);
		unwinder_map(unwinder, pid, time_ns, &mapping);
		close_pointee(&mapping.fd);
	}
}

const struct stack *subject_unwind(struct unwinder *unwinder, const struct subject *subject,
				   pid_t pid, uint64_t time_ns)
{
	uint64_t registers[LENGTH(subject->dump.registers)];
	void *bytes = xmemdup(subject->stack, subject->stack_size); // so that ASan guards the ends
	const struct stack *stack;

	memcpy(registers, subject->dump.registers, sizeof registers);
	stack = unwinder_unwind(unwinder, &(struct stack_sample){ pid, time_ns, registers, bytes,
								  subject->stack_size });
	free(bytes);
	return stack;
}

const struct stack *subject_unwind_with_lines(struct unwinder *unwinder,
					      const struct subject *subject)
{
	uint64_t registers[LENGTH(subject->dump.registers)];

	memcpy(registers, subject->dump.registers, sizeof registers);
	return unwinder_unwind_with_lines(
		unwinder,
		&(struct stack_sample){ 1, 2, registers, subject->stack, subject->stack_size });
}

const char *stack_text(const struct stack *stack)
{
	static char text[1 << 16];
	FILE *out = fmemopen(text, sizeof text, "w");

	for (size_t i = 0; i < stack->depth; i++)
		fprintf(out, "%s%s", i ? " " : "", stack->frames[i]);
	fputs(stack->is_cut ? " ..." : "", out);
	fclose(out);
	return text;
}
