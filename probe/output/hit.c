#include "output/hit.h"

#include "bpf/control.h"
#include "common/text.h"

static const char *take_text(struct datum *datum, const char *at)
{
	const struct record_text *text = (const void *)at;

	datum->bytes = at + sizeof *text;
	datum->length = text->length;
	datum->is_unknown = text->flags & TEXT_UNKNOWN;
	datum->is_cut = text->flags & TEXT_CUT;
	datum->is_doubtful = text->flags & TEXT_DOUBTFUL;
	if (datum->is_cut && datum->kind != FIELD_BYTES)
		datum->length = text_whole_characters(datum->bytes, datum->length);
	return datum->bytes + RECORD_ALIGN(text->length);
}

static void make_number(struct datum *datum, enum field_kind kind)
{
	*datum = (struct datum){ .kind = kind,
				 .number = datum->number,
				 .is_guessed = kind == FIELD_POINTER };
}

// A key that is text is counted as str() would count it, whatever its bytes are.
static const char *take_guess(struct hit *hit, struct datum *datum, enum verdict verdict,
			      const char *at)
{
	const struct record_text *text = (const void *)at;

	if (verdict == VERDICT_NUMBER || datum->is_unknown) {
		datum->kind = FIELD_INTEGER;
		return at + sizeof *text + RECORD_ALIGN(text->length);
	}
	at = take_text(datum, at);
	datum->is_guessed = true;
	if (verdict == VERDICT_NONE)
		hit->awaits_verdict = true;
	else if (!datum->is_unknown &&
		 (hit->is_key || text_starts_printable(datum->bytes, datum->length)))
		datum->kind = FIELD_STRING;
	else
		make_number(datum, FIELD_POINTER);
	return at;
}

static const char *take_fields(struct hit *hit, const uint8_t *verdicts, const char *at)
{
	uint32_t unknown = hit->record->unknown_numbers;

	for (size_t i = 0; i < hit->site->fields.count; i++) {
		const struct field *field = &hit->site->fields.items[i];
		struct datum *datum = &hit->data[i];

		*datum = (struct datum){ .kind = field->kind, .is_signed = field->is_signed };
		if (field->kind <= FIELD_GUESS) {
			datum->number = *(const uint64_t *)at;
			datum->is_unknown = unknown & 1;
			unknown >>= 1;
			at += sizeof datum->number;
		}
		if (field->kind == FIELD_GUESS) {
			at = take_guess(hit, datum, verdicts[field->guess], at);
		} else if (field->kind == FIELD_PROBE) {
			*datum = (struct datum){ .kind = FIELD_STRING,
						 .bytes = hit->site->label,
						 .length = strlen(hit->site->label) };
		} else if (field->kind > FIELD_GUESS) {
			at = take_text(datum, at);
		}
		hit->has_cut |= datum->is_cut;
		hit->has_guess |= datum->is_guessed;
	}
	return at;
}

void hit_decode(struct hit *hit, const struct decoder *decoder, const void *record)
{
	const struct query *query = decoder->query;
	const char *at;

	hit->record = record;
	hit->site = &decoder->sites[hit->record->site];
	hit->has_cut = hit->has_guess = hit->awaits_verdict = false;
	hit->is_key = !query_streams(query);
	hit->stack = NULL;
	at = take_fields(hit, decoder->verdicts, (const char *)(hit->record + 1));
	if (query->has_stack) {
		const struct record_stack *stack = (const void *)at;

		hit->sample = (struct stack_sample){ (pid_t)hit->record->pid, hit->record->time_ns,
						     (const uint64_t *)stack->registers, stack + 1,
						     stack->size };
		at += sizeof *stack + RECORD_ALIGN(stack->size);
	}
	hit->value = query_has_value(query) ? *(const uint64_t *)at : 0;
	hit->key = (const void *)(at + (query_has_value(query) ? sizeof hit->value : 0));
}

void hit_drop_guesses(struct hit *hit)
{
	for (size_t i = 0; hit->awaits_verdict && i < hit->site->fields.count; i++)
		if (hit->data[i].kind == FIELD_GUESS)
			make_number(&hit->data[i], FIELD_INTEGER);
	hit->awaits_verdict = false;
}
