// Names and types for a probe's arguments, from C declarations.
#pragma once

#include "bpf/step.h"
#include "elf/usdt.h"
#include "query/name_index.h"

struct parameter {
	char *name;		 // argN if the declaration has none; unique in its signature
	const struct type *type; // TYPE_UNDECLARED if it has none, or one that nothing defines
	char *undefined_type;	 // the name of the latter, such as "enum op"; or NULL
	// A struct or a long double that is passed by value, and so is TYPE_UNDECLARED too; or
	// NULL.
	const struct type *wide_type;
};

struct signature {
	char *provider, *probe; // NULL for an inline signature
	char *companion; // a probe of the provider whose semaphore must be raised too, or NULL
	char *required_symbol; // it applies only to a file that exports this; or NULL
	size_t count;
	size_t order;	  // among the declarations of its list
	const char *file; // where it is declared; NULL for an inline signature
	unsigned line;
	struct parameter parameters[USDT_OPERANDS_MAX];
	type_pool types; // of an inline signature; those of a file belong to its list
};

// "#pragma usdtprobe span NAME START END ..."; docs/spans.md describes it.
struct span_declaration {
	char *provider, *name;
	char *probes[ROLE_COUNT]; // by their enum span_role; only START and END must be there
	char *start_signature;	  // names START's arguments in this span alone; or NULL
	bool is_single;
};

// A VEC of signatures, with the names of the files that were read into it.
typedef struct {
	struct signature *items;
	size_t count, capacity;
	VEC(char *) files;
	VEC(const char *) files_of_types; // those that have types and no provider
	type_pool types;
	struct name_index names;
	VEC(struct span_declaration) spans;
} signature_list;

// Parses what stands between the parentheses of 'probe(int n, char *text)'.
int signature_parse(struct signature *signature, const char *declarations);
void signature_free(struct signature *signature);

enum { PROVIDER_FILE_SIZE_MAX = 4 << 20 };

// Appends the probes of a DTrace provider file. Messages start with "NAME:LINE: ".
// The list is kept sorted by probe name, for signature_next.
int signature_parse_providers(signature_list *list, const char *name, const char *text,
			      size_t size);
void signature_list_free(signature_list *list);

// The declarations of a probe in turn, beginning with `after` as NULL.
const struct signature *signature_next(const signature_list *list, const char *provider,
				       const char *name, const struct signature *after);
// The built-in declarations of a provider, parsed on first use. Any thread may call it.
const signature_list *signature_builtins(const char *provider);

// The built-in declarations of one provider after another that declares spans. Start
// with `*index` as 0; NULL ends them.
const signature_list *signature_next_builtins_with_spans(size_t *index);

// These look in the user's declarations, and then in the provider's built-in ones. They return NULL
// for a name that neither has. A type's name is written like "enum op" or "op_t".
const struct type *signature_find_enum(const signature_list *own, const char *provider,
				       const char *name);
const struct type *signature_find_type(const signature_list *own, const char *provider,
				       const char *name);
const struct enumerator *signature_find_enumerator(const signature_list *own, const char *provider,
						   const char *name);

// The probe whose semaphore must be raised with the site's, whatever signature it is given, or
// NULL.
const char *signature_companion(const signature_list *own, const struct usdt_site *site);
