#include "output/hit.h"

#include "common/text.h"

static const char *take_text(struct datum *datum, const char *at)
{
	const struct record_text *text = (const void *)at;

	datum->bytes = at + sizeof *text;
	datum->length = text->length;
	datum->is_unknown = text->flags & TEXT_UNKNOWN;
	datum->is_cut = text->flags & TEXT_CUT;
	if (datum->is_cut && datum->kind != FIELD_BYTES)
		datum->length = text_whole_characters(datum->bytes, datum->length);
	return datum->bytes + RECORD_ALIGN(text->length);
}

static const char *take_fields(struct hit *hit, const char *at)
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
			datum->is_guessed =
				!(((const struct record_text *)at)->flags & TEXT_UNKNOWN);
			datum->kind = datum->is_guessed ? FIELD_STRING : FIELD_INTEGER;
			at = datum->is_guessed ? take_text(datum, at)
					       : at + sizeof(struct record_text);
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

void hit_decode(struct hit *hit, const struct query *query, const struct site *sites,
		const void *record)
{
	const char *at;

	hit->record = record;
	hit->site = &sites[hit->record->site];
	hit->has_cut = hit->has_guess = false;
	hit->stack = NULL;
	at = take_fields(hit, (const char *)(hit->record + 1));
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
