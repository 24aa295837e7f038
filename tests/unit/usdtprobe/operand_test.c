#include "common/memory.h"
#include "elf/grammar.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

struct example {
	const char *text, *meaning;
};

static const char *resolve(struct symbols *symbols, const char *name, size_t length,
			   enum symbol_use use, uint64_t site, struct quantity *result)
{
	static const struct quantity by_use[] = {
		[SYMBOL_ADDRESS] = { 0x5010, 1 },   [SYMBOL_FROM_GOT] = { 0x10, 0 },
		[SYMBOL_GOT_SLOT] = { 0x4000, 1 },  [SYMBOL_THREAD_OFFSET] = { -16, 0 },
		[SYMBOL_MODULE_OFFSET] = { 32, 0 },
	};

	(void)symbols, (void)site;
	if (!strncmp(name, "missing", length) || (use == SYMBOL_GOT_SLOT && *name == 'n'))
		return "no symbol";
	*result = by_use[use];
	return NULL;
}

static void print_register(FILE *out, struct operand_register used)
{
	if (used.number != REGISTER_NONE)
		fprintf(out, "r%d%s%d%s+", used.number, used.is_signed ? "s" : ":", used.size,
			used.first_byte ? "h" : "");
}

// As "s4 [r4:8+8*r10:8+-4]": sign and size, then the sum, in brackets if it is an address.
static void print_operand(FILE *out, const struct operand *operand)
{
	fprintf(out, "%c%d ",
		operand->is_float    ? 'f'
		: operand->is_signed ? 's'
				     : 'u',
		operand->size);
	if (operand->kind == OPERAND_UNREADABLE) {
		fprintf(out, "? %s", operand->why_unreadable);
		return;
	}
	fputs(operand->kind == OPERAND_MEMORY ? "[" : "", out);
	fputs((const char *[]){ "", "fs+", "gs+" }[operand->thread_base], out);
	fputs(operand->adds_load_bias ? "bias+" : "", out);
	print_register(out, operand->base);
	if (operand->index.number != REGISTER_NONE)
		fprintf(out, "%" PRIu64 "*", (uint64_t)1 << operand->scale_shift);
	print_register(out, operand->index);
	fprintf(out, "%" PRId64, operand->displacement);
	if (operand->kind == OPERAND_MEMORY)
		fputs(operand->address_size == 4 ? "]32" : "]", out);
}

static char *meaning_of(int machine, const char *text)
{
	struct usdt_site site = { 0 };
	char *list = xstrdup(text), *meaning;
	size_t size;
	FILE *out = open_memstream(&meaning, &size);

	operands_split(list, &site);

	const struct operand_context context = {
		.machine = machine,
		.pointer_size = machine == EM_386 ? 4 : 8,
		.site_address = 4096,
		.syntax = x86_syntax_of(&site),
		.is_from_gcc = true,
		.resolve = resolve,
	};
	for (size_t i = 0; i < site.operand_count; i++) {
		struct operand operand;

		operand_parse(&operand, site.operand_texts[i], &context);
		fputs(i ? ", " : "", out);
		print_operand(out, &operand);
	}
	fputs(site.has_more_operands ? "..." : "", out);
	fclose(out);
	free(list);
	return meaning;
}

static void expect_all(int machine, const struct example *examples)
{
	for (; examples->text; examples++) {
		char *meaning = meaning_of(machine, examples->text);

		cr_expect_str_eq(meaning, examples->meaning, "%s means %s, not %s", examples->text,
				 examples->meaning, meaning);
		free(meaning);
	}
}

#define EXPECT(machine, ...) expect_all(machine, (const struct example[]){ __VA_ARGS__, { 0 } })
#define UNKNOWN "? " WHY_UNKNOWN_FORM

Test(operand, registers_are_words_of_pt_regs)
{
	static const char *const names[] = { "r15", "r14", "r13", "r12",       "rbp", "rbx",
					     "r11", "r10", "r9",  "r8",	       "rax", "rcx",
					     "rdx", "rsi", "rdi", [19] = "rsp" };
	char text[32], meaning[32];

	for (size_t i = 0; i < LENGTH(names); i++) {
		if (!names[i])
			continue;
		snprintf(text, sizeof text, "8@%%%s", names[i]);
		snprintf(meaning, sizeof meaning, "u8 r%zu:8+0", i);
		EXPECT(EM_X86_64, { text, meaning });
	}
}

Test(operand, the_size_governs_whatever_the_register_is_called)
{
	EXPECT(EM_X86_64, { "-1@%dil", "s1 r14:1+0" }, { "2@%r9w", "u2 r8:2+0" },
	       { "1@%r8l", "u1 r9:1+0" }, { "-1@%eax", "s1 r10:1+0" }, { "4@%ax", "u4 r10:4+0" },
	       { "8@%EAX", "u8 r10:8+0" }, { "1@%ah", "u1 r10:1h+0" }, { "-4@%bh", "s4 r5s1h+0" },
	       { "8f@%rax", "f8 r10:8+0" }, { "8@%rip", "u8 bias+4096" });
}

Test(operand, constants)
{
	EXPECT(EM_X86_64, { "-4@$-5", "s4 -5" }, { "1@$-1", "u1 255" }, { "-1@$200", "s1 -56" },
	       { "8@$18446744073709551615", "u8 -1" },
	       { "-8@$-9223372036854775808", "s8 -9223372036854775808" },
	       { "4@$0x1F 4@$017 4@$0b101", "u4 31, u4 15, u4 5" }, { "4@$(1<<4)+2*3", "u4 22" },
	       { "4@$1+2|1", "u4 4" }, { "4@$~0", "u4 4294967295" }, { "-4@7", "s4 7" },
	       { "4f@$0x3fc00000 4f@$1.5e+0", "f4 1069547520, f4 1069547520" },
	       { "8@$18446744073709551616", "u8 ? its number is wider than 64 bits" },
	       { "4@$1/0", "u4 " UNKNOWN }, { "4@$09", "u4 " UNKNOWN });
}

Test(operand, base_index_and_scale)
{
	EXPECT(EM_X86_64, { "-4@-4(%rbp)", "s4 [r4:8+-4]" }, { "8@(%rax)", "u8 [r10:8+0]" },
	       { "1@1(%rdi,%rsi)", "u1 [r14:8+1*r13:8+1]" }, { "8@(,%rax,8)", "u8 [8*r10:8+0]" },
	       { "4@(8*2)(%rax,%rbx,)", "u4 [r10:8+1*r5:8+16]" },
	       { "4@8(%eax,%ebx,2)", "u4 [r10:4+2*r5:4+8]32" }, { "4@268435456", "u4 [268435456]" },
	       { "4@%ds:(%rsi)", "u4 [r13:8+0]" }, { "4@(%rax,%rbx,3)", "u4 " UNKNOWN },
	       { "4@(%al)", "u4 " UNKNOWN }, { "4@(%rax)x", "u4 " UNKNOWN });
}

Test(operand, symbols)
{
	EXPECT(EM_X86_64, { "4@s(%rip)", "u4 [bias+20496]" },
	       { "4@4+s(%rip) 4@s+4(%rip)", "u4 [bias+20500], u4 [bias+20500]" },
	       { "4@(s-4)(%rip)", "u4 [bias+20492]" }, { "4@\"a b,(c\"(%rip)", "u4 [bias+20496]" },
	       { "4@_ZN1a1bE.0(%rip)", "u4 [bias+20496]" }, { "4@si(%rip)", "u4 [bias+20496]" },
	       { "8@$s+1", "u8 bias+20497" }, { "4@s(,%rax,4)", "u4 [bias+4*r10:8+20496]" },
	       { "4@s", "u4 [bias+20496]" }, { "8@$a-b", "u8 0" }, { "8@$a+b", "u8 " UNKNOWN },
	       { "8@$a*2", "u8 " UNKNOWN }, { "8@s@GOTPCREL(%rip)", "u8 [bias+16384]" },
	       { "8@no_slot@GOTPCREL(%rip)", "u8 bias+20496" },
	       { "-4@missing(%rip) 8@%rax", "s4 ? no symbol, u8 r10:8+0" });
}

Test(operand, thread_locals)
{
	EXPECT(EM_X86_64, { "-4@%fs:t@tpoff", "s4 [fs+-16]" },
	       { "4@%fs:8+t@TPOFF(,%rax,4)", "u4 [fs+4*r10:8+-8]" }, { "8@%fs:0", "u8 [fs+0]" },
	       { "4@t@dtpoff+4(%rax)", "u4 [r10:8+36]" },
	       { "8@%gs:0", "u8 ? it is in a segment that probes cannot read" },
	       { "8@t@tlsgd(%rip)", "u8 ? only the dynamic linker knows where it is" });
	EXPECT(EM_386, { "4@%gs:t@ntpoff", "u4 [gs+-16]" }, { "4@%gs:(%eax)", "u4 [gs+r10s4+0]" },
	       { "4@$t@tpoff", "u4 16" });
}

Test(operand, of_i386)
{
	EXPECT(EM_386, { "-4@8(%esp)", "s4 [r19:4+8]32" }, { "4@s@GOTOFF(%ebx)", "u4 [r5:4+16]32" },
	       { "4@s@GOT(%ebx)", "u4 [bias+16384]32" },
	       { "-8@%eax", "s8 r10:4+4294967296*r12:4+0" },
	       { "8@%ebp", "u8 ? it is in two registers, of which the note names one" },
	       { "(%eax)", "u4 [r10:4+0]32" });
}

Test(operand, intel_syntax)
{
	EXPECT(EM_X86_64,
	       { "-4@DWORD PTR -4[rbp] 8@rax -4@70000", "s4 [r4:8+-4], u8 r10:8+0, s4 70000" },
	       { "4@dword ptr [rdi + 4*rsi - 8]", "u4 [r14:8+4*r13:8+-8]" },
	       { "4@DWORD PTR s[rip+4]", "u4 [bias+20500]" },
	       { "4@DWORD PTR fs:t@tpoff[0+rax*4]", "u4 [fs+4*r10:8+-16]" },
	       { "8@OFFSET FLAT:s", "u8 bias+20496" });
}

Test(operand, lists_as_people_write_them)
{
	EXPECT(EM_X86_64, { " \t", "" },
	       { "%rdi %esi $-1 -8(%rbp) (%rax)",
		 "s8 r14:8+0, u4 r13:4+0, s8 -1, s8 [r4:8+-8], s8 [r10:8+0]" },
	       { "4@8 + s (%rip)  4@( %rax, %rbx, 4 )", "u4 [bias+20504], u4 [r10:8+4*r5:8+0]" },
	       { "-4 @ %eax, 8@%rbx", "s4 r10:4+0, u8 r5:8+0" },
	       { "8@%rdi (%rsi)", "u8 r14:8+0, s8 [r13:8+0]" },
	       { "4@(%rax 4@$1", "u4 " UNKNOWN ", u4 1" }, { "4@ 4@$1", "u4 " UNKNOWN ", u4 1" },
	       { "1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$1 1@$2 1@$3",
		 "u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 1, u1 2..." });
}

Test(operand, what_cannot_be_read_says_why)
{
	EXPECT(EM_X86_64,
	       { "4f@%xmm0 8f@%st(1)", "f4 ? " WHY_VECTOR_REGISTER ", f8 ? " WHY_VECTOR_REGISTER },
	       { "-16@(%rax)", "s8 ? it is wider than 8 bytes" },
	       { "3@(%rax)", "u8 ? no integer, float or double has its size" },
	       { "8@%cr3", "u8 ? it is in a register that probes cannot read" },
	       { "8@$----------------------------------------1", "u8 ? it is nested too deeply" });
	EXPECT(EM_PPC64, { "-4@9", "s4 ? the file is for an architecture that is not supported" });
}

Test(operand, with_the_size_of_an_array_is_its_address)
{
	EXPECT(EM_X86_64, { "6@%rax -24@%rax", "u8 r10:8+0, u8 r10:8+0" },
	       { "6@%ah", "u8 ? no integer, float or double has its size" },
	       { "100@$table", "u8 bias+20496" },
	       { "-16@%rax",
		 "s8 ? it is wider than 8 bytes; if it is an array, declare it as a pointer" });
	EXPECT(EM_386, { "6@%eax", "u4 r10:4+0" });
	EXPECT(EM_AARCH64, { "6@x1", "u8 r1:8+0" });
}

Test(operand, of_arm64)
{
	EXPECT(EM_AARCH64,
	       { "-4@x0 1@w30 8@sp 8@fp", "s4 r0:4+0, u1 r30:1+0, u8 r31:8+0, u8 r29:8+0" },
	       { "8@xzr -4@-5 4@#0x10", "u8 0, s4 -5, u4 16" },
	       { "8@[sp, 8] -4@[x29,#-20] 8@[x8]", "u8 [r31:8+8], s4 [r29:8+-20], u8 [r8:8+0]" },
	       { "8@[x0, x1] 8@[x0, x1, lsl 3]", "u8 [r0:8+1*r1:8+0], u8 [r0:8+8*r1:8+0]" },
	       { "4@[x0, w1, sxtw #2] 1@[x0, w1, uxtw]", "u4 [r0:8+4*r1s4+0], u1 [r0:8+1*r1:4+0]" },
	       { "4@[x0, #:lo12:s+4] 4@[x0, :lo12:s]", "u4 [r0:8+20], u4 [r0:8+16]" },
	       { "8@s+8", "u8 bias+20504" },
	       { "8f@1.0e+0 8f@d0", "f8 4607182418800017408, f8 ? " WHY_VECTOR_REGISTER },
	       { "x1 w2", "s8 r1:8+0, u4 r2:4+0" },
	       { "8@[x0, :got_lo12:s]", "u8 ? only the dynamic linker knows where it is" },
	       { "8@[x31]", "u8 " UNKNOWN });
}
