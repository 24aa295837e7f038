#include "dwarf/expression.h"

#include "dwarf/thread_locals.h"
#include "dwarf/types.h"
#include "elf/grammar.h"

#include <string.h>

enum { STACK_MAX = 32, NESTING_MAX = 8 };

// A size of 0 stands for DWARF's generic type, which has an address's size and no sign of its own.
struct entry {
	const struct term *term;
	uint8_t size;
	bool is_signed;
};

struct evaluation {
	const struct frame_view *view;
	location_pool *pool;
	Dwarf_Attribute *attribute; // that has the operations, or NULL
	unsigned int nesting, *operations_left;
	struct entry stack[STACK_MAX];
	size_t depth;
	bool is_value; // the result is the variable itself, and not its address
	const char *failure;
};

static const struct term *evaluate(struct evaluation *run, const Dwarf_Op *op, const Dwarf_Op *end);

static uint8_t word_size(const struct evaluation *run)
{
	return run->view->place->info->file->pointer_size;
}

static void fail(struct evaluation *run, const char *why)
{
	run->failure = run->failure ?: why;
}

static void push_typed(struct evaluation *run, const struct term *term, struct entry type)
{
	if (run->depth == STACK_MAX) {
		fail(run, WHY_UNSUPPORTED);
		return;
	}
	// Addresses stay leaves. A load from one that has left 32 bits fails anyway.
	type.term = !type.size && term_is_leaf(term)
			    ? term
			    : term_convert(run->pool, term, type.size ?: word_size(run),
					   type.is_signed);
	run->stack[run->depth++] = type;
}

static void push(struct evaluation *run, const struct term *term)
{
	push_typed(run, term, (struct entry){ 0 });
}

static struct entry peek(struct evaluation *run, uint64_t below_top)
{
	if (below_top < run->depth)
		return run->stack[run->depth - 1 - below_top];
	fail(run, WHY_UNSUPPORTED);
	return (struct entry){ .term = term_constant(run->pool, 0) };
}

static struct entry pop(struct evaluation *run)
{
	struct entry top = peek(run, 0);

	run->depth -= run->depth > 0;
	return top;
}

static void push_entry(struct evaluation *run, struct entry entry)
{
	push_typed(run, entry.term, entry);
}

static const struct term *evaluate_nested(struct evaluation *outer, Dwarf_Attribute *attribute,
					  const Dwarf_Op *ops, size_t count)
{
	struct evaluation run = { outer->view, outer->pool, attribute, outer->nesting + 1,
				  .operations_left = outer->operations_left };

	return evaluate(&run, ops, ops + count);
}

static const struct term *frame_address(struct evaluation *run)
{
	const struct debug_place *place = run->view->place;
	const struct arch *arch = place->info->arch;
	const struct term *address;
	Dwarf_Frame *rules;
	Dwarf_Op *ops;
	size_t count;

	if (!arch || run->view->why_no_frame)
		return view_register(run->view, 0);
	// A call pushes the return address, except on arm64.
	if (place->kind == PLACE_ENTRY)
		return term_add(run->pool, view_register(run->view, arch->sp),
				arch == &arch_arm64 ? 0 : arch->word_size);
	rules = view_frame_rules(run->view);
	address = rules && !dwarf_frame_cfa(rules, &ops, &count)
			  ? evaluate_nested(run, NULL, ops, count)
			  : term_unknown(run->pool, "the file does not describe that frame");
	free(rules);
	return address;
}

const struct term *view_frame_address(const struct frame_view *view)
{
	unsigned int operations_left = OPERATIONS_MAX;

	return frame_address(&(struct evaluation){ view, &view->place->info->locations,
						   .operations_left = &operations_left });
}

// At a function's entry, only the caller's part of the frame holds anything, and a frame base in a
// register has not been set up.
static const struct term *in_frame(struct evaluation *run, int64_t offset)
{
	const struct frame_view *view = run->view;
	Dwarf_Attribute base;
	Dwarf_Op *ops;
	size_t count;

	if (view->why_no_frame)
		return term_unknown(run->pool, view->why_no_frame);
	if (!view->function || !dwarf_attr(view->function, DW_AT_frame_base, &base) ||
	    !view_operations(view, &base, &ops, &count) || !count)
		return term_unknown(run->pool, WHY_OPTIMISED_OUT);
	if (view->place->kind == PLACE_ENTRY && (offset < 0 || ops->atom != DW_OP_call_frame_cfa))
		return term_unknown(run->pool, WHY_NOT_STORED);
	return term_add(run->pool, evaluate_nested(run, &base, ops, count), offset);
}

static const struct term *from_register(struct evaluation *run, uint64_t column, int64_t offset)
{
	const struct debug_place *place = run->view->place;
	const struct arch *arch = place->info->arch;

	if (arch && place->kind == PLACE_ENTRY && !run->view->why_no_frame &&
	    (column == arch->fp || (column == arch->sp && offset < 0)))
		return term_unknown(run->pool, WHY_NOT_STORED);
	return term_add(run->pool, view_register(run->view, column), offset);
}

// What a register held on entry is certain only at the entry itself.
static const struct term *entry_value(struct evaluation *run, const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;

	if (run->view->place->kind != PLACE_ENTRY ||
	    dwarf_getlocation_attr(run->attribute, op, &inner) ||
	    dwarf_getlocation(&inner, &ops, &count))
		return term_unknown(run->pool, WHY_OPTIMISED_OUT);
	return evaluate_nested(run, &inner, ops, count);
}

static const struct term *static_address(struct evaluation *run, uint64_t address)
{
	return address > 1 ? term_address(run->pool, address)
			   : term_unknown(run->pool, "the linker has discarded it");
}

static uint64_t indexed_number(struct evaluation *run, const Dwarf_Op *op)
{
	Dwarf_Attribute entry;
	Dwarf_Addr number = 0;

	if (dwarf_getlocation_attr(run->attribute, op, &entry) ||
	    (dwarf_formaddr(&entry, &number) && dwarf_formudata(&entry, &number)))
		fail(run, WHY_UNSUPPORTED);
	return number;
}

static struct entry type_named_by(struct evaluation *run, const Dwarf_Op *op)
{
	uint64_t size, encoding;
	Dwarf_Die type;

	if (dwarf_getlocation_die(run->attribute, op, &type)) {
		fail(run, WHY_UNSUPPORTED);
		return (struct entry){ 0 };
	}
	size = die_number(&type, DW_AT_byte_size, 0);
	encoding = die_number(&type, DW_AT_encoding, 0);
	if (size && size <= 8 && powerof2(size) &&
	    (encoding == DW_ATE_boolean ||
	     (encoding >= DW_ATE_signed && encoding <= DW_ATE_unsigned_char)))
		return (struct entry){ NULL, size, integer_is_signed(&type) };
	fail(run, encoding == DW_ATE_float ? WHY_VECTOR_REGISTER : WHY_UNSUPPORTED);
	return (struct entry){ 0 };
}

static void load(struct evaluation *run, uint64_t size, struct entry type)
{
	if (!size || size > 8 || !powerof2(size))
		fail(run, WHY_UNSUPPORTED);
	else
		push_typed(run, term_load(run->pool, pop(run).term, size), type);
}

bool operation_block(Dwarf_Attribute *attribute, const Dwarf_Op *op, Dwarf_Block *block)
{
	Dwarf_Attribute constant;

	return !dwarf_getlocation_attr(attribute, op, &constant) &&
	       !dwarf_formblock(&constant, block);
}

static const struct term *constant_in(struct evaluation *run, const Dwarf_Op *op)
{
	Dwarf_Block block;

	if (operation_block(run->attribute, op, &block))
		return term_of_bytes(run->pool, block.data, block.length);
	fail(run, WHY_UNSUPPORTED);
	return term_constant(run->pool, 0);
}

static bool run_binary(struct evaluation *run, uint8_t atom)
{
	// `is_signed` is for the generic type. A shift has its own sign for any type.
	static const struct {
		uint8_t atom, op;
		bool is_signed;
	} operations[] = {
		{ DW_OP_plus, OP_SUM, false },
		{ DW_OP_minus, OP_SUBTRACT, false },
		{ DW_OP_mul, OP_MULTIPLY, false },
		{ DW_OP_div, OP_DIVIDE, true },
		{ DW_OP_mod, OP_REMAINDER, false },
		{ DW_OP_and, OP_AND, false },
		{ DW_OP_or, OP_OR, false },
		{ DW_OP_xor, OP_XOR, false },
		{ DW_OP_shl, OP_SHIFT_LEFT, false },
		{ DW_OP_shr, OP_SHIFT_RIGHT, false },
		{ DW_OP_shra, OP_SHIFT_RIGHT, true },
		{ DW_OP_eq, OP_EQUAL, true },
		{ DW_OP_ne, OP_UNEQUAL, true },
		{ DW_OP_lt, OP_LESS, true },
		{ DW_OP_le, OP_LESS_OR_EQUAL, true },
		{ DW_OP_gt, OP_GREATER, true },
		{ DW_OP_ge, OP_GREATER_OR_EQUAL, true },
	};

	for (size_t i = 0; i < LENGTH(operations); i++) {
		if (operations[i].atom != atom)
			continue;

		enum step_op op = operations[i].op;
		struct entry right = pop(run), left = pop(run);
		uint8_t size = left.size ?: word_size(run);
		bool is_signed = left.size && op != OP_SHIFT_RIGHT ? left.is_signed
								   : operations[i].is_signed;

		push_typed(run,
			   term_compute(run->pool, op,
					term_convert(run->pool, left.term, size, is_signed),
					term_convert(run->pool, right.term, size, is_signed),
					is_signed),
			   op >= OP_EQUAL ? (struct entry){ 0 } : left);
		return true;
	}
	return false;
}

static void run_with_constant(struct evaluation *run, uint8_t atom, uint64_t number)
{
	push_typed(run, term_constant(run->pool, number), peek(run, 0));
	run_binary(run, atom);
}

// With m = x >> 63, which is 0 or -1, the absolute value is (x ^ m) - m.
static void run_absolute(struct evaluation *run)
{
	struct entry sign;

	if (peek(run, 0).size && !peek(run, 0).is_signed)
		return;
	push_entry(run, peek(run, 0));
	run_with_constant(run, DW_OP_shra, 63);
	sign = peek(run, 0);
	run_binary(run, DW_OP_xor);
	push_entry(run, sign);
	run_binary(run, DW_OP_minus);
}

// Moves the top entry below the next `count`.
static void sink_top(struct evaluation *run, size_t count)
{
	struct entry top = peek(run, 0);

	peek(run, count);
	if (run->failure)
		return;

	struct entry *lowest = &run->stack[run->depth - 1 - count];
	memmove(lowest + 1, lowest, count * sizeof top);
	*lowest = top;
}

// Returns NULL if the operation does not merely give a number of the generic type.
static const struct term *source_of(struct evaluation *run, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return term_constant(run->pool, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return term_constant(run->pool, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return from_register(run, op->atom - DW_OP_breg0, (int64_t)op->number);
	if ((op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) || op->atom == DW_OP_regx) {
		run->is_value = true;
		return view_register(run->view, op->atom == DW_OP_regx
							? op->number
							: op->atom - (uint64_t)DW_OP_reg0);
	}
	switch (op->atom) {
	case DW_OP_bregx:
		return from_register(run, op->number, (int64_t)op->number2);
	case DW_OP_fbreg:
		return in_frame(run, (int64_t)op->number);
	case DW_OP_call_frame_cfa:
		return frame_address(run);
	case DW_OP_addr:
		return static_address(run, op->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return static_address(run, indexed_number(run, op));
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return term_constant(run->pool, indexed_number(run, op));
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return entry_value(run, op);
	case DW_OP_implicit_value:
		run->is_value = true;
		return constant_in(run, op);
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
	case DW_OP_GNU_parameter_ref:
	case DW_OP_GNU_variable_value:
		return term_unknown(run->pool, WHY_OPTIMISED_OUT);
	default:
		return NULL;
	}
}

static void run_thread_local(struct evaluation *run)
{
	const struct term *offset = pop(run).term;

	if (term_is_leaf(offset) && offset->reg == REGISTER_ZERO)
		push(run, thread_local_address(run->view->place->info, offset->number));
	else
		fail(run, WHY_UNSUPPORTED);
}

static void run_operation(struct evaluation *run, const Dwarf_Op *op)
{
	const struct term *source = source_of(run, op);

	if (source) {
		push(run, source);
		return;
	}
	switch (op->atom) {
	case DW_OP_nop:
		break;
	case DW_OP_stack_value:
		run->is_value = true;
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		push_entry(run,
			   peek(run, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
		break;
	case DW_OP_drop:
		pop(run);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(run, op->atom == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		load(run, op->atom == DW_OP_deref ? word_size(run) : op->number,
		     (struct entry){ 0 });
		break;
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		load(run, op->number, type_named_by(run, op));
		break;
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		push_typed(run, view_register(run->view, op->number), type_named_by(run, op));
		break;
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		push_typed(run, constant_in(run, op), type_named_by(run, op));
		break;
	case DW_OP_convert:
	case DW_OP_GNU_convert:
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		source = pop(run).term;
		push_typed(run, source, op->number ? type_named_by(run, op) : (struct entry){ 0 });
		break;
	case DW_OP_plus_uconst:
		run_with_constant(run, DW_OP_plus, op->number);
		break;
	case DW_OP_neg:
	case DW_OP_not:
		run_with_constant(run, op->atom == DW_OP_neg ? DW_OP_mul : DW_OP_xor, UINT64_MAX);
		break;
	case DW_OP_abs:
		run_absolute(run);
		break;
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		run_thread_local(run);
		break;
	default:
		if (!run_binary(run, op->atom))
			fail(run, WHY_UNSUPPORTED);
	}
}

// A jump backward makes a loop, which steps cannot have. One past the last operation ends the run.
static const Dwarf_Op *jump_target(struct evaluation *run, const Dwarf_Op *op, const Dwarf_Op *end)
{
	enum { JUMP_SIZE = 3 };
	uint64_t target = op->offset + JUMP_SIZE + (int16_t)op->number;

	if ((int16_t)op->number < 0)
		fail(run, WHY_UNSUPPORTED);
	while (++op < end && op->offset < target)
		;
	return op;
}

// Both ways are computed, and the condition picks one: a + (b - a) * (condition != 0).
static const struct term *evaluate_branch(struct evaluation *run, const Dwarf_Op *op,
					  const Dwarf_Op *end)
{
	location_pool *pool = run->pool;
	const struct term *is_taken =
		term_compute(pool, OP_UNEQUAL, pop(run).term, term_constant(pool, 0), false);
	const Dwarf_Op *target = jump_target(run, op, end);

	run->nesting++;

	struct evaluation jumped = *run;
	const struct term *a = evaluate(run, op + 1, end), *b = evaluate(&jumped, target, end);
	if (run->is_value != jumped.is_value)
		return term_unknown(pool, WHY_UNSUPPORTED);
	return term_compute(pool, OP_SUM, a,
			    term_compute(pool, OP_MULTIPLY,
					 term_compute(pool, OP_SUBTRACT, b, a, false), is_taken,
					 false),
			    false);
}

static const struct term *evaluate(struct evaluation *run, const Dwarf_Op *op, const Dwarf_Op *end)
{
	if (op == end && !run->depth)
		fail(run, WHY_OPTIMISED_OUT);
	while (op < end && !run->failure) {
		if (run->nesting > NESTING_MAX || !*run->operations_left) {
			fail(run, WHY_UNSUPPORTED);
			break;
		}
		--*run->operations_left;
		if (op->atom == DW_OP_bra)
			return evaluate_branch(run, op, end);
		if (op->atom == DW_OP_skip)
			op = jump_target(run, op, end);
		else
			run_operation(run, op++);
	}

	const struct term *top = peek(run, 0).term;
	return run->failure ? term_unknown(run->pool, run->failure) : top;
}

struct piece expression_evaluate(struct expression *expression, const Dwarf_Op *op,
				 const Dwarf_Op *end)
{
	struct evaluation run = { expression->view, &expression->view->place->info->locations,
				  expression->attribute,
				  .operations_left = &expression->operations_left };
	const struct term *term = evaluate(&run, op, end);

	return (struct piece){ .is_in_memory = !run.is_value && term->op != OP_UNKNOWN,
			       .term = term };
}
