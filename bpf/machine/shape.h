// Replaces the last text in the record by its shape, with the tables of bpf/shape.h.
//
// The shape is written after the text, and moved to its place at the end. If the text was cut, all
// of the statement is read again, piece by piece, into the text's place.
#pragma once

#include "bpf/machine/keys.h"
#include "bpf/machine/shape_lists.h"

static __always_inline const struct shape_transition *transition_of(__u64 state, __u64 class)
{
	return &control.shape_rules.transitions[(state + class) % SHAPE_TRANSITIONS];
}

static __always_inline const struct shape_edit *edit_of(const struct shape_transition *transition)
{
	return &control.shape_rules.edits[transition->edit % SHAPE_EDITS];
}

// Returns the new end of the shape in the window. It has no branch, so all that may be needed is
// written, and `growth` says how much of that counts.
static __always_inline __u64 apply_edit(char *window, __u64 end, const struct shape_edit *edit,
					__u8 byte)
{
	enum { WINDOW_SIZE = 2048 };
	__u64 start = (end - edit->taken_back) % WINDOW_SIZE;
	char *to = window + start;

	((loose_u64 *)to)[0] = edit->text[0];
	((loose_u64 *)to)[1] = edit->text[1];
	to[edit->text_length] = (char)(byte | edit->case_bit);
	return start + edit->growth;
}

// A window starts so far before the end of the shape, which is more than edits can take back.
enum { WINDOW_MARGIN = sizeof(struct shape_edit) };

// Shapes some more bytes, up to the first that needs an action. Returns that enum shape_action.
SUBPROGRAM int shape_bytes(struct scratch *scratch)
{
	enum { BYTES_PER_ROUND = 32 };
	__u64 state, last_ignored, end = WINDOW_MARGIN, count = 0, action;
	struct shaper *shaper;
	const __u8 *input;
	struct work work;
	char *window;

	if (!any_question_needs(FEATURE_SHAPE) || !work_in(&work, scratch))
		return SHAPE_NUL;
	shaper = &scratch->shaper;
	state = shaper->state;
	last_ignored = shaper->list_count ? SHAPE_NO_ACTION : SHAPE_COMMA;
	input = record_at(&work, shaper->input);
	window = record_at(&work, shaper->output - WINDOW_MARGIN);
	NO_UNROLL
	do {
		const struct shape_transition *transition;
		const struct shape_edit *edit;
		__u8 byte;

		begin_turn();
		byte = input[count++];
		transition = transition_of(state, control.shape_rules.classes[byte]);
		state = transition->next_state;
		edit = edit_of(transition);
		end = apply_edit(window, end, edit, byte);
		action = edit->action;
	} while (action <= last_ignored && count < BYTES_PER_ROUND);
	shaper->state = state;
	shaper->input += count;
	shaper->output += end - WINDOW_MARGIN;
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

static long shape_more(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct shaper *shaper = &scratch->shaper;
	int action = shape_bytes(scratch);

	(void)round;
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
	shaper->state = shaper->list_count = shaper->rows_end = shaper->comment_depth = 0;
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

static __always_inline void end_shape(const struct work *work, const struct step *step, __u32 shape)
{
	struct shaper *shaper = &work->scratch->shaper;
	bool is_cut = shaper->input_status != READ_ENDED;
	__u64 length;

	if (is_cut)
		drop_unfinished_item(shaper);
	else
		shaper->output +=
			apply_edit(record_at(work, shaper->output - WINDOW_MARGIN), WINDOW_MARGIN,
				   edit_of(transition_of(shaper->state, SHAPE_CLASS_END)), 0) -
			WINDOW_MARGIN;
	length = at_most(shaper->output - shape, step->immediate + SHAPE_TAIL_MAX);
	if ((step->shape_mode & SHAPE_PREFIX) && length >= step->immediate) {
		is_cut = false;
	} else if (length > step->immediate) {
		is_cut = true;
		if (step->flags & STEP_KEY)
			mix_cut_shape(work, shape, length);
	}
	length = at_most(at_most(length, step->immediate), settings.string_max);
	copy_bytes(next_text(work), length, record_at(work, shape));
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
	loop(4 * KEY_TAIL_MAX, shape_more, &(struct work){ work.scratch, work.record });
	end_shape(&work, step, shape);
	return 0;
}
