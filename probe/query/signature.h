// Names and types for a probe's arguments, from C declarations.
#pragma once

#include "common/memory.h"
#include "elf/usdt.h"

enum parameter_kind {
	PARAMETER_UNKNOWN, // a type name that nothing defines: treated as if undeclared
	PARAMETER_INTEGER,
	PARAMETER_POINTER,
	PARAMETER_FLOAT,
	PARAMETER_STRING,	  // char *name
	PARAMETER_COUNTED_STRING, // char name[length]
};

struct parameter {
	char *name; // argN if the declaration has none; unique in its signature
	enum parameter_kind kind;
	uint8_t size; // 0 for the target's pointer size: long, size_t, any pointer
	bool is_signed;
	uint8_t char_size;    // of a string's code units: 2 for UTF-16, 4 for UTF-32; else 0
	uint8_t length_index; // of the parameter that holds a counted string's length
};

struct signature {
	char *provider, *probe; // NULL for an inline signature
	char *companion; // a probe of the provider whose semaphore must be raised too, or NULL
	size_t count;
	size_t order;	  // among the declarations of its list
	const char *file; // where it is declared; NULL for an inline signature
	unsigned line;
	bool is_in_target; // a probe of its name was seen
	struct parameter parameters[USDT_OPERANDS_MAX];
};

// A VEC of signatures, with the names of the files that were read into it.
typedef struct {
	struct signature *items;
	size_t count, capacity;
	VEC(char *) files;
} signature_list;

// Parses what stands between the parentheses of 'probe(int n, char *text)'.
int signature_parse(struct signature *signature, const char *declarations);
void signature_free(struct signature *signature);

enum { PROVIDER_FILE_SIZE_MAX = 4 << 20 };

// Appends the probes of a DTrace provider file. Problems start with "NAME:LINE: ".
// The list is kept sorted by probe name, for signature_next.
int signature_parse_providers(signature_list *list, const char *name, const char *text,
			      size_t size);
void signature_list_free(signature_list *list);

// The declarations of a probe in turn, beginning with `after` as NULL.
const struct signature *signature_next(const signature_list *list, const char *provider,
				       const char *name, const struct signature *after);
// The built-in declarations of a provider, parsed on first use.
const signature_list *signature_builtins(const char *provider);

// The probe whose semaphore must be raised with the site's, whatever signature it is given, or
// NULL.
const char *signature_companion(const signature_list *own, const struct usdt_site *site);

// The size and sign of a C integer type such as "unsigned long" or "u32"; false if it is none.
bool signature_integer_type(const char *words, size_t length, uint8_t *size, bool *is_signed);
