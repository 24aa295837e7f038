// Operands of arm64: registers, constants and [base, offset] in all its forms.
#include "common/memory.h"
#include "elf/arm64_code.h"
#include "elf/grammar.h"

// Words of pt_regs: x0 to x30, then these.
enum { FRAME_POINTER = 29, LINK_REGISTER = 30, STACK_POINTER = 31 };

enum { LOW_12_BITS = 0xfff, SHIFT_MAX = 4 };

static bool accept_register(struct scanner *scanner, struct operand_register *found)
{
	static const struct {
		const char *name;
		struct operand_register is;
	} named[] = {
		{ "sp", { .number = STACK_POINTER, .size = 8 } },
		{ "wsp", { .number = STACK_POINTER, .size = 4 } },
		{ "fp", { .number = FRAME_POINTER, .size = 8 } },
		{ "lr", { .number = LINK_REGISTER, .size = 8 } },
		{ "xzr", { .number = REGISTER_NONE, .size = 8 } },
		{ "wzr", { .number = REGISTER_NONE, .size = 4 } },
	};
	int wide = scan_numbered_word(scanner, "x", ""),
	    narrow = scan_numbered_word(scanner, "w", "");
	int number = MAX(wide, narrow);

	if (number >= 0 && number <= LINK_REGISTER) {
		*found = (struct operand_register){ .number = number, .size = wide >= 0 ? 8 : 4 };
		scanner->at += scan_word_length(scanner);
		return true;
	}
	for (size_t i = 0; i < LENGTH(named); i++)
		if (scan_accept_word(scanner, named[i].name)) {
			*found = named[i].is;
			return true;
		}
	return false;
}

static bool is_vector_register(struct scanner *scanner)
{
	for (const char *letter = "bhsdqvz"; *letter; letter++)
		if (scan_numbered_word(scanner, (char[]){ *letter, '\0' }, "") >= 0)
			return true;
	return false;
}

// "lsl 3", "sxtw", "uxtw #2"
static void parse_extension(struct scanner *scanner, struct operand *operand)
{
	if (scan_accept_word(scanner, "sxtw")) {
		operand->index.size = 4;
		operand->index.is_signed = true;
	} else if (scan_accept_word(scanner, "uxtw")) {
		operand->index.size = 4;
	} else if (!scan_accept_word(scanner, "lsl") && !scan_accept_word(scanner, "sxtx")) {
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	}
	if (scan_peek(scanner) == ']')
		return;
	scan_accept(scanner, '#');

	struct quantity shift = scan_expression(scanner);
	if (shift.biases || shift.number > SHIFT_MAX)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	else
		operand->scale_shift = shift.number;
}

// gcc reaches a file's variables through labels such as .LANCHOR0, which the linker drops. For
// these, and for a symbol that is stripped or has duplicates, the code may show the low bits.
static struct quantity scan_symbol_or_ask_code(struct scanner *scanner,
					       const struct operand *operand)
{
	const struct operand_context *context = scanner->context;
	size_t length = scan_word_length(scanner);
	const char *end = scanner->at + length;
	bool may_ask = context->image && length && *end == ']';
	struct quantity address = scan_expression(scanner);
	int offset = may_ask && scanner->failure
			     ? arm64_offset_in_page(context->image, context->site_address,
						    operand->base.number, operand->size)
			     : -1;

	if (offset < 0)
		return address;
	scanner->failure = NULL;
	scanner->at = end;
	return (struct quantity){ offset, 0 };
}

// ":lo12:symbol+4" completes the page that the base register holds. Loading moves whole pages.
static struct quantity scan_low_bits(struct scanner *scanner, const struct operand *operand)
{
	if (scan_accept_word(scanner, "tprel_lo12_nc") || scan_accept_word(scanner, "tprel_lo12"))
		scanner->use = SYMBOL_THREAD_OFFSET;
	else if (!scan_accept_word(scanner, "lo12"))
		scan_fail(scanner, "only the dynamic linker knows where it is");
	scan_expect(scanner, ':');

	struct quantity address = scanner->use == SYMBOL_ADDRESS
					  ? scan_symbol_or_ask_code(scanner, operand)
					  : scan_expression(scanner);
	return (struct quantity){ address.number & LOW_12_BITS, 0 };
}

static void parse_memory(struct scanner *scanner, struct operand *operand)
{
	operand->kind = OPERAND_MEMORY;
	if (!accept_register(scanner, &operand->base) || operand->base.number == REGISTER_NONE)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	if (scan_accept(scanner, ',')) {
		if (!accept_register(scanner, &operand->index)) {
			scan_accept(scanner, '#');
			operand_add(scanner, operand,
				    scan_accept(scanner, ':') ? scan_low_bits(scanner, operand)
							      : scan_expression(scanner));
		} else if (scan_accept(scanner, ',')) {
			parse_extension(scanner, operand);
		}
	}
	scan_expect(scanner, ']');
}

void arm64_parse(struct scanner *scanner, struct operand *operand)
{
	if (scan_accept(scanner, '[')) {
		parse_memory(scanner, operand);
	} else if (accept_register(scanner, &operand->base)) {
		operand->kind = OPERAND_VALUE;
		operand->size = operand->size ?: operand->base.size;
		operand->base.size = operand->size;
	} else if (is_vector_register(scanner)) {
		scan_fail(scanner, WHY_VECTOR_REGISTER);
	} else {
		scan_accept(scanner, '#');
		scan_constant(scanner, operand);
	}
	if (scanner->got != GOT_UNUSED)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
}
