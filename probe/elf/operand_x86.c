// Operands of x86-64 and i386, in AT&T syntax and as -masm=intel writes them.
#include "common/memory.h"
#include "elf/grammar.h"

#include <string.h>

// Words of the x86-64 pt_regs, which an i386 process has too.
enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, IP = 16, SP = 19 };

// Linux maps nothing this low.
enum { LOWEST_ADDRESS = 4096 };

static const struct {
	int8_t number;
	const char *names[6]; // for 8, 4, 2 and 1 bytes, the second byte, and an alias for 1
} registers[] = {
	{ AX, { "rax", "eax", "ax", "al", "ah" } },
	{ BX, { "rbx", "ebx", "bx", "bl", "bh" } },
	{ CX, { "rcx", "ecx", "cx", "cl", "ch" } },
	{ DX, { "rdx", "edx", "dx", "dl", "dh" } },
	{ SI, { "rsi", "esi", "si", "sil" } },
	{ DI, { "rdi", "edi", "di", "dil" } },
	{ BP, { "rbp", "ebp", "bp", "bpl" } },
	{ SP, { "rsp", "esp", "sp", "spl" } },
	{ IP, { "rip", "eip" } },
	{ R8, { "r8", "r8d", "r8w", "r8b", NULL, "r8l" } },
	{ R9, { "r9", "r9d", "r9w", "r9b", NULL, "r9l" } },
	{ R10, { "r10", "r10d", "r10w", "r10b", NULL, "r10l" } },
	{ R11, { "r11", "r11d", "r11w", "r11b", NULL, "r11l" } },
	{ R12, { "r12", "r12d", "r12w", "r12b", NULL, "r12l" } },
	{ R13, { "r13", "r13d", "r13w", "r13b", NULL, "r13l" } },
	{ R14, { "r14", "r14d", "r14w", "r14b", NULL, "r14l" } },
	{ R15, { "r15", "r15d", "r15w", "r15b", NULL, "r15l" } },
};

static bool is_i386(const struct scanner *scanner)
{
	return scanner->context->machine == EM_386;
}

static bool accept_register_name(struct scanner *scanner, struct operand_register *found)
{
	static const uint8_t sizes[] = { 8, 4, 2, 1, 1, 1 };
	char word[8] = "";
	size_t length = scan_word_length(scanner);

	for (size_t i = 0; i < length && length < sizeof word; i++)
		word[i] = scanner->at[i] | ('a' - 'A');
	for (size_t i = 0; i < LENGTH(registers); i++)
		for (size_t form = 0; form < LENGTH(sizes); form++) {
			const char *name = registers[i].names[form];

			if (!name || *name != *word || strcmp(name, word) != 0)
				continue;
			scanner->at += length;
			*found = (struct operand_register){ .number = registers[i].number,
							    .size = sizes[form],
							    .first_byte = form == 4 };
			return true;
		}
	return false;
}

static bool is_vector_register(struct scanner *scanner)
{
	static const char *const prefixes[] = { "xmm", "ymm", "zmm", "mm" };

	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (scan_numbered_word(scanner, prefixes[i], "") >= 0)
			return true;
	return scan_accept_word(scanner, "st");
}

static bool accept_register(struct scanner *scanner, struct operand_register *found)
{
	bool has_prefix = scan_accept(scanner, '%');

	// In AT&T syntax "si" is a symbol.
	if (!has_prefix && scanner->context->syntax != X86_SYNTAX_INTEL)
		return false;
	if (accept_register_name(scanner, found))
		return true;
	if (is_vector_register(scanner))
		scan_fail(scanner, WHY_VECTOR_REGISTER);
	else if (has_prefix)
		scan_fail(scanner, "it is in a register that probes cannot read");
	return false;
}

static bool accept_segment(struct scanner *scanner, struct operand *operand)
{
	bool has_prefix = scan_peek(scanner) == '%';
	const char *name = scanner->at + has_prefix;

	if (strnlen(name, 3) < 3 || !strchr("cdefgs", name[0]) || strncmp(name + 1, "s:", 2) != 0)
		return false;
	scanner->at = name + 3;
	if (*name == (is_i386(scanner) ? 'g' : 'f'))
		operand->thread_base = is_i386(scanner) ? THREAD_BASE_GS_32 : THREAD_BASE_FS;
	else if (*name == 'f' || *name == 'g')
		scan_fail(scanner, "it is in a segment that probes cannot read");
	return true;
}

static void add_site_address(struct scanner *scanner, struct operand *operand)
{
	operand_add(scanner, operand, (struct quantity){ scanner->context->site_address, 1 });
}

// On i386 a 64-bit value takes two registers, and the note names only the one with the low half.
// gcc keeps the high half in the next register of its own numbering.
static void add_high_half(struct scanner *scanner, struct operand *operand)
{
	static const int8_t order[] = { AX, DX, CX, BX, SI, DI, BP };
	const int8_t *low = memchr(order, operand->base.number, sizeof order - 1);

	operand->base.size = 4;
	if (!low || !scanner->context->is_from_gcc) {
		scan_fail(scanner, "it is in two registers, of which the note names one");
		return;
	}
	operand->index = (struct operand_register){ .number = low[1], .size = 4 };
	operand->scale_shift = 32;
}

// <sys/sdt.h> says that the size governs, whichever of its names the register goes by.
static void finish_register(struct scanner *scanner, struct operand *operand)
{
	struct operand_register *base = &operand->base;

	operand->kind = OPERAND_VALUE;
	operand->size = operand->size ?: base->size;
	// Compilers name a register by the size of its value, so a real 4-byte value would be in
	// %eax. "4@%rax" may instead be the address of a 4-byte array, such as the string "get".
	operand->may_be_array =
		base->size == 8 && operand->size < 8 && !operand->is_signed && !operand->is_float;
	if (base->number == IP) {
		*base = (struct operand_register){ .number = REGISTER_NONE };
		add_site_address(scanner, operand);
	} else if (base->first_byte) {
		base->is_signed = operand->is_signed;
	} else if (is_i386(scanner) && operand->size == 8) {
		add_high_half(scanner, operand);
	} else {
		base->size = operand->size;
	}
}

static void scan_scale(struct scanner *scanner, struct operand *operand)
{
	struct quantity scale = scan_product(scanner);

	if (scale.biases || !scale.number || scale.number > 8 || !powerof2(scale.number))
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	else
		operand->scale_shift = __builtin_ctzll(scale.number);
}

static void finish_memory(struct scanner *scanner, struct operand *operand)
{
	struct operand_register *base = &operand->base, *index = &operand->index;

	operand->kind = scanner->got == GOT_BYPASSED ? OPERAND_VALUE : OPERAND_MEMORY;
	if (base->size == 4 || index->size == 4)
		operand->address_size = 4;
	if (base->size % 4 || index->size % 4 || index->number == IP)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	if (base->number == IP && !scanner->saw_symbol)
		add_site_address(scanner, operand);
	// With a symbol, these registers only lead to the address that is already in the sum.
	if (base->number == IP || scanner->got != GOT_UNUSED)
		*base = (struct operand_register){ .number = REGISTER_NONE };
	// Offsets from the thread pointer are negative, and must stay so in a 64-bit sum.
	if (operand->thread_base == THREAD_BASE_GS_32) {
		base->is_signed = index->is_signed = true;
		operand->displacement = (int32_t)operand->displacement;
		operand->address_size = 8;
	}
}

static bool at_register_list(const struct scanner *scanner)
{
	struct scanner ahead = *scanner;

	return scan_accept(&ahead, '(') && (scan_peek(&ahead) == '%' || scan_peek(&ahead) == ',');
}

// displacement(base, index, scale), any part of which may be missing
static void parse_att_memory(struct scanner *scanner, struct operand *operand)
{
	if (!at_register_list(scanner))
		operand_add(scanner, operand, scan_expression(scanner));
	if (scan_accept(scanner, '(')) {
		accept_register(scanner, &operand->base);
		if (scan_accept(scanner, ',') &&
		    (!accept_register(scanner, &operand->index) || scan_accept(scanner, ',')) &&
		    scan_peek(scanner) != ')')
			scan_scale(scanner, operand);
		scan_expect(scanner, ')');
	}
	finish_memory(scanner, operand);
}

static void parse_intel_term(struct scanner *scanner, struct operand *operand)
{
	struct operand_register found;
	// clang puts the scale first: "4*rsi".
	bool is_scaled =
		scan_peek(scanner) && strchr("1248", *scanner->at) && scanner->at[1] == '*';

	if (is_scaled) {
		operand->scale_shift = __builtin_ctz(*scanner->at - '0');
		scanner->at += 2;
	}
	if (!accept_register(scanner, &found)) {
		if (is_scaled)
			scan_fail(scanner, WHY_UNKNOWN_FORM);
		operand_add(scanner, operand, scan_product(scanner));
		return;
	}
	if (scan_accept(scanner, '*')) {
		is_scaled = true;
		scan_scale(scanner, operand);
	}
	if (!is_scaled && operand->base.number == REGISTER_NONE)
		operand->base = found;
	else if (operand->index.number == REGISTER_NONE)
		operand->index = found;
	else
		scan_fail(scanner, WHY_UNKNOWN_FORM);
}

// gcc's "table[rip+4]" and "-4[rbp]", and clang's "[rdi + 4*rsi - 8]"
static void parse_intel_memory(struct scanner *scanner, struct operand *operand)
{
	accept_segment(scanner, operand);
	if (scan_peek(scanner) != '[')
		operand_add(scanner, operand, scan_expression(scanner));
	if (scan_accept(scanner, '[')) {
		do
			parse_intel_term(scanner, operand);
		while (scan_accept(scanner, '+') || scan_peek(scanner) == '-');
		scan_expect(scanner, ']');
	}
	finish_memory(scanner, operand);
}

static void parse_intel(struct scanner *scanner, struct operand *operand)
{
	const char *start = scanner->at;

	scanner->at += scan_word_length(scanner);
	if (scan_accept_word(scanner, "ptr")) {
		parse_intel_memory(scanner, operand);
		return;
	}
	scanner->at = start;
	if (strchr(start, '[')) {
		parse_intel_memory(scanner, operand);
	} else if (accept_register(scanner, &operand->base)) {
		finish_register(scanner, operand);
	} else {
		if (scan_accept_word(scanner, "offset") && scan_accept_word(scanner, "flat"))
			scan_expect(scanner, ':');
		scan_constant(scanner, operand);
	}
}

void x86_parse(struct scanner *scanner, struct operand *operand)
{
	if (scanner->context->syntax == X86_SYNTAX_INTEL) {
		parse_intel(scanner, operand);
	} else if (scan_accept(scanner, '$')) {
		scan_constant(scanner, operand);
	} else if (accept_segment(scanner, operand)) {
		parse_att_memory(scanner, operand);
	} else if (accept_register(scanner, &operand->base)) {
		finish_register(scanner, operand);
	} else {
		parse_att_memory(scanner, operand);
		// Nothing is mapped at so low an address, so this is a constant without its "$".
		if (operand->base.number == REGISTER_NONE &&
		    operand->index.number == REGISTER_NONE && !operand->adds_load_bias &&
		    !scanner->saw_symbol && operand->displacement < LOWEST_ADDRESS)
			operand->kind = OPERAND_VALUE;
	}
}

enum x86_syntax x86_syntax_of(const struct usdt_site *site)
{
	enum x86_syntax syntax = X86_SYNTAX_UNKNOWN;

	for (size_t i = 0; i < site->operand_count; i++) {
		const char *text = site->operand_texts[i], *sign = strchr(text, '@');
		struct scanner scanner = { .at = sign ? sign + 1 : text };
		struct operand_register unused;

		if (strchr(text, '%') || *scanner.at == '$')
			return X86_SYNTAX_ATT;
		if (strchr(text, '[') || strcasestr(text, " ptr ") || strcasestr(text, "offset ") ||
		    (accept_register_name(&scanner, &unused) && !*scanner.at))
			syntax = X86_SYNTAX_INTEL;
	}
	return syntax;
}
