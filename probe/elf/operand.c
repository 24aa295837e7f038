// The part of the operand grammar that is the same everywhere: the list, and "[-]SIZE[f]@".
#include "common/memory.h"
#include "elf/grammar.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\r\n\v\f"
#define WHY_ODD_SIZE "no integer, float or double has its size"

enum { INT128_SIZE = 16 };

// Returns where the location begins, which is `text` if there is no size.
static const char *skip_size(const char *text)
{
	const char *digits = text + (*text == '-' || *text == '+');
	const char *at = digits + strspn(digits, "0123456789");

	if (at == digits)
		return text;
	at += *at == 'f';
	at += strspn(at, SPACES);
	return *at == '@' ? at + 1 : text;
}

// White space separates operands, but assembly allows it inside one too: "4@8 + table (%rip)".
static bool continues(const char *start, const char *location, const char *end, const char *next)
{
	if (!*next || *next == ',' || skip_size(next) != next)
		return false;
	if (strchr("@+-*/:$#&|^<>~", end[-1]) || strchr("@+*/&|^<>", *next))
		return true;
	if (end - location > 4 && !strncasecmp(end - 4, " ptr", 4))
		return true;
	if (*next == '-')
		return isspace((unsigned char)next[1]);
	if (*next == '(')
		return location != start && end[-1] != ')' && *location != '$' &&
		       (*location != '%' || location[strnlen(location, 3)] == ':');
	return !strncasecmp(next, "ptr ", 4) ||
	       (end - location == 6 && !strncasecmp(location, "offset", 6) && !strchr("%$", *next));
}

static char *operand_end(char *start)
{
	const char *location = skip_size(start);
	bool is_quoted = false;
	size_t depth = 0;
	char *at = start;

	for (; *at; at++) {
		if (*at == '"')
			is_quoted = !is_quoted;
		if (is_quoted)
			continue;
		depth += *at == '(' || *at == '[';
		depth -= depth && (*at == ')' || *at == ']');
		if (*at != ',' && !isspace((unsigned char)*at))
			continue;

		char *next = at + 1 + strspn(at + 1, SPACES);
		// A size begins an operand even after a bracket that was left open.
		if (depth ? skip_size(next) != next
			  : *at == ',' || !continues(start, location, at, next))
			break;
		at = next - 1;
	}
	return at;
}

void operands_split(char *list, struct usdt_site *site)
{
	while (*(list += strspn(list, SPACES ","))) {
		if (site->operand_count == USDT_OPERANDS_MAX) {
			site->has_more_operands = true;
			return;
		}
		site->operand_texts[site->operand_count++] = list;
		list = operand_end(list);
		if (*list)
			*list++ = '\0';
	}
}

void operand_give_up(struct operand *operand, const char *why)
{
	*operand = (struct operand){ .text = operand->text,
				     .kind = OPERAND_UNREADABLE,
				     .why_unreadable = why,
				     .size = operand->size,
				     .is_signed = operand->is_signed,
				     .is_float = operand->is_float,
				     .base.number = REGISTER_NONE,
				     .index.number = REGISTER_NONE,
				     .address_size = operand->address_size };
}

// Returns the size as written, or 0 if there is none. If it is not 1, 2, 4 or 8, the operand gets a
// pointer's size for now, and settle_odd_size decides later.
static unsigned long parse_size(struct scanner *scanner, struct operand *operand)
{
	char *end;

	scanner->at = skip_size(operand->text);
	if (scanner->at == operand->text)
		return 0;

	unsigned long size = strtoul(operand->text + !isdigit(*operand->text), &end, 10);
	operand->is_signed = *operand->text == '-';
	operand->is_float = *end == 'f';
	operand->size = size && size <= 8 && powerof2(size) ? size : operand->address_size;
	if (!size || (operand->is_float && size < 4))
		scan_fail(scanner, WHY_ODD_SIZE);
	return size;
}

struct operand operand_as_address(struct operand operand)
{
	if (operand.may_be_array) {
		operand.kind = OPERAND_VALUE;
		operand.why_unreadable = NULL;
		operand.size = operand.base.size = operand.address_size;
		operand.is_signed = false;
	}
	return operand;
}

// Some macros write sizeof of an array or string literal, although they pass its address.
static void settle_odd_size(struct operand *operand, unsigned long size)
{
	const char *why = size > 8 ? "it is wider than 8 bytes" : WHY_ODD_SIZE;

	operand->may_be_array = true;
	if (operand->kind != OPERAND_VALUE || operand->is_float || operand->base.first_byte ||
	    operand_is_constant(operand)) {
		operand_give_up(operand, why);
	} else if (size == INT128_SIZE) {
		// It could as well be half of an __int128, so only a declaration can tell.
		operand->kind = OPERAND_UNREADABLE;
		operand->why_unreadable =
			"it is wider than 8 bytes; if it is an array, declare it as a pointer";
	} else {
		*operand = operand_as_address(*operand);
	}
}

// Compilers print a constant with either sign, whatever its type: "1@$-1" is 255.
static void narrow_constant(struct operand *operand)
{
	int unused = 64 - 8 * operand->size;
	uint64_t top = (uint64_t)operand->displacement << unused;

	operand->displacement = operand->is_signed && !operand->is_float ? (int64_t)top >> unused
									 : (int64_t)(top >> unused);
}

void operand_parse(struct operand *operand, const char *text, const struct operand_context *context)
{
	struct scanner scanner = { .context = context };

	*operand = (struct operand){ .text = text,
				     .base.number = REGISTER_NONE,
				     .index.number = REGISTER_NONE,
				     .address_size = context->pointer_size };

	unsigned long size = parse_size(&scanner, operand);
	if (!machine_is_known(context->machine))
		scan_fail(&scanner, "the file is for an architecture that is not supported");
	else if (context->machine == EM_AARCH64)
		arm64_parse(&scanner, operand);
	else
		x86_parse(&scanner, operand);
	if (scan_peek(&scanner))
		scan_fail(&scanner, WHY_UNKNOWN_FORM);
	if (!size) {
		// Like gdb, take an operand without a size for a long. A narrower one stays
		// unsigned, because it may be a 32-bit address.
		operand->size = operand->size ?: context->pointer_size;
		operand->is_signed = operand->size == 8 ||
				     (operand_is_constant(operand) && operand->displacement < 0);
	}
	if (scanner.failure)
		operand_give_up(operand, scanner.failure);
	else if (size && size != operand->size)
		settle_odd_size(operand, size);
	else if (operand_is_constant(operand))
		narrow_constant(operand);
}
