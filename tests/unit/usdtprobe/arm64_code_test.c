#include "common/memory.h"
#include "elf_fixture.h"

#include <criterion/criterion.h>

TestSuite(arm64_code, .init = fixture_enter, .fini = fixture_leave);

enum { UNREADABLE = -1 };

Test(arm64_code, the_code_shows_a_dropped_labels_offset_or_nothing)
{
	static const struct {
		const char *before, *symbol, *after;
		int offset;
	} cases[] = {
		{ "ldr w0, [x1, 40]", ".LANCHOR0", "", 40 },
		{ "str w0, [x1, 44]; cbz w0, .+8; b.eq .+8; nop", ".LANCHOR0", "", 44 },
		{ "add x2, x1, 45; ldp x3, x4, [sp]", "stripped", "", 45 },
		{ "ldr q0, [x1, 4080]", ".LC0", "", 4080 },
		{ "", ".LANCHOR0", "mov x0, 1; ldr x1, [x1, 48]", 48 },
		{ "ldr w0, [x1, 44]", ".LANCHOR0", "", UNREADABLE }, // the upper half of a long?
		{ "strb w0, [x1, 41]", ".LANCHOR0", "", UNREADABLE },
		{ "ldr w0, [x1, 40]", ".LANCHOR0+4", "", UNREADABLE },
		{ "ldr w0, [x2, 40]", ".LANCHOR0", "", UNREADABLE },
		{ "ldr x1, [x1, 40]", ".LANCHOR0", "", UNREADABLE },
		{ "ldr w0, [x1, 40]; adrp x1, .", ".LANCHOR0", "", UNREADABLE },
		{ "ldr w0, [x1, 40]; ldp x0, x1, [sp]", ".LANCHOR0", "", UNREADABLE },
		{ "ldr w0, [x1, 40]; bl .", ".LANCHOR0", "", UNREADABLE },
		{ "ldr w0, [x1, 40]; ret", ".LANCHOR0", "", UNREADABLE },
		{ "", ".LANCHOR0", "mov x1, x2; ldr w0, [x1, 40]", UNREADABLE },
		{ "", ".LANCHOR0", "ldr x0, [x1], 8; ldr w0, [x1, 40]", UNREADABLE },
		{ "", ".LANCHOR0", "stxr w1, x0, [x2]; ldr w0, [x1, 40]", UNREADABLE },
		{ "", ".LANCHOR0", "cbz w0, .+8; ldr w0, [x1, 40]", UNREADABLE },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		char *text = xasprintf("ret; %s\nprobe hit, \"4@[x1, #:lo12:%s]\"\n%s; ret",
				       cases[i].before, cases[i].symbol, cases[i].after);

		fixture_write_assembly("a.s", text);
		fixture_run(CROSS("aarch64-linux-gnu") "a.s -o a");

		struct operand operand = fixture_operand(fixture_read("a", -1), "hit");
		cr_expect_eq(operand.kind == OPERAND_UNREADABLE ? UNREADABLE : operand.displacement,
			     cases[i].offset, "%s", text);
		free(text);
	}
}
