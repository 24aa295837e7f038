// Each case is a function in assembly, and its points. A point is a letter for its kind, its offset
// in the function, and a star if the kernel emulates it.
#include "code/points.h"
#include "common/sink.h"
#include "elf_fixture.h"

#include <criterion/criterion.h>
#include <fcntl.h>

TestSuite(points, .init = fixture_enter, .fini = fixture_leave);

#define UNWOUND(code) ".cfi_startproc; " code "; .cfi_endproc"

struct function_case {
	const char *code, *entry, *returns;
};

static void expect_points(const struct points *points, uint64_t start, const char *wanted,
			  const char *code)
{
	static const char letters[] = { [POINT_CALLER] = 'c',
					[POINT_ENTRY] = 'e',
					[POINT_RETURN] = 'r',
					[POINT_TAIL_JUMP] = 't',
					[POINT_LOOP] = 'l' };
	struct sink text;

	sink_open_memory(&text);
	vec_each(point, &points->list)
		sink_printf(&text, "%s%c%d%s", point == points->list.items ? "" : " ",
			    letters[point->kind], (int)(point->address - start),
			    point->is_emulated ? "*" : "");
	sink_text(&text, points->obstacle ? "refused" : "");
	cr_expect_str_eq(sink_string(&text), wanted, "%s: %s", code, sink_string(&text));
	sink_close(&text);
}

// In a case's code, \f is the function itself. The first argument must be kept.
static void check_cases(const char *build, const struct function_case *cases, size_t count,
			bool is_for_spans)
{
	struct function_symbols symbols;
	address_list none = { 0 };
	struct needs needs = { .memory = true, .markers = &none };
	struct image image;
	struct code code;
	struct sink text;

	sink_open_memory(&text);
	for (size_t i = 0; i < count; i++)
		sink_printf(
			&text,
			".irp f, f%zu\n.type \\f, %%function\n\\f: %s\n.size \\f, .-\\f\n.endr\n",
			i, cases[i].code);
	fixture_write("code.s", sink_string(&text));
	sink_close(&text);
	fixture_run("%s -o code code.s", build);

	AUTO_CLOSE int fd = open("code", O_RDONLY);
	cr_assert_eq(image_open(&image, fd) ?: image_read_layout(&image), 0);
	function_symbols_read(&symbols, &image, "code", -1);
	cr_assert_eq(code_open(&code, &image, &symbols), 0);
	cr_assert_eq(symbols.list.count, count);
	needs.registers = REGISTER_BIT(code.set->argument_registers[0]);
	vec_each(symbol, &symbols.list) {
		const struct function_case *own = &cases[strtol(symbol->name + 1, NULL, 10)];
		struct points points;

		points_at_entry(&points, &code, symbol->range.start, &needs);
		expect_points(&points, symbol->range.start, own->entry, own->code);
		points_free(&points);
		points_at_returns(&points, &code, symbol->range.start, &none, &needs,
				  is_for_spans
					  ? &(struct needs){ .registers = REGISTER_BIT(
								     code.set->result_registers[0]),
							     .markers = &none }
					  : NULL);
		expect_points(&points, symbol->range.start, own->returns, own->code);
		points_free(&points);
	}
	code_close(&code);
	function_symbols_free(&symbols);
	image_close(&image);
}

Test(points, x86)
{
	static const struct function_case cases[] = {
		{ "push %rbx; pop %rbx; ret", "e0*", "r2" },
		{ "endbr64; test %rdi, %rdi; je 1f; ret; 1: ret", "e7*", "r9 r10" },
		// The breakpoint stays ahead of a change to the argument or to memory, and of a
		// loop.
		{ "inc %rdi; je 1f; 1: ret", "e0", "r5" },
		{ "movl $0, (%rsi); je 1f; 1: ret", "e0", "r8" },
		{ "sub $8, %rsp; mov %edi, (%rsp); je 1f; 1: pop %rax; ret", "e7*", "r10" },
		{ "mov %edi, %eax; 1: dec %eax; jne 1b; ret", "e0", "r6" },
		{ "dec %eax; jne \\f; ret", "e0 l2*", "r4" },
		{ "dec %eax; jrcxz \\f; ret", "refused", "r4" },
		{ "dec %edi; jmp *2f(,%rdi,8); 1: ret; .section .rodata; 2: .quad 1b, \\f; .text",
		  "e0 l2", "r9" },
		// The next function jumps into this one.
		{ "mov %edi, %eax; 9: test %eax, %eax; je 1f; 1: ret", "e0", "r6 e0" },
		{ "jmp 9b", "e0*", "r-1 e0*" },
		// What the kernel would refuse or run wrongly is passed over.
		{ "vzeroupper; mov %edi, %eax; ret", "e3", "r5" },
		{ "vmovd %esi, %xmm0; ret", "e4", "r4" },
		{ "lock incl (%rdi); ret", "e3", "r3" },
		{ "nopl 8(%rax,%rax); ret", "e5", "r5" },
		{ "ud2", "refused", "" },
		// Bytes that only look like a return.
		{ "mov $0xc3c3c3c3, %eax; ret", "e0", "r5" },
		{ "jmp 1f; .byte 0xc3; 1: ret", "e0*", "r3" },
		{ "notrack jmp *%rax; ret; .ascii \"hello\"; .byte 0xc3", "refused", "refused" },
		{ "push %rax; .byte 0x06; ret", "e0*", "refused" },
		// Instructions that are newer than the disassembler.
		{ "vpcmpeqb 0x3c3(%rdi,%rsi), %zmm16, %k1; kmovd %k1, %eax; ret", "e15", "r15" },
		{ "vpternlogd $0xc3, %ymm20, %ymm21, %ymm22; ret", "e7", "r7" },
		{ "gf2p8affineqb $0xc3, %xmm1, %xmm2; rdsspq %rax; rdpkru; ret", "e14", "r14" },
		// A switch leads to code that no jump names, and a jump through a pointer may
		// leave.
		{ UNWOUND("push %rax; add %rdx, %rax; jmp *%rax; ret; nop; ret"), "e0*", "r6 r8" },
		{ "jmp *2f(,%rdi,8); 1: ret; .section .rodata; 2: .quad 1b; .text", "e0", "r7" },
		{ "lea 2f(%rip), %rdx; add %rdx, %rax; jmp *%rax; 1: ret; .section .rodata; 2: .long 1b - 2b, 0; .text",
		  "e0", "r12" },
		// This one has its table among its code.
		{ UNWOUND("lea 1f(%rip), %rdx; movzbl (%rdx,%rdi), %eax; add %rdx, %rax; jmp *%rax; 1: .byte 0xc3; ret"),
		  "e0", "refused" },
		{ "jmp *8(%rdi)", "e0", "t0 e0" },
		{ "push %rax; call *%rdi", "e0*", "" },
	};

	check_cases(X86_64, cases, LENGTH(cases), false);
}

Test(points, a_span_ends_at_the_jumps_before_a_return)
{
	static const struct function_case cases[] = {
		{ "push %rbx; test %edi, %edi; je 1f; ud2; 1: pop %rbx; ret", "e0*", "r3*" },
		{ "push %rbx; jne 1f; pop %rbx; ret; 1: call *%rdi; pop %rbx; ret", "e0*",
		  "r1* r8" },
		{ "push %rbx; je 1f; call *%rdi; jmp 2f; 1: inc %ecx; 2: pop %rbx; ret", "e0*",
		  "r5* r1*" },
		// Not before the result is there, or memory that may be paged in.
		{ "jne 1f; mov %edi, %eax; ret; 1: ud2", "e0*", "r4" },
		{ "jne 1f; mov (%rdi), %ecx; ret; 1: ud2", "e0*", "r4" },
		// Not at a jump that may trap many times.
		{ "push %rbx; 1: dec %edi; jne 1b; pop %rbx; ret", "e0*", "r6" },
		{ "push %rbx; 1: dec %edi; je 2f; jmp 1b; 2: pop %rbx; ret", "e0*", "r8" },
		{ "je 1f; js 1f; jb 1f; ud2; 1: ret", "e0*", "r8" },
		// Nor where the frame is not known.
		{ "push %rbp; jne 1f; leave; ret; 1: ud2", "e0*", "r4" },
	};

	check_cases(X86_64, cases, LENGTH(cases), true);
}

Test(points, arm64)
{
	static const struct function_case cases[] = {
		{ "stp x29, x30, [sp, -16]!; mov x29, sp; cbz x0, 1f; 1: ldp x29, x30, [sp], 16; ret",
		  "e8*", "r16*" },
		{ "hint 25; sub sp, sp, 32; str x0, [sp, 8]; adrp x1, .; ret", "e12*", "r16*" },
		{ "add x0, x0, 1; ret", "e0", "r4*" },
		{ "ldp x1, x0, [x2]; ret", "e0", "r4*" },
		{ "ldr x1, [x0], 8; ret", "e0", "r4*" },
		{ "fmov x0, d0; ret", "e0", "r4*" },
		{ "fadd d0, d0, d1; ret", "e4*", "r4*" },
		{ "str x1, [x2]; ret", "e0", "r4*" },
		{ "sub x1, x1, 1; tbnz x1, 3, \\f; ret", "e0 l4*", "r8*" },
		{ "ldr x1, 1f; ret; 1: ret; ret", "e4*", "r4*" },
		{ "ldxr x1, [x0]; ret", "e4*", "r4*" },
		{ UNWOUND("add x1, x2, x3; br x1; ret; ret"), "e0", "r8* r12*" },
		{ "br x1", "e0*", "t0* e0*" },
		{ "nop; .inst 0xd65f0bff", "e0", "refused" }, // retaa
	};

	check_cases(CROSS("aarch64-linux-gnu"), cases, LENGTH(cases), false);
}
