#include "elf_fixture.h"

#include "elf/image.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

static char folder[] = "/tmp/usdtprobe-elf-XXXXXX";
static struct usdt_file current;
static int current_fd = -1;

static const char macros[] = ".macro note name, operands, address, semaphore=0, base=anchor\n"
			     ".pushsection .note.stapsdt, \"\", %note\n"
			     ".balign 4\n.4byte 8, 92f - 91f, 3\n.asciz \"stapsdt\"\n"
			     "91: .dc.a \\address, \\base, \\semaphore\n"
			     ".asciz \"demo\", \"\\name\", \"\\operands\"\n"
			     "92: .balign 4\n.popsection\n.endm\n"
			     ".macro probe name, operands, semaphore=0\n"
			     "90: nop\nnote \\name, \"\\operands\", 90b, \\semaphore\n.endm\n"
			     ".section .stapsdt.base, \"a\"\nanchor: .byte 0\n.text\n";

void fixture_enter(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder));
}

static void forget_current(void)
{
	usdt_file_free(&current);
	close_pointee(&current_fd);
}

void fixture_leave(void)
{
	forget_current();
	fixture_run("rm -r %s", folder);
}

void fixture_write(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	cr_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

void fixture_write_assembly(const char *path, const char *text)
{
	char *whole = xasprintf("%s%s\n", macros, text);

	fixture_write(path, whole);
	free(whole);
}

void fixture_run(const char *format, ...)
{
	char command[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof command, format, arguments);
	va_end(arguments);
	cr_assert_eq(system(command), 0, "%s", command);
}

struct usdt_file *fixture_read(const char *path, int root)
{
	struct diag_message why = { "" };

	forget_current();
	current_fd = open_regular_file(AT_FDCWD, path);
	cr_assert_eq(diag_captured(&why, usdt_file_read(&current, current_fd, path, root)), 0,
		     "%s: %s", path, why.text);
	return &current;
}

const char *fixture_site_names(const struct usdt_file *file)
{
	static char names[1024];
	char *end = names;

	*end = '\0';
	for (size_t i = 0; i < file->site_count; i++)
		end = stpcpy(stpcpy(end, file->sites[i].name), " ");
	return names;
}

struct operand fixture_operand(struct usdt_file *file, const char *name)
{
	struct operand operands[USDT_OPERANDS_MAX] = { 0 };
	size_t i = 0;

	while (i < file->site_count && strcmp(file->sites[i].name, name) != 0)
		i++;
	cr_assert_lt(i, file->site_count, "no site %s", name);
	usdt_site_operands(file, &file->sites[i], operands);
	return operands[0];
}

uint32_t fixture_word_at(const char *path, uint64_t address)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	struct diag_message why;
	struct image image;
	uint32_t word = 0;

	cr_assert(diag_captured(&why, image_open(&image, fd)) == 0 &&
		  !diag_captured(&why, image_read_layout(&image)));

	const GElf_Phdr *segment = image_segment_at(&image, address, sizeof word, 0);
	cr_assert(segment && pread(fd, &word, sizeof word, segment_offset(segment, address)) > 0);
	image_close(&image);
	return word;
}
