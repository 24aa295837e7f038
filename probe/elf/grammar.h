// The assembly language of operands: what the grammars of all architectures share.
#pragma once

#include "elf/usdt.h"

#include <elf.h>

// What an operand asks about a symbol.
enum symbol_use {
	SYMBOL_ADDRESS,
	SYMBOL_FROM_GOT,      // its address less that of the global offset table
	SYMBOL_GOT_SLOT,      // the address of the word in that table that points to it
	SYMBOL_THREAD_OFFSET, // from the thread pointer
	SYMBOL_MODULE_OFFSET, // from the start of this file's block of thread-local variables
};

// The value of an expression, which is number + biases * the file's load bias. A symbol's address
// has one bias, and the difference of two addresses has none.
struct quantity {
	uint64_t number, biases;
};

enum x86_syntax { X86_SYNTAX_UNKNOWN, X86_SYNTAX_ATT, X86_SYNTAX_INTEL };

struct image;
struct symbols;

struct operand_context {
	int machine;
	uint8_t pointer_size;
	uint64_t site_address;
	enum x86_syntax syntax;
	bool is_from_gcc;
	// Returns NULL, or why the symbol is of no use.
	const char *(*resolve)(struct symbols *symbols, const char *name, size_t length,
			       enum symbol_use use, uint64_t site_address, struct quantity *result);
	struct symbols *symbols;
	const struct image *image; // or NULL
};

static inline bool machine_is_known(int machine)
{
	return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

// Splits a note's list of operands into the site's operand_texts, which point into `list`.
void operands_split(char *list, struct usdt_site *site);
void operand_parse(struct operand *operand, const char *text,
		   const struct operand_context *context);
void operand_give_up(struct operand *operand, const char *why);

struct scanner {
	const char *at;
	const struct operand_context *context;
	const char *failure; // the first reason why the operand is unreadable
	int depth;
	enum symbol_use use; // for a symbol without a suffix such as @tpoff
	bool saw_symbol;
	// Set by sym@GOTPCREL. With GOT_SLOT the sum is the address of the symbol's GOT entry. With
	// GOT_BYPASSED it has no entry, and the sum is the symbol's own address.
	enum { GOT_UNUSED, GOT_SLOT, GOT_BYPASSED } got;
};

#define WHY_UNKNOWN_FORM "its form is not known"
#define WHY_VECTOR_REGISTER "it is in a floating-point or vector register"

// Each of these skips white space first.
char scan_peek(struct scanner *scanner);
bool scan_accept(struct scanner *scanner, char wanted);
void scan_expect(struct scanner *scanner, char wanted);
size_t scan_word_length(struct scanner *scanner);
bool scan_accept_word(struct scanner *scanner, const char *word); // in either case
// The number in a word such as "r12d" or "x3", which is not consumed, or -1.
int scan_numbered_word(struct scanner *scanner, const char *prefix, const char *suffix);
void scan_fail(struct scanner *scanner, const char *why);

struct quantity scan_expression(struct scanner *scanner);
struct quantity scan_product(struct scanner *scanner);
// An integer expression, or a decimal such as 1.5e+0 if the operand is a float.
void scan_constant(struct scanner *scanner, struct operand *operand);
void operand_add(struct scanner *scanner, struct operand *operand, struct quantity quantity);

// Each architecture's grammar for what follows "SIZE@". If the operand's size is 0, the grammar
// may set it from the register's name.
void x86_parse(struct scanner *scanner, struct operand *operand);
void arm64_parse(struct scanner *scanner, struct operand *operand);
enum x86_syntax x86_syntax_of(const struct usdt_site *site);
