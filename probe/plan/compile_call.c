#include "plan/compile_call.h"

#include "plan/compile_recorded.h"
#include "source/function_site.h"
#include "source/recorded_source.h"

enum { FRAME = REGISTER_FIRST_FREE, RETURN_ADDRESS, RESULT, SPARE };
// Where a goroutine's descriptor has the top of its stack.
enum { GO_STACK_TOP_OFFSET = 8 };
enum { PURPOSE_SHIFT = 48 };

static uint8_t compute(struct builder *builder, enum step_op op, uint8_t reg, uint8_t a, uint8_t b,
		       uint64_t immediate)
{
	builder_add(
		builder,
		(struct step){ .op = op, .result = reg, .a = a, .b = b, .immediate = immediate });
	return reg;
}

static uint8_t compute_with(struct builder *builder, enum step_op op, uint8_t reg, uint8_t a,
			    uint64_t immediate)
{
	return compute(builder, op, reg, a, REGISTER_ZERO, immediate);
}

static void require(struct builder *builder, uint8_t truth)
{
	compute_with(builder, OP_REQUIRE, SPARE, truth, 0);
}

static uint8_t compile_condition(struct builder *builder, const struct condition *condition)
{
	if (condition->kind != WHEN_BITS)
		return compute_with(builder, condition->kind == WHEN_ZERO ? OP_EQUAL : OP_UNEQUAL,
				    RESULT,
				    compute_with(builder, OP_SHIFT_LEFT, RESULT, condition->reg,
						 64 - 8 * condition->size),
				    0);
	builder_number(builder, condition->table, RESULT);
	for (unsigned i = 0; i < condition->bit_count; i++) {
		compute_with(builder, OP_SHIFT_RIGHT, SPARE, condition->reg,
			     condition->bits[i] - i);
		compute_with(builder, OP_AND, SPARE, SPARE, 1U << i);
		compute(builder, OP_SHIFT_RIGHT, RESULT, RESULT, SPARE, 0);
	}
	return compute_with(builder, OP_AND, RESULT, RESULT, 1);
}

// The distance of an address in the process from the site.
static uint8_t from_site(struct builder *builder, uint8_t address)
{
	return compute(builder, OP_SUBTRACT, RESULT, address, MACHINE_IP, 0);
}

static void require_leaving(struct builder *builder, const struct point *point)
{
	uint8_t distance =
		from_site(builder, builder_operand(builder, &point->pointer, RESULT).reg);

	for (size_t i = 0; i < LENGTH(point->inside); i++) {
		compute_with(builder, OP_SUM, SPARE, distance,
			     point->address - point->inside[i].start);
		require(builder, compute_with(builder, OP_GREATER_OR_EQUAL, SPARE, SPARE,
					      point->inside[i].size));
	}
}

// Whether the return address has points that are armed with the file.
static uint8_t compile_is_known_caller(struct builder *builder,
				       const struct function_site *function, uint8_t return_address)
{
	builder_number(builder, function->points->has_all_callers, FRAME);
	if (function->points->has_all_callers || !function->points->return_addresses.count)
		return FRAME;
	// On arm64 the upper bits may hold a signature.
	compute_with(builder, OP_AND, RESULT, from_site(builder, return_address), UINT32_MAX);
	vec_each(known, &function->points->return_addresses)
		compute(builder, OP_OR, FRAME, FRAME,
			compute_with(builder, OP_EQUAL, SPARE, RESULT,
				     (uint32_t)(*known - function->point->address)),
			0);
	return FRAME;
}

struct frame_place {
	const struct instruction_set *set;
	int32_t distance; // from the stack pointer
	bool is_go, has_return_address, is_at_top;
};

// The frame is the stack pointer that the call began with. Go moves a stack to make it grow, so
// there it counts from the stack's top. Returns the register of the return address.
static uint8_t compile_frame(struct builder *builder, struct frame_place place, uint64_t details)
{
	const struct instruction_set *set = place.set;
	uint8_t return_address = set->link_register;

	compute_with(builder, OP_SUM, FRAME, set->stack_register, place.distance);
	if (!place.has_return_address)
		return_address = REGISTER_ZERO;
	else if (set->link_register == REGISTER_NONE)
		return_address = compute_with(builder, OP_LOAD, RETURN_ADDRESS, FRAME, 0);
	if (place.is_go) {
		compute_with(builder, OP_GOROUTINE, RESULT, set->goroutine_register, 0);
		compute_with(builder, OP_LOAD, RESULT, set->goroutine_register,
			     GO_STACK_TOP_OFFSET);
		compute(builder, OP_SUBTRACT, FRAME, place.is_at_top ? RESULT : FRAME, RESULT, 0);
	}
	compute(builder, OP_FRAME, RESULT, FRAME, return_address, details);
	return return_address;
}

static struct frame_place frame_in_caller(const struct instruction_set *set, bool is_go)
{
	return (struct frame_place){ set, -pushed_by_call(set), is_go, true, false };
}

static struct frame_place frame_at_point(const struct function_site *function)
{
	const struct point *point = function->point;

	if (point->kind == POINT_CALLER)
		return frame_in_caller(function->set, function->is_go);
	return (struct frame_place){ function->set, point->stack_growth, function->is_go,
				     point->kind != POINT_INLINED && point->kind != POINT_UNWIND,
				     point->ends_all_calls };
}

// The immediate of an OP_FRAME.
static uint64_t frame_details(const struct function_site *function, bool is_span)
{
	uint64_t entry = function->copy.entry;
	uint64_t tag = (entry + entry / CALL_COPIES) % CALL_COPIES * CALL_LEVELS |
		       (function->points->has_tail_calls ? 0 : CALL_HAS_NO_TAIL_CALLS) |
		       (function->points->never_returns ? CALL_NEVER_RETURNS : 0);
	bool is_entry = function->point->kind == POINT_ENTRY;

	return tag << 32 | (is_span ? FRAME_IS_SPAN : 0) |
	       (!function->points->may_defer ? 0
		: is_entry		     ? FRAME_COUNTS_LEVEL
					     : FRAME_RECALLS_LEVEL);
}

void compile_caller_point(struct builder *builder, const struct caller_point *point)
{
	struct frame_place place = frame_in_caller(&INSTRUCTION_SET_NATIVE, point->is_go);

	place.has_return_address = point->is_return_site;
	compile_frame(builder, place, 0);
	compute_with(builder, point->is_return_site ? OP_RESUME : OP_FORGET_DEFERRED, RESULT,
		     REGISTER_ZERO, 0);
}

// Whether the question's other function probes need to know which goroutine has made this call.
static bool follows_goroutines(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (pattern->source != SOURCE_FUNCTION &&
		    (pattern->role == ROLE_HIT ||
		     question->spans.items[pattern->span_index].use != USE_PART))
			return false;
	return question->spans.count;
}

static uint8_t recorded_word(struct builder *builder, enum value_role role, uint8_t reg)
{
	int index = recorded_site_find(builder->site->replayed->recorded, role);

	return index < 0 ? REGISTER_ZERO : compile_recorded_word(builder, index, reg);
}

void compile_recorded_call(struct builder *builder, const struct question *question,
			   const struct pattern *pattern)
{
	bool is_span = pattern_is_of_call(question, pattern);
	bool is_go = recorded_site_find(builder->site->replayed->recorded, VALUE_GOROUTINE) >= 0;
	uint8_t frame;

	if (!is_span && !(is_go && follows_goroutines(question)))
		return;
	if (is_go)
		compute_with(builder, OP_GOROUTINE, RESULT,
			     recorded_word(builder, VALUE_GOROUTINE, RESULT), 0);
	frame = recorded_word(builder, VALUE_FRAME, FRAME);
	compute(builder, OP_FRAME, RESULT, frame,
		recorded_word(builder, VALUE_RETURN_ADDRESS, RETURN_ADDRESS),
		FRAME_IS_RECORDED | (is_span ? FRAME_IS_SPAN : 0));
}

void compile_call(struct builder *builder, const struct question *question,
		  const struct pattern *pattern)
{
	const struct function_site *function = builder->site->function;
	const struct point *point = function->point;
	bool is_span = pattern_is_of_call(question, pattern);
	bool needs_frame = point->gate != GATE_OPEN || is_span || question->is_recorded ||
			   (function->is_go && follows_goroutines(question));
	size_t purpose = pattern - question->patterns.items;
	uint64_t key = function->copy.entry ^ (uint64_t)purpose << PURPOSE_SHIFT;
	uint64_t details = frame_details(function, is_span);
	uint8_t return_address;

	if (point->condition.kind != WHEN_ALWAYS)
		require(builder, compile_condition(builder, &point->condition));
	if (point->has_pointer)
		require_leaving(builder, point);
	if (!needs_frame)
		return;
	return_address = compile_frame(builder, frame_at_point(function), details);
	switch (point->gate) {
	case GATE_OPEN:
		break;
	case GATE_REMEMBER:
		compute_with(builder, OP_REMEMBER, RESULT, REGISTER_ZERO, key);
		break;
	case GATE_EXPECT:
		compute(builder, OP_EXPECT_TAIL_CALL, RESULT, return_address,
			compile_is_known_caller(builder, function, return_address), key);
		break;
	case GATE_DEFER:
		compute_with(builder, OP_DEFER, RESULT, REGISTER_ZERO, key);
		compile_frame(builder, frame_in_caller(function->set, function->is_go),
			      details | FRAME_IS_RESUMED);
		break;
	case GATE_REQUIRE:
		require(builder, compute_with(builder, OP_RECALL, RESULT, REGISTER_ZERO, key));
		break;
	case GATE_REFUSE:
		compute_with(builder, OP_RECALL, RESULT, REGISTER_ZERO, key);
		require(builder, compute_with(builder, OP_EQUAL, RESULT, RESULT, 0));
		break;
	case GATE_FORGET:
		compute_with(builder, OP_RECALL, RESULT, REGISTER_ZERO, key);
		break;
	}
}
