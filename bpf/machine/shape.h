// Replaces the last text in the record by its shape, with the tables of bpf/shape.h.
//
// The shape is written after the text, and moved to its place at the end. If the text was cut, all
// of the statement is read again, piece by piece, into the text's place.
#pragma once

#include "bpf/machine/keys.h"
#include "bpf/machine/shape_lists.h"

// Edits work in a window on the record. It starts WINDOW_MARGIN bytes before the end of the shape,
// which is more than they can take back.
enum { WINDOW_MARGIN = 32, WINDOW_SIZE = 2048 };

// The part of a shaper that stays in registers during a round.
struct shape_round {
	const struct shape_rules *rules;
	char *window;
	__u64 state, end; // where the shape ends in the window
};

static __always_inline struct shape_round start_shape_round(const struct work *work)
{
	const struct shaper *shaper = &work->scratch->shaper;
	struct shape_round round = { &control.shape_rules,
				     record_at(work, shaper->output - WINDOW_MARGIN), shaper->state,
				     WINDOW_MARGIN };

	barrier_var(round.rules); // or clang adds the rules' offset in `control` at each use
	return round;
}

static __always_inline void end_shape_round(struct shaper *shaper, const struct shape_round *round)
{
	shaper->state = round->state;
	shaper->output += round->end - WINDOW_MARGIN;
}

// Returns an enum shape_action. It has no branch: all that may be needed is written, and the edit's
// growth says how much of that counts.
static __always_inline __u64 shape_byte(struct shape_round *round, __u8 byte, __u64 class)
{
	const void *column = (const void *)round->rules->transitions + class;
	const struct shape_edit *edit;
	const __u16 *next_state;
	__u64 start;
	char *to;

	barrier_var(column); // so that this sum does not wait for the state
	next_state = column + round->state;
	round->state = *next_state;
	edit = (const void *)round->rules->edits +
	       (next_state[SHAPE_TRANSITIONS] & (SHAPE_EDITS - 1) * sizeof *edit);
	barrier_var(edit);
	start = (round->end - edit->taken_back) % WINDOW_SIZE;
	to = round->window + start;
	((loose_u64 *)to)[0] = edit->text[0];
	((loose_u64 *)to)[1] = edit->text[1];
	to[edit->text_length] = (char)(byte | edit->case_bit);
	round->end = start + edit->growth;
	return edit->action;
}

// Shapes some more bytes, up to the first that needs an action. Returns that enum shape_action.
SUBPROGRAM int shape_bytes(struct scratch *scratch)
{
	enum { BYTES_PER_ROUND = 64, BYTES_PER_TURN = 4 };
	__u64 last_ignored, count = 0, action;
	struct shape_round round;
	const __u8 *input;
	struct work work;

	if (!any_question_needs(FEATURE_SHAPE) || !work_in(&work, scratch))
		return SHAPE_NUL;
	last_ignored = scratch->shaper.list_count ? SHAPE_NO_ACTION : SHAPE_COMMA;
	input = record_at(&work, scratch->shaper.input);
	round = start_shape_round(&work);
	NO_UNROLL
	do {
		const __u8 *bytes = input + count;

		begin_turn();
		UNROLL
		for (int i = 0; i < BYTES_PER_TURN; i++) {
			count++;
			action = shape_byte(&round, bytes[i], round.rules->classes[bytes[i]]);
			if (action > last_ignored)
				break;
		}
	} while (action <= last_ignored && count < BYTES_PER_ROUND);
	end_shape_round(&scratch->shaper, &round);
	scratch->shaper.input += count;
	return action > last_ignored ? (int)action : SHAPE_NO_ACTION;
}

static __always_inline void start_tag(struct shaper *shaper)
{
	shaper->tag_hash[0] = settings.seeds[1];
	shaper->tag_hash[1] = settings.seeds[0];
}

SUBPROGRAM int take_shape_action(struct scratch *scratch, __u32 action)
{
	struct shaper *shaper;
	struct work work;

	if (!any_question_needs(FEATURE_SHAPE) || !work_in(&work, scratch))
		return 0;
	shaper = &scratch->shaper;
	switch (action) {
	case SHAPE_COMMA:
	case SHAPE_CLOSE_BRACKET:
		take_comma_or_close(&work, action == SHAPE_COMMA);
		break;
	case SHAPE_OPEN_COMMENT:
		shaper->comment_depth++;
		shaper->inner_state = shaper->state;
		break;
	case SHAPE_CLOSE_COMMENT:
		if (--shaper->comment_depth)
			shaper->state = shaper->inner_state;
		break;
	case SHAPE_START_TAG:
		shaper->inner_state = shaper->state;
		start_tag(shaper);
		break;
	case SHAPE_TAG_BYTE:
		mix_word(shaper->tag_hash, *(__u8 *)record_at(&work, shaper->input - 1));
		break;
	case SHAPE_END_OPENING_TAG:
		shaper->opening_tag = shaper->tag_hash[0];
		break;
	case SHAPE_END_CLOSING_TAG:
		// The last $ of another tag may be the first of the right one.
		if (shaper->tag_hash[0] != shaper->opening_tag)
			shaper->state = shaper->inner_state;
		start_tag(shaper);
		break;
	default:
		open_bracket(shaper, action);
	}
	return 0;
}

static __always_inline void set_shape_input(const struct work *work, __u32 length)
{
	struct shaper *shaper = &work->scratch->shaper;

	shaper->input = next_text_offset(work->scratch);
	shaper->input_end = shaper->input + length;
	*(char *)record_at(work, shaper->input_end) = 0;
}

static __always_inline long shape_some(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct shaper *shaper = &scratch->shaper;
	int action = shape_bytes(scratch);

	if (shaper->output > shaper->output_end) {
		shaper->input_status = READ_FAILED;
		return LOOP_DONE;
	}
	if (shaper->input <= shaper->input_end) {
		if (action != SHAPE_NO_ACTION && action != SHAPE_NUL)
			take_shape_action(scratch, action);
		return LOOP_ON;
	}
	if (shaper->input_status != READ_ON || scratch->reader.taken > KEY_TAIL_MAX)
		return LOOP_DONE;
	shaper->input_status = read_on(scratch, TEXT_PIECE);
	set_shape_input(work, scratch->reader.length);
	return LOOP_ON;
}

// It finds the record anew, as its caller is on the deepest path and has no stack to spare.
static long shape_more(__u32 round, struct scratch **scratch)
{
	struct work work;

	(void)round;
	return work_in(&work, *scratch) ? shape_some(&work) : LOOP_DONE;
}

// Returns where the shape starts. The cursor is at the text.
static __always_inline __u32 start_shape(const struct work *work, const struct step *step)
{
	// Each piece is followed by a NUL, and a wide character may add some bytes to it.
	enum { GAP = 16 };
	struct scratch *scratch = work->scratch;
	struct shaper *shaper = &scratch->shaper;
	const struct record_text *text = record_at(work, scratch->cursor);
	bool is_cut = text->flags & TEXT_CUT;

	if (is_cut && (step->shape_mode & SHAPE_OF_STRING))
		set_source(scratch,
			   (struct text_source){ scratch->registers[step->b % REGISTER_COUNT],
						 UNBOUNDED, .stops_at_nul = true });
	scratch->reader.taken = 0;
	set_shape_input(work, is_cut ? 0 : text->length);
	shaper->input_status = is_cut ? READ_ON : READ_ENDED;
	shaper->output = shaper->input + (is_cut ? TEXT_PIECE : RECORD_ALIGN(text->length)) + GAP;
	shaper->output_end = shaper->output + step->immediate + SHAPE_TAIL_MAX + WINDOW_MARGIN;
	shaper->state = 0;
	shaper->list_count = shaper->rows_end = shaper->comment_depth = 0;
	return shaper->output;
}

// Long shapes with a common start stay apart, as other keys do.
static __always_inline void mix_cut_shape(const struct work *work, __u32 shape, __u32 length)
{
	struct scratch *scratch = work->scratch;
	__u32 text = scratch->cursor;

	*(loose_u64 *)record_at(work, shape + length) = 0;
	scratch->cursor = shape + RECORD_ALIGN(length);
	mix_record(scratch, shape);
	scratch->cursor = text;
}

// Most shapes are short enough to spare the call.
static __always_inline void move_shape(loose_u64 *to, const loose_u64 *from, __u64 length)
{
	enum { INLINE_WORDS = 16 };

	if (length > INLINE_WORDS * sizeof *to) {
		copy_bytes(to, length, from);
		return;
	}
	UNROLL
	for (int i = 0; i < INLINE_WORDS; i++)
		to[i] = from[i];
}

static __always_inline void end_shape(const struct work *work, const struct step *step, __u32 shape)
{
	struct shaper *shaper = &work->scratch->shaper;
	bool is_cut = shaper->input_status != READ_ENDED;
	__u64 length;

	if (is_cut) {
		drop_unfinished_item(shaper);
	} else {
		struct shape_round round = start_shape_round(work);

		shape_byte(&round, 0, SHAPE_CLASS_END);
		end_shape_round(shaper, &round);
	}
	length = at_most(shaper->output - shape, step->immediate + SHAPE_TAIL_MAX);
	if ((step->shape_mode & SHAPE_PREFIX) && length >= step->immediate) {
		is_cut = false;
	} else if (length > step->immediate) {
		is_cut = true;
		if (step->flags & STEP_KEY)
			mix_cut_shape(work, shape, length);
	}
	length = at_most(at_most(length, step->immediate), settings.string_max);
	move_shape((loose_u64 *)next_text(work), record_at(work, shape), length);
	end_text(work, length, is_cut ? TEXT_CUT : 0);
}

// Does the work of the OP_SHAPE that has just paused the steps.
SUBPROGRAM int shape_text(struct scratch *scratch)
{
	const struct step *step;
	struct work work;
	__u32 shape;

	if (!any_question_needs(FEATURE_SHAPE) || !work_in(&work, scratch))
		return 0;
	step = step_at(scratch->next_step - 1);
	if (scratch->is_unknown[step->result % REGISTER_COUNT])
		return 0;
	scratch->cursor = scratch->registers[step->result % REGISTER_COUNT];
	shape = start_shape(&work, step);
	// At worst each byte takes a round, and wide text grows as it is read.
	if (shape_some(&work) == LOOP_ON)
		loop(4 * KEY_TAIL_MAX, shape_more, &(struct scratch *){ scratch });
	end_shape(&work, step, shape);
	return 0;
}
