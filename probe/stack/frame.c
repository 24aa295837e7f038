#include "stack/frame.h"

#include "stack/cfi_expression.h"

// No code lies this low. Where a stack ends without a mark, a zero or argc is in its place.
enum { LOWEST_CODE = 4096 };

static enum step return_to(struct frame *frame, uint64_t address, const struct stack_copy *copy)
{
	frame->registers[copy->arch->pc] = address & copy->address_mask;
	// A signal may well come from a call through a null pointer.
	return address < LOWEST_CODE && !frame->is_interrupted ? STEP_AT_END : STEP_TAKEN;
}

static enum step follow_frame_pointer(struct frame *frame, const struct stack_copy *copy)
{
	const struct arch *arch = copy->arch;
	uint64_t record, address;

	if (!frame_read_register(frame, arch->fp, &record))
		return STEP_FAILED;
	if (record < frame->registers[arch->sp] || record % arch->word_size ||
	    !stack_copy_read(copy, record, &frame->registers[arch->fp]) ||
	    !stack_copy_read(copy, record + arch->word_size, &address))
		return STEP_FAILED;
	frame->registers[arch->sp] = record + 2 * arch->word_size;
	frame->sp_is_guessed = arch->frame_record_floats;
	frame->is_interrupted = false;
	return return_to(frame, address, copy);
}

static bool find_cfa(const struct frame *frame, const struct frame_rule *rule,
		     const struct stack_copy *copy, uint64_t *cfa)
{
	uint8_t column = rule->cfa.column;
	int64_t offset = rule->cfa.offset;

	if (rule->cfa.expression)
		return cfi_expression_value(&rule->cfa, frame, copy, cfa);
	// Without a true sp, go by the frame pointer: it points to where its old value is saved.
	for (size_t i = 0; frame->sp_is_guessed && i < rule->saved_count; i++) {
		if (rule->saved[i].column == copy->arch->fp && !rule->saved[i].expression) {
			column = copy->arch->fp;
			offset = -(int64_t)rule->saved[i].offset;
		}
	}
	if (!frame_read_register(frame, column, cfa))
		return false;
	*cfa += offset;
	return true;
}

// Expressions see the registers of `callee`, which may be `frame` itself if there are none.
static void restore_registers(struct frame *frame, const struct frame *callee,
			      const struct frame_rule *rule, uint64_t cfa,
			      const struct stack_copy *copy)
{
	uint64_t lost = frame->lost;

	frame->registers[copy->arch->sp] = cfa;
	for (const struct recipe *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++) {
		uint64_t *value = &frame->registers[saved->column], bit = 1ULL << saved->column;

		if (saved->expression ? cfi_expression_register(saved, callee, cfa, copy, value)
				      : stack_copy_read(copy, cfa + saved->offset, value))
			lost &= ~bit;
		// A slot below sp was popped by an epilogue, so the register has the value already.
		else if (saved->expression || cfa + saved->offset >= copy->start)
			lost |= bit;
	}
	frame->lost = lost;
}

enum step frame_step(struct frame *frame, const struct frame_rule *rule,
		     const struct stack_copy *copy)
{
	uint64_t sp = frame->registers[copy->arch->sp], cfa, address;

	if (!rule)
		return follow_frame_pointer(frame, copy);
	if (rule->is_outermost)
		return STEP_AT_END;
	if (!find_cfa(frame, rule, copy, &cfa))
		return STEP_FAILED;
	// Only a function that has made no call can do without stack, and only a signal moves to
	// another stack.
	if (!rule->is_signal && (cfa < sp || (cfa == sp && !frame->is_interrupted)))
		return STEP_FAILED;
	if (rule->has_expressions) {
		struct frame callee = *frame;

		restore_registers(frame, &callee, rule, cfa, copy);
	} else {
		restore_registers(frame, frame, rule, cfa, copy);
	}
	if (!frame_read_register(frame, rule->return_column, &address))
		return STEP_FAILED;
	frame->is_interrupted = rule->is_signal;
	frame->sp_is_guessed = false;
	return return_to(frame, address, copy);
}
