#include "record/hit.h"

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
static const char *take_guess(struct hit *hit, struct datum *datum, enum guess_type type,
			      const char *at)
{
	const struct record_text *text = (const void *)at;

	if (type == GUESS_NUMBER || datum->is_unknown) {
		datum->kind = FIELD_INTEGER;
		return at + sizeof *text + RECORD_ALIGN(text->length);
	}
	at = take_text(datum, at);
	datum->is_guessed = true;
	if (type == GUESS_UNDECIDED)
		hit->awaits_guess = true;
	else if (!datum->is_unknown &&
		 (hit->schema->has_key || text_starts_printable(datum->bytes, datum->length)))
		datum->kind = FIELD_STRING;
	else
		make_number(datum, FIELD_POINTER);
	return at;
}

static const char *take_fields(struct hit *hit, const uint8_t *guess_types, const char *at)
{
	uint32_t unknown = hit->record->unknown_numbers;

	for (size_t i = 0; i < hit->schema->fields.count; i++) {
		const struct field *field = &hit->schema->fields.items[i];
		struct datum *datum = &hit->data[i];

		*datum = (struct datum){ .kind = field->kind, .is_signed = field->is_signed };
		if (field->kind <= FIELD_GUESS) {
			datum->number = *(const uint64_t *)at;
			datum->enumeration = field->enumeration;
			datum->is_unknown = unknown & 1;
			unknown >>= 1;
			at += sizeof datum->number;
		}
		if (field->kind == FIELD_GUESS) {
			at = take_guess(hit, datum, guess_types[field->guess], at);
		} else if (field->kind == FIELD_PROBE) {
			*datum = (struct datum){ .kind = FIELD_STRING,
						 .bytes = hit->schema->label,
						 .length = strlen(hit->schema->label) };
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
	const char *at;

	hit->record = record;
	hit->schema = &decoder->schemas[hit->record->schema];
	hit->has_cut = hit->has_guess = hit->awaits_guess = false;
	hit->stack = NULL;
	at = take_fields(hit, decoder->guess_types, (const char *)(hit->record + 1));
	if (hit->schema->has_stack) {
		const struct record_stack *stack = (const void *)at;

		hit->sample = (struct stack_sample){ (pid_t)hit->record->pid, hit->record->time_ns,
						     (const uint64_t *)stack->registers, stack + 1,
						     stack->size };
		at += sizeof *stack + RECORD_ALIGN(stack->size);
	}
	hit->value = hit->schema->has_value ? *(const uint64_t *)at : 0;
	hit->key = (const void *)(at + (hit->schema->has_value ? sizeof hit->value : 0));
}

void hit_drop_guesses(struct hit *hit)
{
	for (size_t i = 0; hit->awaits_guess && i < hit->schema->fields.count; i++)
		if (hit->data[i].kind == FIELD_GUESS)
			make_number(&hit->data[i], FIELD_INTEGER);
	hit->awaits_guess = false;
}

double datum_real(const struct datum *datum)
{
	uint32_t bits = datum->number;
	double wide;
	float narrow;

	memcpy(&narrow, &bits, sizeof narrow);
	memcpy(&wide, &datum->number, sizeof wide);
	return datum->kind == FIELD_FLOAT ? narrow : wide;
}
