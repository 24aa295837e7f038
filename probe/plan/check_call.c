// Checks calls, and the functions that say how a value is shown.
#include "plan/checker.h"
#include "query/enumeration.h"
#include "query/system_names.h"
#include "record/socket_address.h"
#include "source/source.h"

static const struct typed_node *only_argument(struct checker *checker, const struct node *call)
{
	if (call->right)
		return refuse(call->right, "%s() takes one value", call->text);
	return check_number(checker, call->left);
}

static const struct typed_node *formatted(struct checker *checker, const struct node *call,
					  const struct typed_node *value, const struct type *type)
{
	return typed_add(
		checker, call,
		(struct typed_node){
			.kind = TYPED_CAST, .type = type, .left = value, .is_formatted = true });
}

static uint8_t size_of(const struct checker *checker, const struct typed_node *value)
{
	return type_size(value->type, checker->site->pointer_size);
}

static const struct typed_node *check_hex(struct checker *checker, const struct node *call)
{
	const struct typed_node *value = only_argument(checker, call);

	return value ? formatted(checker, call, value, type_integer(size_of(checker, value), false))
		     : NULL;
}

static bool is_result_of_system_call(const struct site *site, const struct typed_node *value)
{
	const char *name =
		value->kind == TYPED_ARGUMENT ? site->arguments[value->index].name : NULL;

	return name && !strcmp(name, "ret") && !site->source->is_in_process &&
	       strstr(site->provider, "syscalls");
}

static const struct typed_node *check_errno(struct checker *checker, const struct node *call)
{
	const struct typed_node *value = only_argument(checker, call);

	if (!value)
		return NULL;
	return formatted(checker, call, value,
			 enumeration_type(is_result_of_system_call(checker->site, value)
						  ? system_result_names()
						  : system_errno_names(),
					  MAX(size_of(checker, value), sizeof(int)), true));
}

static const struct typed_node *check_syscall(struct checker *checker, const struct node *call)
{
	const struct typed_node *value = only_argument(checker, call);

	return value ? formatted(checker, call, value,
				 system_call_type(checker->site->pointer_size))
		     : NULL;
}

// One address means other things in other processes, so the pid is a part of it.
static const struct typed_node *check_sym(struct checker *checker, const struct node *call)
{
	struct typed_node symbol = { .kind = TYPED_SYMBOL, .type = &type_void };
	const struct typed_node *address = only_argument(checker, call);

	if (!address)
		return NULL;
	typed_add_part(checker, typed_add_part(checker, &symbol.right, NULL, address), NULL,
		       typed_add(checker, call,
				 (struct typed_node){
					 .kind = TYPED_CONTEXT, .op = OP_PID, .type = &type_s32 }));
	return typed_add(checker, call, symbol);
}

static const struct typed_node *number_at(struct checker *checker, const struct typed_node *whole,
					  size_t offset, uint8_t size)
{
	return object_part(
		checker, whole,
		&(struct member){ .type = type_integer(size, false), .bit_offset = 8 * offset });
}

// Bytes that the family does not have may be unreadable, and would tell equal keys apart.
static const struct typed_node *if_family(struct checker *checker, const struct typed_node *whole,
					  int family, const struct typed_node *value)
{
	const struct node *call = whole->source;

	if (family == AF_UNSPEC)
		return value;
	return typed_add(
		checker, call,
		(struct typed_node){ .kind = TYPED_CONDITIONAL,
				     .type = value->type,
				     .condition = typed_arithmetic(
					     checker, &type_s32,
					     number_at(checker, whole, 0, sizeof(sa_family_t)),
					     OP_EQUAL,
					     typed_constant(checker, call, &type_s32, family)),
				     .left = value,
				     .right = typed_constant(checker, call, value->type, 0) });
}

// An abstract name follows a NUL. `size` is that of the whole address.
static const struct typed_node *unix_path(struct checker *checker, const struct typed_node *whole,
					  const struct typed_node *size)
{
	const struct node *call = whole->source;
	const size_t offset = offsetof(struct sockaddr_un, sun_path);
	const struct typed_node *skipped = typed_arithmetic(
		checker, &type_s64,
		typed_arithmetic(checker, &type_s64, number_at(checker, whole, offset, 1), OP_EQUAL,
				 typed_constant(checker, call, &type_s64, 0)),
		OP_SUM, typed_constant(checker, call, &type_s64, offset));

	size = typed_arithmetic(
		checker, &type_s64, size, OP_LEAST,
		typed_constant(checker, call, &type_s64, sizeof(struct sockaddr_un)));
	return typed_add(
		checker, call,
		(struct typed_node){
			.kind = TYPED_PREFIX,
			.type = &type_string,
			.left = if_family(checker, whole, AF_UNIX,
					  typed_arithmetic(checker, &type_void_pointer, whole->left,
							   OP_SUM, skipped)),
			.right = if_family(
				checker, whole, AF_UNIX,
				typed_arithmetic(checker, &type_s64, size, OP_SUBTRACT,
						 typed_arithmetic(checker, &type_s64, skipped,
								  OP_LEAST, size))) });
}

const struct typed_node *typed_sockaddr(struct checker *checker, const struct node *source,
					const struct typed_node *pointer,
					const struct typed_node *size)
{
	struct typed_node address = { .kind = TYPED_SOCKADDR, .type = &type_void, .left = pointer };
	const struct typed_node **end = &address.right, *whole;

	size = size ?: typed_constant(checker, source, &type_s64, sizeof(struct sockaddr_un));
	whole = object_at(
		checker, source,
		typed_add(checker, source,
			  (struct typed_node){ .kind = TYPED_BASE, .type = &type_void_pointer }),
		&type_void);
	for (const struct socket_number *number = socket_numbers;
	     number < socket_numbers + SOCKET_NUMBER_COUNT; number++)
		end = typed_add_part(
			checker, end, NULL,
			if_family(checker, whole, number->family,
				  number_at(checker, whole, number->offset, number->size)));
	typed_add_part(checker, end, NULL, unix_path(checker, whole, size));
	return typed_add(checker, source, address);
}

static const struct typed_node *check_sockaddr(struct checker *checker, const struct node *call)
{
	const struct typed_node *pointer = check_object(checker, call->left), *size = NULL;

	if (pointer && pointer->type->kind == TYPE_STRUCT)
		pointer = typed_add(checker, call,
				    (struct typed_node){ .kind = TYPED_ADDRESS,
							 .type = &type_void_pointer,
							 .left = pointer });
	if (!(pointer = as_number(checker, pointer)) ||
	    (call->right && !(size = check_number(checker, call->right))))
		return NULL;
	return typed_sockaddr(checker, call, pointer, size);
}

const struct typed_node *check_call(struct checker *checker, const struct node *call)
{
	static const struct typed_node *(*const checkers[FUNCTION_COUNT])(struct checker *,
									  const struct node *) = {
		[FUNCTION_STR] = check_str,	[FUNCTION_BUF] = check_buf,
		[FUNCTION_SHAPE] = check_shape, [FUNCTION_HEX] = check_hex,
		[FUNCTION_ERRNO] = check_errno, [FUNCTION_SYSCALL] = check_syscall,
		[FUNCTION_SYM] = check_sym,	[FUNCTION_SOCKADDR] = check_sockaddr,
	};

	return checkers[call->function](checker, call);
}
