#include "query/c_declaration.h"

#include <ctype.h>
#include <limits.h>
#include <stdint.h>
#include <uthash.h>

enum { POINTER_SIZED = 0, NESTING_MAX = 16 };

struct c_type {
	enum parameter_kind kind;
	uint8_t size;
	bool is_signed, is_char, is_void;
	uint8_t char_size; // as in struct parameter
};

struct c_typedef {
	struct c_type type;
	UT_hash_handle hh;
};

struct declaration {
	struct c_type type;
	const struct c_token *name;
	const struct c_token *length;	    // the word in "name[length]"
	const struct c_token *unknown_word; // that stands for the type
};

#define SIGNED(bytes)                                                         \
	{                                                                     \
		.kind = PARAMETER_INTEGER, .size = (bytes), .is_signed = true \
	}
#define UNSIGNED(bytes)                                    \
	{                                                  \
		.kind = PARAMETER_INTEGER, .size = (bytes) \
	}
#define CHARACTER(bytes, has_sign)                                                   \
	{                                                                            \
		.kind = PARAMETER_INTEGER, .size = (bytes), .is_signed = (has_sign), \
		.is_char = true                                                      \
	}
#define OTHER(its_kind, bytes)                      \
	{                                           \
		.kind = (its_kind), .size = (bytes) \
	}

// Names that a provider file may use without declaring them, with their sizes on Linux.
static const struct {
	const char *name;
	struct c_type type;
} standard_types[] = {
	{ "void", { .is_void = true } },
	{ "string", OTHER(PARAMETER_STRING, POINTER_SIZED) },
	{ "caddr_t", OTHER(PARAMETER_POINTER, POINTER_SIZED) },
	{ "float", OTHER(PARAMETER_FLOAT, 4) },
	{ "char8_t", CHARACTER(1, false) },
	{ "char16_t", CHARACTER(2, false) },
	{ "char32_t", CHARACTER(4, false) },
	{ "wchar_t", CHARACTER(4, WCHAR_MIN < 0) },
	{ "bool", UNSIGNED(1) },
	{ "_Bool", UNSIGNED(1) },
	{ "size_t", UNSIGNED(POINTER_SIZED) },
	{ "ssize_t", SIGNED(POINTER_SIZED) },
	{ "uintptr_t", UNSIGNED(POINTER_SIZED) },
	{ "intptr_t", SIGNED(POINTER_SIZED) },
	{ "ptrdiff_t", SIGNED(POINTER_SIZED) },
	{ "int8_t", SIGNED(1) },
	{ "int16_t", SIGNED(2) },
	{ "int32_t", SIGNED(4) },
	{ "int64_t", SIGNED(8) },
	{ "uint8_t", UNSIGNED(1) },
	{ "uint16_t", UNSIGNED(2) },
	{ "uint32_t", UNSIGNED(4) },
	{ "uint64_t", UNSIGNED(8) },
	{ "s8", SIGNED(1) },
	{ "s16", SIGNED(2) },
	{ "s32", SIGNED(4) },
	{ "s64", SIGNED(8) },
	{ "i8", SIGNED(1) },
	{ "i16", SIGNED(2) },
	{ "i32", SIGNED(4) },
	{ "i64", SIGNED(8) },
	{ "u8", UNSIGNED(1) },
	{ "u16", UNSIGNED(2) },
	{ "u32", UNSIGNED(4) },
	{ "u64", UNSIGNED(8) },
	{ "intmax_t", SIGNED(8) },
	{ "uintmax_t", UNSIGNED(8) },
	{ "uchar_t", UNSIGNED(1) },
	{ "ushort_t", UNSIGNED(2) },
	{ "uint_t", UNSIGNED(4) },
	{ "ulong_t", UNSIGNED(POINTER_SIZED) },
	{ "u_char", UNSIGNED(1) },
	{ "u_short", UNSIGNED(2) },
	{ "u_int", UNSIGNED(4) },
	{ "u_long", UNSIGNED(POINTER_SIZED) },
	{ "ushort", UNSIGNED(2) },
	{ "uint", UNSIGNED(4) },
	{ "ulong", UNSIGNED(POINTER_SIZED) },
	{ "pid_t", SIGNED(4) },
	{ "uid_t", UNSIGNED(4) },
	{ "gid_t", UNSIGNED(4) },
	{ "mode_t", UNSIGNED(4) },
	{ "off_t", SIGNED(8) },
	{ "time_t", SIGNED(8) },
	{ "hrtime_t", SIGNED(8) },
	{ "ktime_t", SIGNED(8) },
	{ "time64_t", SIGNED(8) },
	{ "loff_t", SIGNED(8) },
	{ "off64_t", SIGNED(8) },
	{ "blkcnt_t", SIGNED(8) },
	{ "longlong_t", SIGNED(8) },
	{ "quad_t", SIGNED(8) },
	{ "ino64_t", UNSIGNED(8) },
	{ "u_longlong_t", UNSIGNED(8) },
	{ "u_quad_t", UNSIGNED(8) },
	{ "u_int64_t", UNSIGNED(8) },
	{ "clock_t", SIGNED(POINTER_SIZED) },
	{ "suseconds_t", SIGNED(POINTER_SIZED) },
	{ "blksize_t", SIGNED(POINTER_SIZED) },
	{ "clockid_t", SIGNED(4) },
	{ "key_t", SIGNED(4) },
	{ "key_serial_t", SIGNED(4) },
	{ "mqd_t", SIGNED(4) },
	{ "rwf_t", SIGNED(4) },
	{ "error_t", SIGNED(4) },
	{ "sig_atomic_t", SIGNED(4) },
	{ "id_t", UNSIGNED(4) },
	{ "qid_t", UNSIGNED(4) },
	{ "socklen_t", UNSIGNED(4) },
	{ "useconds_t", UNSIGNED(4) },
	{ "u_int32_t", UNSIGNED(4) },
	{ "umode_t", UNSIGNED(2) },
	{ "u_int16_t", UNSIGNED(2) },
	{ "u_int8_t", UNSIGNED(1) },
};

static bool skip_qualifier(struct c_cursor *cursor)
{
	if (c_accept(cursor, "__attribute__"))
		return !c_token_is(cursor->at, "(") || !c_skip_group(cursor);
	return c_accept(cursor, "const") || c_accept(cursor, "volatile") ||
	       c_accept(cursor, "register") || c_accept(cursor, "restrict") ||
	       c_accept(cursor, "__restrict") || c_accept(cursor, "__restrict__") ||
	       c_accept(cursor, "userland");
}

static void drop_prefix(struct c_token *word, const char *prefix)
{
	size_t length = strlen(prefix);

	if (word->length > length && !memcmp(word->text, prefix, length)) {
		word->text += length;
		word->length -= length;
	}
}

static bool find_type(struct c_typedef *typedefs, const struct c_token *name, struct c_type *type)
{
	struct c_typedef *own;

	HASH_FIND(hh, typedefs, name->text, name->length, own);
	if (own) {
		*type = own->type;
		return true;
	}

	// The kernel's and glibc's own names, such as __u32 and __kernel_loff_t, mean the same.
	struct c_token plain = *name;
	drop_prefix(&plain, "__");
	if (plain.text != name->text)
		drop_prefix(&plain, "kernel_");
	for (size_t i = 0; i < LENGTH(standard_types); i++)
		if (c_token_is(&plain, standard_types[i].name)) {
			*type = standard_types[i].type;
			return true;
		}
	return false;
}

// "unsigned long int" and the like, in any order. Returns 0 if there is none.
static int parse_keywords(struct c_cursor *cursor, struct c_type *type)
{
	enum { CHAR, SHORT, INT, LONG, IS_SIGNED, IS_UNSIGNED, DOUBLE, INT128, KEYWORD_COUNT };
	static const char *const keywords[] = { "char",	  "short",    "int",	"long",
						"signed", "unsigned", "double", "__int128" };
	size_t seen[KEYWORD_COUNT] = { 0 }, total = 0;

	for (size_t i = 0; i < KEYWORD_COUNT;) {
		bool found = c_accept(cursor, keywords[i]);

		seen[i] += found;
		total += found;
		i = found || (i == KEYWORD_COUNT - 1 && skip_qualifier(cursor)) ? 0 : i + 1;
	}

	size_t signs = seen[IS_SIGNED] + seen[IS_UNSIGNED];
	if (!total)
		return 0;
	if (signs > 1 || seen[LONG] > 2 || seen[CHAR] + seen[INT] + seen[DOUBLE] > 1 ||
	    seen[CHAR] + seen[SHORT] + !!seen[LONG] > 1 || (seen[DOUBLE] && signs + seen[SHORT]))
		return c_fail(cursor, "these words make no C type");
	*type = (struct c_type){ .kind = PARAMETER_INTEGER,
				 .size = 4,
				 .is_signed = !seen[IS_UNSIGNED] };
	if (seen[INT128] || (seen[DOUBLE] && seen[LONG]))
		*type = (struct c_type){ .kind = PARAMETER_UNKNOWN };
	else if (seen[DOUBLE])
		*type = (struct c_type)OTHER(PARAMETER_FLOAT, 8);
	else if (seen[CHAR] && !signs)
		*type = (struct c_type)CHARACTER(1, CHAR_MIN < 0);
	else if (seen[CHAR] || seen[SHORT])
		type->size = seen[CHAR] ? 1 : 2;
	else if (seen[LONG])
		type->size = seen[LONG] == 2 ? 8 : POINTER_SIZED;
	return 1;
}

static int parse_type(struct c_cursor *cursor, struct c_typedef *typedefs,
		      struct declaration *declaration)
{
	int status = parse_keywords(cursor, &declaration->type);

	if (status)
		return MIN(status, 0);
	// An enum's size and sign are the compiler's choice, so the note knows best.
	if (c_accept(cursor, "struct") || c_accept(cursor, "union") || c_accept(cursor, "enum") ||
	    c_accept(cursor, "class")) {
		cursor->at += cursor->at->kind == C_WORD;
		return c_token_is(cursor->at, "{") ? c_skip_group(cursor) : 0;
	}
	if (cursor->at->kind != C_WORD)
		return c_unexpected(cursor, "a type such as 'int' or 'char *'");
	// std::size_t is size_t, but no other C++ name is the C one.
	if (c_token_is(cursor->at, "std") && c_token_is(cursor->at + 1, "::") &&
	    cursor->at[2].kind == C_WORD && !c_token_is(cursor->at + 2, "string"))
		cursor->at += 2;

	const struct c_token *word = cursor->at++;
	if (!c_token_is(cursor->at, "::") && !find_type(typedefs, word, &declaration->type))
		declaration->unknown_word = word;
	while (c_accept(cursor, "::"))
		cursor->at += cursor->at->kind == C_WORD;
	return 0;
}

static void point_to(struct c_type *type)
{
	*type = (struct c_type){ .kind = type->is_char ? PARAMETER_STRING : PARAMETER_POINTER,
				 .char_size = type->is_char && type->size > 1 ? type->size : 0 };
}

// What follows the type: "*name", "name[length]", "(*name)(int)", or nothing.
static int parse_declarator(struct c_cursor *cursor, struct declaration *declaration, int depth)
{
	struct c_type *type = &declaration->type;

	for (;;)
		if (c_accept(cursor, "*") || c_accept(cursor, "&"))
			point_to(type);
		else if (!skip_qualifier(cursor))
			break;
	if (cursor->at->kind == C_WORD) {
		declaration->name = cursor->at++;
	} else if (depth < NESTING_MAX && c_token_is(cursor->at, "(") &&
		   c_token_is(cursor->at + 1, "*")) {
		cursor->at++;
		if (parse_declarator(cursor, declaration, depth + 1))
			return -1;
		if (!c_accept(cursor, ")"))
			return c_unexpected(cursor, "')'");
	}
	while (c_token_is(cursor->at, "[") || c_token_is(cursor->at, "(")) {
		bool is_array = c_token_is(cursor->at, "[");
		bool holds_text =
			type->is_char || (type->kind == PARAMETER_INTEGER && type->size == 1);

		if (is_array && holds_text && cursor->at[1].kind == C_WORD &&
		    c_token_is(cursor->at + 2, "]"))
			declaration->length = cursor->at + 1;
		type->is_char &= is_array;
		point_to(type);
		if (c_skip_group(cursor))
			return -1;
	}
	while (skip_qualifier(cursor))
		;
	return 0;
}

int c_parse_typedef(struct c_cursor *cursor, struct c_typedef **typedefs)
{
	struct declaration base = { 0 };

	if (parse_type(cursor, *typedefs, &base))
		return -1;
	do {
		struct declaration declaration = base;
		struct c_typedef *entry;

		if (parse_declarator(cursor, &declaration, 0))
			return -1;
		if (!declaration.name)
			continue;
		HASH_FIND(hh, *typedefs, declaration.name->text, declaration.name->length, entry);
		if (!entry) {
			entry = xcalloc(1, sizeof *entry);
			HASH_ADD_KEYPTR(hh, *typedefs, declaration.name->text,
					declaration.name->length, entry);
		}
		entry->type = declaration.type;
	} while (c_accept(cursor, ","));
	return c_accept(cursor, ";") ? 0 : c_unexpected(cursor, "';' after this typedef");
}

void c_typedefs_free(struct c_typedef *typedefs)
{
	struct c_typedef *entry = typedefs;

	HASH_CLEAR(hh, typedefs);
	for (struct c_typedef *next; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}

static int find_parameter(const struct signature *signature, const char *name, size_t length)
{
	for (size_t i = 0; i < signature->count; i++) {
		const char *other = signature->parameters[i].name;

		if (other && !strncmp(other, name, length) && !other[length])
			return i;
	}
	return -1;
}

// On the command line, 'probe(id, text)' names the arguments and leaves their types to the note.
static const struct c_token *name_of(const struct c_cursor *cursor,
				     const struct declaration *declaration)
{
	const struct c_token *word = declaration->unknown_word;

	if (declaration->name || cursor->file || !word ||
	    declaration->type.kind != PARAMETER_UNKNOWN)
		return declaration->name;

	bool looks_like_type =
		isupper((unsigned char)*word->text) ||
		(word->length > 2 && !memcmp(word->text + word->length - 2, "_t", 2));
	return looks_like_type ? NULL : word;
}

static int add_parameter(struct c_cursor *cursor, struct signature *signature,
			 const struct declaration *declaration)
{
	const struct c_token *name = name_of(cursor, declaration);
	bool is_taken = name && find_parameter(signature, name->text, name->length) >= 0;

	if (declaration->type.is_void)
		return c_fail(cursor, "an argument cannot be void; a pointer is 'void *'");
	if (signature->count == USDT_OPERANDS_MAX)
		return c_fail(cursor, "a probe has at most %d arguments", USDT_OPERANDS_MAX);
	// dtrace takes no notice of names, so provider files do repeat them.
	if (is_taken && !cursor->file)
		return c_fail(cursor, "two arguments are named '%.*s'", C_TOKEN_TEXT(name));
	signature->parameters[signature->count++] = (struct parameter){
		.name = name && !is_taken ? xstrndup(name->text, name->length) : NULL,
		.kind = declaration->type.kind,
		.size = declaration->type.size,
		.is_signed = declaration->type.is_signed,
		.char_size = declaration->type.char_size,
	};
	return 0;
}

static void name_the_unnamed(struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		if (signature->parameters[i].name)
			continue;

		char *name = xasprintf("arg%zu", i);
		while (find_parameter(signature, name, strlen(name)) >= 0) {
			char *longer = xasprintf("%s_", name);

			free(name);
			name = longer;
		}
		signature->parameters[i].name = name;
	}
}

static int link_length(struct c_cursor *cursor, struct signature *signature,
		       struct parameter *string, const struct c_token *word)
{
	int index = find_parameter(signature, word->text, word->length);

	// In a file it may be a constant from a header: an array of a fixed size.
	if (index < 0 && cursor->file)
		return 0;
	if (index < 0)
		return c_fail(cursor, "the length of '%s' is '%.*s', but no argument has that name",
			      string->name, C_TOKEN_TEXT(word));

	enum parameter_kind kind = signature->parameters[index].kind;
	if (kind != PARAMETER_INTEGER && kind != PARAMETER_UNKNOWN)
		return c_fail(cursor, "the length of '%s' is '%.*s', which is not an integer",
			      string->name, C_TOKEN_TEXT(word));
	string->kind = PARAMETER_COUNTED_STRING;
	string->length_index = index;
	return 0;
}

int c_parse_parameters(struct c_cursor *cursor, struct c_typedef *typedefs,
		       struct signature *signature)
{
	const struct c_token *lengths[USDT_OPERANDS_MAX] = { 0 };
	const struct c_token *after_void = cursor->at + c_token_is(cursor->at, "void");

	if (after_void->kind == C_END || c_token_is(after_void, ")")) {
		cursor->at = after_void;
		return 0;
	}
	do {
		struct declaration declaration = { 0 };

		if (parse_type(cursor, typedefs, &declaration) ||
		    parse_declarator(cursor, &declaration, 0) ||
		    add_parameter(cursor, signature, &declaration))
			return -1;
		lengths[signature->count - 1] = declaration.length;
	} while (c_accept(cursor, ","));
	name_the_unnamed(signature);
	for (size_t i = 0; i < signature->count; i++)
		if (lengths[i] &&
		    link_length(cursor, signature, &signature->parameters[i], lengths[i]))
			return -1;
	return 0;
}

bool c_parse_integer_type(struct c_cursor *cursor, uint8_t *size, bool *is_signed)
{
	struct declaration declaration = { 0 };

	if (parse_type(cursor, NULL, &declaration) || parse_declarator(cursor, &declaration, 0) ||
	    declaration.name || cursor->at->kind != C_END ||
	    declaration.type.kind != PARAMETER_INTEGER)
		return false;
	*size = declaration.type.size;
	*is_signed = declaration.type.is_signed;
	return true;
}
