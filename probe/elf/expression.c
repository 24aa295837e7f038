// Words, numbers and symbols as the assembler reads them, and arithmetic on them.
#include "common/memory.h"
#include "elf/grammar.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum { NESTING_MAX = 32 };

char scan_peek(struct scanner *scanner)
{
	while (isspace((unsigned char)*scanner->at))
		scanner->at++;
	return *scanner->at;
}

bool scan_accept(struct scanner *scanner, char wanted)
{
	if (scan_peek(scanner) != wanted)
		return false;
	scanner->at++;
	return true;
}

void scan_fail(struct scanner *scanner, const char *why)
{
	if (!scanner->failure)
		scanner->failure = why;
	scanner->at = "";
}

void scan_expect(struct scanner *scanner, char wanted)
{
	if (!scan_accept(scanner, wanted))
		scan_fail(scanner, WHY_UNKNOWN_FORM);
}

static bool is_word_byte(unsigned char byte)
{
	return isalnum(byte) || byte == '_' || byte == '.' || byte == '$' || byte >= 0x80;
}

size_t scan_word_length(struct scanner *scanner)
{
	size_t length = 0;

	scan_peek(scanner);
	while (is_word_byte(scanner->at[length]))
		length++;
	return length;
}

bool scan_accept_word(struct scanner *scanner, const char *word)
{
	if (tolower((unsigned char)scan_peek(scanner)) != *word)
		return false;

	size_t length = strlen(word);
	if (strncasecmp(scanner->at, word, length) != 0 || is_word_byte(scanner->at[length]))
		return false;
	scanner->at += length;
	return true;
}

int scan_numbered_word(struct scanner *scanner, const char *prefix, const char *suffix)
{
	size_t length = scan_word_length(scanner), before = strlen(prefix), after = strlen(suffix);

	if (strncasecmp(scanner->at, prefix, before) != 0)
		return -1;

	const char *digits = scanner->at + before;
	size_t count = strspn(digits, "0123456789");
	if (!count || count > 2 || before + count + after != length ||
	    strncasecmp(digits + count, suffix, after) != 0)
		return -1;
	return strtol(digits, NULL, 10);
}

static struct quantity scan_number(struct scanner *scanner)
{
	const char *word_end = scanner->at + scan_word_length(scanner);
	bool is_binary =
		!strncasecmp(scanner->at, "0b", 2) && isdigit((unsigned char)scanner->at[2]);
	char *end;

	errno = 0;
	uint64_t number = strtoull(scanner->at + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
	scanner->at = end;
	if (errno || end != word_end)
		scan_fail(scanner, errno ? "its number is wider than 64 bits" : WHY_UNKNOWN_FORM);
	return (struct quantity){ number, 0 };
}

static enum symbol_use scan_suffix(struct scanner *scanner, bool *is_negated)
{
	if (!scan_accept(scanner, '@'))
		return scanner->use;
	if (scan_accept_word(scanner, "tpoff")) {
		*is_negated = scanner->context->machine == EM_386;
		return SYMBOL_THREAD_OFFSET;
	}
	if (scan_accept_word(scanner, "ntpoff"))
		return SYMBOL_THREAD_OFFSET;
	if (scan_accept_word(scanner, "dtpoff"))
		return SYMBOL_MODULE_OFFSET;
	if (scan_accept_word(scanner, "gotoff"))
		return SYMBOL_FROM_GOT;
	if (scan_accept_word(scanner, "gotpcrel") || scan_accept_word(scanner, "got"))
		return SYMBOL_GOT_SLOT;
	scan_fail(scanner, "only the dynamic linker knows where it is");
	return SYMBOL_ADDRESS;
}

static struct quantity scan_symbol(struct scanner *scanner)
{
	const struct operand_context *context = scanner->context;
	bool is_quoted = scan_accept(scanner, '"'), is_negated = false;
	size_t length = is_quoted ? strcspn(scanner->at, "\"") : scan_word_length(scanner);
	const char *name = scanner->at;
	struct quantity value = { 0 };

	scanner->at += length;
	if (!length || (is_quoted && !scan_accept(scanner, '"')))
		scan_fail(scanner, WHY_UNKNOWN_FORM);

	enum symbol_use use = scan_suffix(scanner, &is_negated);
	if (scanner->failure)
		return value;
	scanner->saw_symbol = true;

	const char *why = context->resolve(context->symbols, name, length, use,
					   context->site_address, &value);
	if (use == SYMBOL_GOT_SLOT) {
		// The linker never reads a note's text, so a symbol that only a probe uses has no
		// GOT entry. Its own address serves instead.
		scanner->got = why ? GOT_BYPASSED : GOT_SLOT;
		if (why)
			why = context->resolve(context->symbols, name, length, SYMBOL_ADDRESS,
					       context->site_address, &value);
	}
	if (why)
		scan_fail(scanner, why);
	return is_negated ? (struct quantity){ -value.number, 0 } : value;
}

static struct quantity combine(struct scanner *scanner, struct quantity a, char sign,
			       struct quantity b)
{
	if (sign == '+')
		return (struct quantity){ a.number + b.number, a.biases + b.biases };
	if (sign == '-')
		return (struct quantity){ a.number - b.number, a.biases - b.biases };
	if (!a.biases && !b.biases) {
		int64_t divisor = b.number;

		if (sign == '*')
			return (struct quantity){ a.number * b.number, 0 };
		if (sign == '/' && divisor > 0)
			return (struct quantity){ (int64_t)a.number / divisor, 0 };
		if ((sign == '<' || sign == '>') && b.number < 64)
			return (struct quantity){ sign == '<' ? a.number << b.number
							      : a.number >> b.number,
						  0 };
		if (sign == '&' || sign == '|')
			return (struct quantity){ sign == '&' ? a.number & b.number
							      : a.number | b.number,
						  0 };
		if (sign == '^')
			return (struct quantity){ a.number ^ b.number, 0 };
	}
	scan_fail(scanner, WHY_UNKNOWN_FORM);
	return a;
}

static struct quantity scan_factor(struct scanner *scanner)
{
	struct quantity value = { 0 };

	if (++scanner->depth > NESTING_MAX) {
		scan_fail(scanner, "it is nested too deeply");
	} else if (scan_accept(scanner, '-')) {
		value = combine(scanner, value, '-', scan_factor(scanner));
	} else if (scan_accept(scanner, '~')) {
		value = combine(scanner, (struct quantity){ UINT64_MAX, 0 }, '^',
				scan_factor(scanner));
	} else if (scan_accept(scanner, '+')) {
		value = scan_factor(scanner);
	} else if (scan_accept(scanner, '(')) {
		value = scan_expression(scanner);
		scan_expect(scanner, ')');
	} else {
		value = isdigit((unsigned char)*scanner->at) ? scan_number(scanner)
							     : scan_symbol(scanner);
	}
	scanner->depth--;
	return value;
}

static struct quantity scan_level(struct scanner *scanner, const char *signs,
				  struct quantity (*scan_part)(struct scanner *))
{
	struct quantity value = scan_part(scanner);

	for (char sign; (sign = scan_peek(scanner)) && strchr(signs, sign);) {
		scanner->at++;
		if (sign == '<' || sign == '>')
			scan_expect(scanner, sign);
		value = combine(scanner, value, sign, scan_part(scanner));
	}
	return value;
}

struct quantity scan_product(struct scanner *scanner)
{
	return scan_level(scanner, "*/<>", scan_factor);
}

// Unlike C, the assembler binds these more tightly than a sum.
static struct quantity scan_bits(struct scanner *scanner)
{
	return scan_level(scanner, "&|^", scan_product);
}

struct quantity scan_expression(struct scanner *scanner)
{
	return scan_level(scanner, "+-", scan_bits);
}

void operand_add(struct scanner *scanner, struct operand *operand, struct quantity quantity)
{
	uint64_t biases = operand->adds_load_bias + quantity.biases;

	if (biases > 1)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
	operand->adds_load_bias = biases;
	operand->displacement = operand->displacement + quantity.number;
}

static bool scan_decimal(struct scanner *scanner, struct operand *operand)
{
	scan_peek(scanner);

	char *end;
	double number = strtod(scanner->at, &end);
	float narrow = number;
	uint32_t narrow_bits;

	if (end == scanner->at || *end || !strchr(scanner->at, '.'))
		return false;
	scanner->at = end;
	memcpy(&operand->displacement, &number, sizeof number);
	memcpy(&narrow_bits, &narrow, sizeof narrow);
	if (operand->size == sizeof narrow)
		operand->displacement = narrow_bits;
	return true;
}

void scan_constant(struct scanner *scanner, struct operand *operand)
{
	operand->kind = OPERAND_VALUE;
	if (!operand->is_float || !scan_decimal(scanner, operand))
		operand_add(scanner, operand, scan_expression(scanner));
	if (scanner->got != GOT_UNUSED)
		scan_fail(scanner, WHY_UNKNOWN_FORM);
}
