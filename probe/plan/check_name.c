// Finds what the names of values and of types mean at a site.
#include "common/sink.h"
#include "plan/check_recorded.h"
#include "plan/enumerator.h"
#include "query/enumeration.h"
#include "query/system_names.h"
#include "source/site_scope.h"

// The names that every site has, unless one of its arguments hides them.
static const struct builtin_name {
	const char *name;
	struct typed_node meaning;
} builtin_names[] = {
	{ "pid", { .kind = TYPED_CONTEXT, .op = OP_PID, .type = &type_s32 } },
	{ "tid", { .kind = TYPED_CONTEXT, .op = OP_TID, .type = &type_s32 } },
	{ "uid", { .kind = TYPED_CONTEXT, .op = OP_UID, .type = &type_u32 } },
	{ "comm", { .kind = TYPED_COMM, .type = &type_string } },
	{ "cpu", { .kind = TYPED_CONTEXT, .op = OP_CPU, .type = &type_s32 } },
	{ "probe", { .kind = TYPED_PROBE, .type = &type_string } },
};

// An argument that stands for a run of bytes is read as soon as it is named.
static const struct type *type_as_value(const struct type *type)
{
	switch (type->kind) {
	case TYPE_ARRAY:
	case TYPE_DYNAMIC_ARRAY:
		return type->target->kind == TYPE_CHARACTER ? &type_string : &type_bytes;
	case TYPE_COUNTED_TEXT:
		return &type_string;
	default:
		return type;
	}
}

const struct typed_node *check_argument(struct checker *checker, const struct node *source,
					size_t index)
{
	const struct argument *argument = &checker->site->arguments[index];
	enum type_kind kind = argument->type->kind;

	if (checker->site->replayed)
		return check_recorded_argument(
			checker, (struct typed_node){ .kind = TYPED_ARGUMENT,
						      .type = type_as_value(argument->type),
						      .source = source,
						      .index = index });
	if (argument->location &&
	    (kind == TYPE_STRUCT || kind == TYPE_ARRAY || kind == TYPE_OPAQUE))
		return typed_add(checker, source,
				 (struct typed_node){ .kind = TYPED_OBJECT,
						      .type = argument->type,
						      .location = argument->location });
	if (kind == TYPE_STRUCT || kind == TYPE_OPAQUE)
		return typed_unknown(checker, source);
	return typed_add(checker, source,
			 (struct typed_node){ .kind = TYPED_ARGUMENT,
					      .type = type_as_value(argument->type),
					      .index = index });
}

const struct typed_node *with_debug_type(struct checker *checker, const struct typed_node *typed)
{
	const struct site *site = checker->site;
	struct typed_node copy;
	int error;

	if (!typed || typed->kind != TYPED_ARGUMENT || !site->scope ||
	    checker->place->question->is_raw || site->arguments[typed->index].name ||
	    site->arguments[typed->index].location)
		return typed;
	copy = *typed;
	error = site->scope->find_argument_type(site, typed->index, &copy.type);
	if (checker_note_error(checker, error))
		return error == -ENOENT ? typed : NULL;
	// Nobody has asked for more than the bits that the site passes.
	if (copy.type->is_reference)
		copy.type = type_pointer_to(&checker->result->types, copy.type->target);
	return typed_add(checker, typed->source, copy);
}

static const struct builtin_name *find_builtin(const char *name)
{
	for (size_t i = 0; i < LENGTH(builtin_names); i++)
		if (!strcmp(name, builtin_names[i].name))
			return &builtin_names[i];
	return NULL;
}

static const char *last_word(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon ? colon + 1 : name;
}

static const struct type *declared_type(const struct checker *checker, const char *name)
{
	const struct question *question = checker->place->question;

	return question->signatures
		       ? signature_find_type(question->signatures, checker->site->provider, name)
		       : NULL;
}

// An enumerator of a provider file, which may be written as Op::PUT or app::Op::PUT.
static const struct enumerator *declared_enumerator(const struct checker *checker, const char *name)
{
	const char *word = last_word(name);
	const struct type *type;
	char *scope;

	if (word - name <= 2)
		return enumerator_at(checker->place->question, checker->site, word);
	scope = xstrndup(name, word - name - 2);
	type = declared_type(checker, last_word(scope));
	free(scope);
	return type && type->enumeration ? enumeration_find(type->enumeration, word) : NULL;
}

// The names of the program's debug data and symbols.
static int find_in_program(struct checker *checker, const struct node *node,
			   const struct typed_node **typed, const struct enumerator **enumerator)
{
	const struct site *site = checker->site;
	struct variable variable;
	int error = site->scope ? site->scope->find_variable(site, node->text, &variable) : -ENOENT;

	if (!error)
		*typed = typed_add(checker, node,
				   (struct typed_node){ .kind = TYPED_OBJECT,
							.type = variable.type,
							.location = variable.location });
	return error == -ENOENT && site->scope
		       ? site->scope->find_enumerator(site, node->text, enumerator)
		       : error;
}

static const struct typed_node *check_builtin(struct checker *checker, const struct node *node)
{
	const struct builtin_name *builtin = find_builtin(node->text);
	struct typed_node typed;

	if (!builtin)
		return NULL;
	typed = builtin->meaning;
	if (typed.kind == TYPED_PROBE) {
		typed.text = checker->label;
		typed.length = strlen(checker->label);
	}
	return typed_add(checker, node, typed);
}

const struct typed_node *find_named_value(struct checker *checker, const struct node *source,
					  const struct enumeration *names, const char *name)
{
	const struct enumerator *named = enumeration_find(names, name);

	if (named)
		return typed_constant(checker, source, named->type, named->value);
	if (!system_call_is_of_other_abi(names, name))
		return NULL;
	// A call that this ABI lacks equals no number. If we lack its names, we cannot tell.
	return names->count ? typed_constant(checker, source, &type_s64, (uint64_t)INT64_MIN)
			    : typed_unknown(checker, source);
}

const struct typed_node *check_name(struct checker *checker, const struct node *node,
				    const struct enumeration *likely)
{
	int index = site_find_argument(checker->site, node->text), error;
	const char *span_name = checker->place->span_name;
	const struct enumerator *enumerator;
	const struct typed_node *typed;

	if (node_is_duration(checker->place->question, node))
		return typed_add(checker, node,
				 (struct typed_node){ .kind = TYPED_DURATION, .type = &type_s64 });
	if (index >= 0)
		return check_argument(checker, node, index);
	if ((typed = check_builtin(checker, node)))
		return typed;
	if (likely && (typed = find_named_value(checker, node, likely, node->text)))
		return typed;
	enumerator = declared_enumerator(checker, node->text);
	if (!enumerator && span_name && !strcmp(node->text, "span"))
		return typed_add(checker, node,
				 (struct typed_node){ .kind = TYPED_SPAN_NAME,
						      .type = &type_string,
						      .text = span_name,
						      .length = strlen(span_name) });
	if (!enumerator && *node->text == 'E')
		enumerator = system_find_errno(node->text);
	error = enumerator ? 0
			   : checker_note_error(
				     checker, find_in_program(checker, node, &typed, &enumerator));
	if (typed || (error && error != -ENOENT))
		return typed;
	if (!error && enumerator)
		return typed_constant(checker, node, enumerator->type, enumerator->value);
	if (!strcmp(node->text, "NULL") || !strcmp(node->text, "nullptr") ||
	    !strcmp(node->text, "false") || !strcmp(node->text, "true"))
		return typed_constant(checker, node, &type_s32, *node->text == 't');
	vec_push(&checker->result->absent_names, node);
	return typed_unknown(checker, node);
}

int check_refuse_name(const struct node *name, const char *arguments, const char *hint)
{
	struct sink builtins;

	sink_open_memory(&builtins);
	for (size_t i = 0; i < LENGTH(builtin_names); i++)
		sink_printf(&builtins, "%s%s", list_separator(i, LENGTH(builtin_names)),
			    builtin_names[i].name);
	expression_describe(name, "no such name here; there are %.300s%s%s%s", arguments,
			    sink_string(&builtins), hint ? "; " : "", hint ?: "");
	sink_close(&builtins);
	return -EUSAGE;
}

const struct type *find_declared_type(const struct checker *checker, const char *name)
{
	const struct type *type = declared_type(checker, name);

	return type && !type_is_only_named(type)
		       ? type
		       : system_find_type(type ? composite_of(type)->name : name);
}

static const struct type *find_type(struct checker *checker, const struct node *source,
				    const char *name)
{
	const struct site *site = checker->site;
	const struct type *type = declared_type(checker, name);
	const char *hint;
	int error;

	if (type && !type_is_only_named(type))
		return type;
	// A typedef may stand for a struct that only the program defines.
	name = type ? composite_of(type)->name : name;
	error = site->scope ? site->scope->find_type(site, type_name_without_keyword(name), &type)
			    : -ENOENT;
	if (checker_note_error(checker, error) != -ENOENT)
		return error ? NULL : type;
	if ((type = system_find_type(name)))
		return type;
	hint = site->scope ? site->scope->why_no_debug_data(site) : NULL;
	return refuse(source, "'%.200s' is not defined; declare it in a file for --sig%s%s", name,
		      hint ? ", or use debug data: " : "", hint ?: "");
}

const struct type *check_type(struct checker *checker, const struct node *source,
			      const struct type *type)
{
	const struct type *element;

	if (type_is_only_named(type) &&
	    !(type = find_type(checker, source, composite_of(type)->name)))
		return NULL;
	if (type->kind == TYPE_UNDECLARED && type->enumeration)
		return type->enumeration->stored
			       ?: refuse(source, "the size of this enum is unknown");
	if (type->kind != TYPE_ARRAY)
		return type;
	if (!(element = check_type(checker, source, type->target)))
		return NULL;
	return element == type->target
		       ? type
		       : type_array_of(&checker->result->types, element, type->count);
}
