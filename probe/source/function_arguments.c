#include "source/function_arguments.h"

#include "dwarf/location.h"
#include "source/site_scope.h"

#include <string.h>

#define RETVAL "retval"
#define WHY_CHANGED "the function overwrites it before a breakpoint can be set"
#define WHY_CLONE \
	"the compiler has changed how this copy of the function is called; build it with -g"
#define WHY_DROPPED "the compiler may have dropped it from this copy of the function"
#define WHY_ON_GO_STACK "Go passes it on the stack"
#define WHY_VECTOR "it is in a floating-point or vector register"
#define WHY_STRUCT "it is, or follows, a struct that is passed by value; build the file with -g"

enum { SHOWN_BY_DEFAULT = 6, VECTOR_REGISTERS = 8 };

// It has no pieces.
static const struct location optimised_out;

// What a question's expressions name at an entry or a return.
struct names_used {
	size_t numbered; // argN has N + 1 here
	bool has_retval, has_others, shows_all;
};

static void collect_names(struct names_used *used, const struct node *node)
{
	static const char *const known[] = { RETVAL, "probe", "span", "duration" };
	unsigned long number;
	char *end;

	if (!node)
		return;
	collect_names(used, node->left);
	collect_names(used, node->right);
	if (node->kind != NODE_NAME)
		return;
	used->has_retval |= !strcmp(node->text, RETVAL);
	for (size_t i = 0; i < LENGTH(known); i++)
		if (!strcmp(node->text, known[i]))
			return;
	if (!strncmp(node->text, "arg", 3) &&
	    (number = strtoul(node->text + 3, &end, 10)) < USDT_OPERANDS_MAX &&
	    end > node->text + 3 && !*end)
		used->numbered = MAX(used->numbered, number + 1);
	else
		used->has_others = true;
}

static struct names_used names_used_by(const struct question *question)
{
	// Without fields, a stream shows every argument. Spans of two probes may pair by theirs.
	struct names_used used = { .shows_all =
					   question_streams(question) &&
					   (!question->fields.count || question->is_recorded) };

	used.has_others = used.shows_all;
	vec_each(span, &question->spans)
		used.has_others |= span->form == FORM_TWO_PROBES;
	vec_each(field, &question->fields)
		collect_names(&used, field->root);
	vec_each(sum, &question->more_sums)
		collect_names(&used, sum->root);
	collect_names(&used, question->filter.root);
	collect_names(&used, question->value.root);
	collect_names(&used, question->pair_key.root);
	return used;
}

void function_arguments_need(struct needs *needs, const struct sought *sought,
			     const struct code *code, uint64_t entry, bool has_debug_data)
{
	const struct instruction_set *set = code->set;
	const int8_t *registers =
		code_is_go(code, entry) ? set->go_argument_registers : set->argument_registers;
	const struct pattern *pattern = sought->pattern;
	struct names_used used = names_used_by(sought->question);
	// A parameter may take two registers, and a hidden pointer to the result may come first.
	size_t count = has_debug_data && used.numbered ? 2 * used.numbered + 1 : used.numbered;

	if (!used.numbered && !used.has_others && !(pattern->is_return && used.has_retval))
		return;
	needs->memory = true;
	if (pattern->is_return) {
		needs->registers |= REGISTER_BIT(set->result_registers[0]) |
				    REGISTER_BIT(set->result_registers[1]);
		return;
	}
	if (used.has_others)
		count = pattern->has_signature ? pattern->signature.count : SIZE_MAX;
	for (size_t i = 0; i < count && registers[i] != REGISTER_NONE; i++)
		needs->registers |= REGISTER_BIT(registers[i]);
}

static bool symbol_has(const struct function_site *function, const char *suffix)
{
	return !function->is_go && function->copy.symbol && strstr(function->copy.symbol, suffix);
}

bool function_is_clone(const struct function_site *function)
{
	return symbol_has(function, ".isra") || symbol_has(function, ".constprop") ||
	       symbol_has(function, ".part") || symbol_has(function, ".specialized");
}

// Hands out the places of the arguments in turn.
struct convention {
	const struct function_site *function;
	const int8_t *next_register;
	unsigned vector_count, stack_words;
	const char *why_unknown; // of all that follow; or NULL
};

static struct convention convention_at(const struct function_site *function)
{
	const struct instruction_set *set = function->set;
	const char *symbol = function->copy.symbol;

	return (struct convention){
		.function = function,
		.next_register =
			function->is_go ? set->go_argument_registers : set->argument_registers,
		.why_unknown = !symbol ? "an inlined copy is not passed its arguments"
			       : function_is_clone(function)		    ? WHY_CLONE
			       : function->is_go && strstr(symbol, ".abi0") ? WHY_ON_GO_STACK
									    : NULL,
	};
}

static struct operand unknown(const char *why)
{
	struct operand operand = word_operand(OPERAND_UNREADABLE, REGISTER_NONE, 0);

	operand.why_unreadable = why;
	return operand;
}

static struct operand in_register(const struct point *point, int number)
{
	return point->changed_registers & REGISTER_BIT(number)
		       ? unknown(WHY_CHANGED)
		       : word_operand(OPERAND_VALUE, number, 0);
}

static struct operand next_operand(struct convention *convention, const struct type *type)
{
	const struct function_site *function = convention->function;

	if (type->kind == TYPE_STRUCT || type->kind == TYPE_OPAQUE)
		convention->why_unknown = convention->why_unknown ?: WHY_STRUCT;
	if (convention->why_unknown)
		return unknown(convention->why_unknown);
	if (type->kind == TYPE_FLOAT &&
	    (function->is_go || convention->vector_count++ < VECTOR_REGISTERS))
		return unknown(WHY_VECTOR);
	if (type->kind != TYPE_FLOAT && *convention->next_register != REGISTER_NONE)
		return in_register(function->point, *convention->next_register++);
	if (function->is_go)
		return unknown(WHY_ON_GO_STACK);
	return word_operand(OPERAND_MEMORY, function->set->stack_register,
			    function->point->stack_growth + pushed_by_call(function->set) +
				    (int64_t)sizeof(uint64_t) * convention->stack_words++);
}

static struct operand result_operand(const struct function_site *function, const struct type *type)
{
	if (function->point->kind == POINT_ENTRY)
		return unknown(NULL);
	if (symbol_has(function, ".isra"))
		return unknown(WHY_DROPPED);
	if (function->is_go && strstr(function->copy.symbol, ".abi0"))
		return unknown(WHY_ON_GO_STACK);
	if (type->kind == TYPE_FLOAT || type->kind == TYPE_OPAQUE)
		return unknown(WHY_VECTOR);
	if (type->kind == TYPE_STRUCT)
		return unknown(WHY_STRUCT);
	return in_register(function->point, function->set->result_registers[0]);
}

// Only the bytes of its type count, as the rest of a register may hold anything.
static void add_argument(struct site *site, const char *name, const struct type *type,
			 struct operand operand)
{
	if (type->kind == TYPE_STRUCT || type->kind == TYPE_OPAQUE)
		type = &type_u64;
	if (type_is_integer(type) || type->kind == TYPE_FLOAT) {
		operand.size = type_size(type, site->pointer_size);
		operand.is_signed = type->is_signed;
	} else if (type->enumeration) {
		operand.size = sizeof(int);
		operand.is_signed = type->enumeration->has_negative;
	}
	site_add_argument(site, (char *)name, type, operand);
}

const struct signature *function_signature_for(const struct site *site,
					       const struct question *question)
{
	const struct pattern *pattern =
		question_pattern_for(question, SOURCE_FUNCTION, site->provider, site->name);

	if (pattern && pattern->has_signature)
		return &pattern->signature;
	return question->is_raw
		       ? NULL
		       : signature_next(question->signatures, site->provider, site->name, NULL);
}

static const char *last_word(const char *name)
{
	const char *space = strrchr(name, ' ');

	return space ? space + 1 : name;
}

// A name that nothing defines is taken for an integer or a pointer, unless it says that it is
// neither.
static const struct type *declared_type(const struct site *site, const struct question *question,
					const struct parameter *parameter)
{
	static const struct type undefined_struct = { .kind = TYPE_OPAQUE };
	const char *name = parameter->undefined_type;
	const struct type *found;
	struct diag_message ignored;

	if (parameter->wide_type || !name)
		return parameter->wide_type ?: parameter->type;
	if (!question->is_raw &&
	    ((found = signature_find_type(question->signatures, site->provider, name)) ||
	     !diag_captured(&ignored, site->scope->find_type(site, last_word(name), &found))))
		return found->kind == TYPE_ARRAY ? parameter->type : found;
	return strchr(name, ' ') && strncmp(name, "enum ", strlen("enum ")) != 0 ? &undefined_struct
										 : parameter->type;
}

static void add_by_convention(struct site *site, const struct question *question,
			      const struct signature *signature, size_t count)
{
	struct convention convention = convention_at(site->function);

	for (size_t i = 0; i < count; i++) {
		const struct parameter *parameter =
			signature && i < signature->count ? &signature->parameters[i] : NULL;
		const struct type *type =
			parameter ? declared_type(site, question, parameter) : &type_undeclared;

		add_argument(site, parameter ? parameter->name : NULL, type,
			     next_operand(&convention, type));
	}
}

static void add_variable(struct site *site, const struct debug_variable *variable)
{
	site->arguments[site->argument_count++] =
		(struct argument){ .name = (char *)variable->name,
				   .type = variable->type,
				   .operand = unknown(NULL),
				   .location = variable->location };
}

static void add_result(struct site *site, const struct debug_variable *result)
{
	struct operand operand = result_operand(site->function, &type_undeclared);

	if (result->type->kind == TYPE_VOID)
		return;
	add_variable(site, &(struct debug_variable){ RETVAL, result->type, result->location });
	if (operand.kind == OPERAND_UNREADABLE) {
		site->arguments->location = &optimised_out;
		site->arguments->operand = operand;
	}
}

static int add_by_debug_data(struct site *site)
{
	struct debug_function function;
	int error;

	// Go's debug data has no results.
	if (site->function->is_go && site->function->is_return)
		return -ENOENT;
	if ((error = debug_find_function(&site->place, &function)))
		return error;
	if (site->function->is_return)
		add_result(site, &function.result);
	else
		vec_each(parameter, &function.parameters)
			if (site->argument_count < USDT_OPERANDS_MAX &&
			    !(parameter->name && *parameter->name == '~'))
				add_variable(site, parameter);
	vec_free(&function.parameters);
	return 0;
}

static const char *why_unknown(const struct argument *argument)
{
	if (argument->location && argument->location != &optimised_out)
		return location_why_unknown(argument->location);
	return argument->operand.kind == OPERAND_UNREADABLE ? argument->operand.why_unreadable
							    : NULL;
}

static void explain_unknowns(const struct site *site)
{
	for (size_t i = 0; i < site->argument_count; i++) {
		const char *why = why_unknown(&site->arguments[i]);
		char *name;

		if (!why || !search_is_first_remark(site->usdt.search, xstrdup(why)))
			continue;
		name = site_argument_name(site, i);
		diag_note("%s:%s: %s shows as unknown, as may others like it: %s", site->provider,
			  site->name, name, why);
		free(name);
	}
}

int function_arguments_describe(struct site *site, const struct question *question)
{
	const struct signature *signature = function_signature_for(site, question);
	struct names_used used = names_used_by(question);
	bool is_listing = site->usdt.search->is_listing, is_return = site->function->is_return;
	bool is_read =
		is_listing || used.numbered || used.has_others || (is_return && used.has_retval);
	int error = -ENOENT;

	site->argument_count = 0;
	if (site->function->point->kind == POINT_UNWIND)
		return 0;
	if (is_read && !signature && !question->is_raw)
		error = add_by_debug_data(site);
	if (error == -ENOENT && is_return) {
		const struct type *type =
			signature && signature->count
				? declared_type(site, question, signature->parameters)
				: &type_undeclared;

		add_argument(site, RETVAL, type, result_operand(site->function, type));
	} else if (error == -ENOENT) {
		add_by_convention(
			site, question, signature,
			MAX(signature ? signature->count : SHOWN_BY_DEFAULT, used.numbered));
	}
	if (is_read && !is_listing && (!is_return || used.has_retval || used.shows_all))
		explain_unknowns(site);
	return error == -ENOENT ? 0 : error;
}
