#include "common/memory.h"
#include "elf_fixture.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

TestSuite(notes, .init = fixture_enter, .fini = fixture_leave);

#define GUARDED \
	".ascii \"site\"\nprobe hit, \"4@5 8@6\", flag\n.data\n.balign 8\n.quad 0\nflag: .ascii \"ok\"\n"

static struct usdt_file *build(const char *compiler, const char *assembly)
{
	fixture_write_assembly("a.s", assembly);
	fixture_run("%s a.s -o a", compiler);
	return fixture_read("a", -1);
}

static bool file_has(uint64_t offset, const char *text)
{
	AUTO_CLOSE int fd = open("a", O_RDONLY);
	char bytes[16] = "";

	return pread(fd, bytes, strlen(text), offset) > 0 && !strcmp(bytes, text);
}

static int status_of(const char *path, struct diag_message *why)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	struct usdt_file file;
	int status = diag_captured(why, usdt_file_read(&file, fd, path, -1));

	usdt_file_free(&file);
	return status;
}

Test(notes, either_width_and_byte_order)
{
	static const struct {
		const char *compiler;
		int machine, pointer_size;
	} kinds[] = {
		{ X86_64, EM_X86_64, 8 },
		{ CROSS("i386-linux-gnu"), EM_386, 4 },
		{ CROSS("aarch64-linux-gnu"), EM_AARCH64, 8 },
		{ CROSS("aarch64_be-linux-gnu"), EM_AARCH64, 8 },
		{ CROSS("powerpc-linux-gnu"), EM_PPC, 4 },
	};

	for (size_t i = 0; i < LENGTH(kinds); i++) {
		const struct usdt_file *file = build(kinds[i].compiler, GUARDED);

		cr_assert_str_eq(fixture_site_names(file), "hit ", "%s", kinds[i].compiler);
		cr_expect(file->machine == kinds[i].machine &&
			  file->pointer_size == kinds[i].pointer_size);
		cr_expect(file_has(file->sites->offset - 4, "site"));
		cr_expect(file_has(file->sites->semaphore_offset, "ok"));
		cr_expect_str_eq(file->sites->provider, "demo");
		cr_expect_str_eq(file->sites->operand_texts[1], "8@6");
		cr_expect(i < 3 || !usdt_file_is_native(file));
	}
}

Test(notes, move_with_the_base)
{
	const struct usdt_file *file = build(
		X86_64,
		".ascii \"site\"\n1: nop\nnote hit, \"\", 1b-4096, flag-4096, anchor-4096\n"
		"note plain, \"\", 1b-4096, 0, anchor-4096\n.data\n.balign 8\nflag: .ascii \"ok\"");

	cr_assert_str_eq(fixture_site_names(file), "hit plain ");
	cr_expect(file_has(file->sites[0].offset - 4, "site") &&
		  file_has(file->sites[0].semaphore_offset, "ok"));
	cr_expect(!file->sites[1].semaphore_offset && !file->sites[1].semaphore_is_unreachable);
}

Test(notes, semaphores_that_need_care)
{
	const struct usdt_file *file = build(X86_64, GUARDED);

	cr_expect_not(file->sites->semaphore_is_aliased);
	file = build(X86_64, GUARDED ".section .data.rel.ro, \"aw\"\n.quad 0");
	cr_expect(file->sites->semaphore_is_aliased &&
		  file_has(file->sites->semaphore_offset, "ok"));
	file = build(X86_64, "probe hit, \"\", flag\n.bss\nflag: .short 0");
	cr_expect(file->sites->semaphore_is_unreachable && !file->sites->semaphore_offset);
}

Test(notes, only_code_has_sites)
{
	const struct usdt_file *file = build(
		X86_64, "note zero, \"\", 0\nnote tombstone, \"\", -1\nnote addend, \"\", 24\n"
			"note data, \"\", 1f\nprobe live, \"\"\n.data\n.balign 8\n1: nop");

	cr_expect_str_eq(fixture_site_names(file), "live ");
}

// The dead function is so long that its site's offset in it is an address in the live one.
Test(notes, of_discarded_code_are_dropped)
{
	static const char *const linkers[] = { "bfd", "lld" };

	fixture_write("a.c",
		      "#include <sys/sdt.h>\n"
		      "void dead(void) { __asm__(\".skip 8192\"); STAP_PROBE(demo, dead); }\n"
		      "int main(void) { STAP_PROBE(demo, live); __asm__(\".skip 16384\"); }");
	for (size_t i = 0; i < LENGTH(linkers); i++) {
		fixture_run("gcc -O2 -ffunction-sections -fuse-ld=%s -Wl,--gc-sections a.c -o a",
			    linkers[i]);

		const struct usdt_file *file = fixture_read("a", -1);
		cr_expect(strstr(fixture_site_names(file), "live "));
		cr_expect(usdt_file_is_native(file));
		for (size_t n = 0; n < file->site_count; n++)
			cr_expect_eq(usdt_site_code(file, &file->sites[n]), SITE_NOP, "%s",
				     linkers[i]);
	}
}

Test(notes, of_folded_functions_count_once)
{
	struct usdt_file *file = build(X86_64 "-Wl,--icf=all",
				       ".section .text.a, \"ax\"\nprobe hit, \"4@%edi 4@$1\"\nret\n"
				       ".section .text.b, \"ax\"\nprobe hit, \"4@%edi 4@$2\"\nret\n"
				       ".section .text.c, \"ax\"\nprobe other, \"\"\nret");
	struct operand operands[USDT_OPERANDS_MAX];

	cr_assert_str_eq(fixture_site_names(file), "hit other ");
	usdt_site_operands(file, file->sites, operands);
	cr_expect(operands[0].kind == OPERAND_VALUE && operands[1].kind == OPERAND_UNREADABLE);
}

Test(notes, wide_nops_must_lie_in_one_page)
{
#define WIDE "probe hit, \"\"\n.byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
	static const enum site_code expected[] = { SITE_WIDE_NOP, SITE_NOP, SITE_WIDE_NOP, SITE_NOP,
						   SITE_NOP };
	struct usdt_file *file =
		build(X86_64, ".balign 4096\n.skip 4085\n" WIDE ".skip 4086\n" WIDE
			      ".balign 4096\n.skip 4095\n" WIDE
			      "probe five, \"\"\n.byte 0x0f, 0x1f, 0x44, 0, 0\nprobe last, \"\"");

	cr_assert_eq(file->site_count, LENGTH(expected));
	for (size_t i = 0; i < LENGTH(expected); i++)
		cr_expect_eq(usdt_site_code(file, &file->sites[i]), expected[i], "site %zu", i);
	file->sites->offset++;
	cr_expect_eq(usdt_site_code(file, file->sites), SITE_NOT_A_NOP);
}

Test(notes, a_file_cut_anywhere_is_refused)
{
	struct diag_message why;
	struct stat status;

	build(X86_64, GUARDED);
	cr_assert(!stat("a", &status));
	for (off_t size = status.st_size - 1; size >= 0; size--) {
		cr_assert(!truncate("a", size));
		cr_assert_eq(status_of("a", &why), size < SELFMAG ? -ENOEXEC : -EBADMSG, "at %ld",
			     (long)size);
	}
}

Test(notes, a_file_cut_after_reading_does_no_harm)
{
	struct usdt_file *file =
		build(X86_64, "probe hit, \"4@n(%rip)\"\n.data\n.balign 8\nn: .long 0");

	cr_assert(!truncate("a", 0));
	cr_expect_eq(fixture_operand(file, "hit").kind, OPERAND_UNREADABLE);
	cr_expect_eq(usdt_site_code(file, file->sites), SITE_NOT_A_NOP);
}

Test(notes, damage_and_object_files_are_explained)
{
	struct diag_message why;

	fixture_write_assembly(
		"a.s",
		"probe hit, \"\"\n.section .note.stapsdt, \"\", %note\n.4byte 8, 4, 3\n.asciz \"stapsdt\"\n.4byte 0");
	fixture_run(X86_64 "a.s -o a && clang --target=x86_64-linux-gnu -c a.s");
	cr_expect(status_of("a", &why) == -EBADMSG && strstr(why.text, "note at byte 56"), "%s",
		  why.text);
	cr_expect(status_of("a.o", &why) == -EBADMSG && strstr(why.text, "not a linked"));
	cr_expect_eq(status_of("a.s", &why), -ENOEXEC);
	cr_expect_eq(build(X86_64, "ret")->site_count, 0);
}

Test(notes, only_regular_files_are_opened)
{
	cr_assert(!mkfifo("fifo", 0600));
	cr_expect_eq(open_regular_file(AT_FDCWD, "fifo"), -EINVAL);
	cr_expect_eq(open_regular_file(AT_FDCWD, "."), -EINVAL);
	cr_expect_eq(open_regular_file(AT_FDCWD, "missing"), -ENOENT);
}
