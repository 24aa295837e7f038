#include "query/c_base_type.h"

// DTrace's own name for text.
static const struct type dtrace_string = { .kind = TYPE_POINTER, .target = &type_char };

// The sizes are those on Linux.
static const struct {
	const char *name;
	const struct type *type;
} standard_types[] = {
	{ "void", &type_void },
	{ "string", &dtrace_string },
	{ "caddr_t", &type_void_pointer },
	{ "float", &type_float },
	{ "char8_t", &type_char8 },
	{ "char16_t", &type_char16 },
	{ "char32_t", &type_char32 },
	{ "wchar_t", &type_wchar },
	{ "bool", &type_bool },
	{ "_Bool", &type_bool },
	{ "size_t", &type_unsigned_long },
	{ "ssize_t", &type_long },
	{ "uintptr_t", &type_unsigned_long },
	{ "intptr_t", &type_long },
	{ "ptrdiff_t", &type_long },
	{ "int8_t", &type_s8 },
	{ "int16_t", &type_s16 },
	{ "int32_t", &type_s32 },
	{ "int64_t", &type_s64 },
	{ "uint8_t", &type_u8 },
	{ "uint16_t", &type_u16 },
	{ "uint32_t", &type_u32 },
	{ "uint64_t", &type_u64 },
	{ "s8", &type_s8 },
	{ "s16", &type_s16 },
	{ "s32", &type_s32 },
	{ "s64", &type_s64 },
	{ "i8", &type_s8 },
	{ "i16", &type_s16 },
	{ "i32", &type_s32 },
	{ "i64", &type_s64 },
	{ "u8", &type_u8 },
	{ "u16", &type_u16 },
	{ "u32", &type_u32 },
	{ "u64", &type_u64 },
	{ "intmax_t", &type_s64 },
	{ "uintmax_t", &type_u64 },
	{ "uchar_t", &type_u8 },
	{ "ushort_t", &type_u16 },
	{ "uint_t", &type_u32 },
	{ "ulong_t", &type_unsigned_long },
	{ "u_char", &type_u8 },
	{ "u_short", &type_u16 },
	{ "u_int", &type_u32 },
	{ "u_long", &type_unsigned_long },
	{ "ushort", &type_u16 },
	{ "uint", &type_u32 },
	{ "ulong", &type_unsigned_long },
	{ "pid_t", &type_s32 },
	{ "uid_t", &type_u32 },
	{ "gid_t", &type_u32 },
	{ "mode_t", &type_u32 },
	{ "off_t", &type_s64 },
	{ "time_t", &type_s64 },
	{ "hrtime_t", &type_s64 },
	{ "ktime_t", &type_s64 },
	{ "time64_t", &type_s64 },
	{ "loff_t", &type_s64 },
	{ "off64_t", &type_s64 },
	{ "blkcnt_t", &type_s64 },
	{ "longlong_t", &type_s64 },
	{ "quad_t", &type_s64 },
	{ "ino64_t", &type_u64 },
	{ "u_longlong_t", &type_u64 },
	{ "u_quad_t", &type_u64 },
	{ "u_int64_t", &type_u64 },
	{ "clock_t", &type_long },
	{ "suseconds_t", &type_long },
	{ "blksize_t", &type_long },
	{ "clockid_t", &type_s32 },
	{ "key_t", &type_s32 },
	{ "key_serial_t", &type_s32 },
	{ "mqd_t", &type_s32 },
	{ "rwf_t", &type_s32 },
	{ "error_t", &type_s32 },
	{ "sig_atomic_t", &type_s32 },
	{ "id_t", &type_u32 },
	{ "qid_t", &type_u32 },
	{ "socklen_t", &type_u32 },
	{ "useconds_t", &type_u32 },
	{ "u_int32_t", &type_u32 },
	{ "umode_t", &type_u16 },
	{ "u_int16_t", &type_u16 },
	{ "u_int8_t", &type_u8 },
	{ "be16", &type_u16 },
	{ "be32", &type_u32 },
	{ "be64", &type_u64 },
	{ "le16", &type_u16 },
	{ "le32", &type_u32 },
	{ "le64", &type_u64 },
	{ "sa_family_t", &type_u16 },
	{ "in_port_t", &type_u16 },
	{ "in_addr_t", &type_u32 },
	{ "pthread_t", &type_unsigned_long },
	{ "int128_t", &type_int128 },
	{ "uint128_t", &type_int128 },
};

const struct c_token *c_after_attribute(const struct c_token *at)
{
	static const char *const words[] = { "__attribute__", "__attribute", "alignas", "_Alignas",
					     "__aligned" };

	if (c_token_is(at, "__packed"))
		return at + 1;
	if (c_token_is(at, "[") && c_token_is(at + 1, "["))
		return c_after_group(at);
	// A parenthesis that is never closed stays, for the caller to report.
	for (size_t i = 0; i < LENGTH(words); i++)
		if (c_token_is(at, words[i]))
			return (c_token_is(at + 1, "(") ? c_after_group(at + 1) : NULL) ?: at + 1;
	return NULL;
}

bool c_accept_qualifier(struct c_cursor *cursor)
{
	static const char *const words[] = { "const",	 "volatile",   "register",
					     "restrict", "__restrict", "__restrict__",
					     "userland", "mutable",    "__extension__",
					     "_Atomic" };
	const struct c_token *after = c_after_attribute(cursor->at);

	for (size_t i = 0; i < LENGTH(words) && !after; i++)
		after = c_token_is(cursor->at, words[i]) ? cursor->at + 1 : NULL;
	cursor->at = after ?: cursor->at;
	return after;
}

enum keyword { CHAR, SHORT, INT, LONG, SIGNED, UNSIGNED, DOUBLE, INT128, KEYWORD_COUNT };

static const struct type *type_of_keywords(const size_t seen[KEYWORD_COUNT])
{
	size_t signs = seen[SIGNED] + seen[UNSIGNED];
	uint8_t size = seen[CHAR]	 ? 1
		       : seen[SHORT]	 ? 2
		       : seen[LONG] == 2 ? 8
		       : seen[LONG]	 ? POINTER_SIZED
					 : 4;

	if (signs > 1 || seen[LONG] > 2 || seen[CHAR] + seen[INT] + seen[DOUBLE] > 1 ||
	    seen[CHAR] + seen[SHORT] + !!seen[LONG] > 1 || (seen[DOUBLE] && signs + seen[SHORT]))
		return NULL;
	if (seen[INT128])
		return &type_int128;
	if (seen[DOUBLE])
		return seen[LONG] ? &type_long_double : &type_double;
	return seen[CHAR] && !signs ? &type_char : type_integer(size, !seen[UNSIGNED]);
}

bool c_accept_type_keywords(struct c_cursor *cursor, const struct type **type)
{
	static const char *const keywords[] = { "char",	  "short",    "int",	"long",
						"signed", "unsigned", "double", "__int128" };
	size_t seen[KEYWORD_COUNT] = { 0 };
	bool has_keyword = false;

	for (;;) {
		enum keyword keyword = 0;

		while (keyword < KEYWORD_COUNT && !c_accept(cursor, keywords[keyword]))
			keyword++;
		if (keyword == KEYWORD_COUNT && c_accept(cursor, "__signed__"))
			keyword = SIGNED;
		if (keyword < KEYWORD_COUNT) {
			seen[keyword]++;
			has_keyword = true;
		} else if (!c_accept_qualifier(cursor)) {
			break;
		}
	}
	*type = has_keyword ? type_of_keywords(seen) : NULL;
	return has_keyword;
}

static void drop_prefix(struct c_token *word, const char *prefix)
{
	size_t length = strlen(prefix);

	if (word->length > length && !memcmp(word->text, prefix, length)) {
		word->text += length;
		word->length -= length;
	}
}

const struct type *c_standard_type(const struct c_token *name)
{
	struct c_token plain = *name;

	// The kernel's and glibc's own names, such as __u32 and __kernel_loff_t, mean the same.
	drop_prefix(&plain, "__");
	if (plain.text != name->text)
		drop_prefix(&plain, "kernel_");
	for (size_t i = 0; i < LENGTH(standard_types); i++)
		if (c_token_is(&plain, standard_types[i].name))
			return standard_types[i].type;
	return NULL;
}

static const struct type *whole_type(struct c_cursor *cursor)
{
	const struct type *type;

	if (!c_accept_type_keywords(cursor, &type) && cursor->at->kind == C_WORD)
		type = c_standard_type(cursor->at++);
	while (c_accept_qualifier(cursor))
		;
	return cursor->at->kind == C_END ? type : NULL;
}

const struct type *c_base_type(const char *words, size_t length)
{
	c_token_list tokens = { 0 };
	const struct type *type = NULL;

	// The tokenizer refuses only a NUL or an open comment, and words have neither.
	if (!c_tokenize(&tokens, NULL, words, length))
		type = whole_type(&(struct c_cursor){ .at = tokens.items });
	vec_free(&tokens);
	return type;
}
