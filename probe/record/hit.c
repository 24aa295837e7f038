#include "record/hit.h"

#include "bpf/control.h"
#include "query/enumeration.h"
#include "record/parts.h"

static void make_number(struct datum *datum, enum field_kind kind)
{
	*datum = (struct datum){ .kind = kind,
				 .number = datum->number,
				 .is_guessed = kind == FIELD_POINTER };
}

// Where the next field of a section is.
struct section {
	const struct schema *schema;
	const char *at;
	uint32_t unknown_numbers;
	uint64_t time_ns;
};

// A key that is text is counted as str() would count it, whatever its bytes are.
static const char *take_guess(struct hit *hit, struct datum *datum, enum guess_type type,
			      const struct section *section)
{
	const char *at = section->at;
	const struct record_text *text = (const void *)at;

	if (type == GUESS_NUMBER || datum->is_unknown) {
		datum->kind = FIELD_INTEGER;
		return at + sizeof *text + RECORD_ALIGN(text->length);
	}
	at = datum_take_text(datum, at);
	datum->is_guessed = true;
	if (type == GUESS_UNDECIDED)
		hit->awaits_guess = true;
	else if (!datum->is_unknown &&
		 (section->schema->has_key || text_starts_printable(datum->bytes, datum->length)))
		datum->kind = FIELD_STRING;
	else
		make_number(datum, FIELD_POINTER);
	return at;
}

static void give_name(struct datum *datum, const char *name)
{
	if (name && !datum->is_unknown)
		*datum = (struct datum){ .kind = FIELD_STRING,
					 .is_formatted = true,
					 .bytes = name,
					 .length = strlen(name) };
}

// A number and its negative can have one name, and are then one key.
static void name_number(struct datum *datum)
{
	const struct enumerator *named = enumeration_find_value(datum->enumeration, datum->number);

	datum->enumeration = NULL;
	give_name(datum, named ? named->name : NULL);
}

static void name_symbol(struct datum *datum, const struct decoder *decoder, uint64_t time_ns)
{
	struct parts parts = parts_of(datum);
	struct datum address = { 0 }, pid = { 0 };

	parts_next(&parts, &address);
	parts_next(&parts, &pid);
	*datum = (struct datum){ .kind = FIELD_POINTER,
				 .is_formatted = true,
				 .is_unknown = address.is_unknown,
				 .number = address.number };
	if (decoder->name_address && !datum->is_unknown)
		give_name(datum, decoder->name_address(decoder->context, (pid_t)pid.number, time_ns,
						       address.number));
}

static inline void take_field(struct hit *hit, const struct decoder *decoder,
			      struct section *section, const struct field *field,
			      struct datum *datum)
{
	*datum = (struct datum){ .kind = field->kind,
				 .is_signed = field->is_signed,
				 .is_formatted = field->is_formatted };
	if (field->kind <= FIELD_GUESS) {
		datum->number = *(const uint64_t *)section->at;
		datum->enumeration = field->enumeration;
		datum->is_unknown = section->unknown_numbers & 1;
		section->unknown_numbers >>= 1;
		section->at += sizeof datum->number;
	}
	if (field->kind == FIELD_GUESS) {
		datum->guess = field->guess;
		section->at = take_guess(hit, datum, decoder->guess_types[field->guess], section);
	} else if (field_is_in_schema(field->kind)) {
		const char *name =
			field->kind == FIELD_PROBE ? section->schema->label : section->schema->span;

		*datum = (struct datum){ .kind = FIELD_STRING,
					 .bytes = name,
					 .length = strlen(name) };
	} else if (field_has_parts(field->kind)) {
		section->at = datum_take_whole(datum, field, section->at);
		if (field->kind == FIELD_SYMBOL)
			name_symbol(datum, decoder, section->time_ns);
	} else if (field->kind > FIELD_GUESS) {
		section->at = datum_take_text(datum, section->at);
	} else if (field->is_formatted && field->enumeration) {
		name_number(datum);
	}
	hit->has_cut |= datum->is_cut;
	hit->has_guess |= datum->is_guessed;
}

// Returns where the section's fields end.
static inline const char *take_section(struct hit *hit, const struct decoder *decoder,
				       const struct record *header, struct datum *data)
{
	const struct schema *schema = &decoder->schemas[header->schema];
	struct section section = { schema, (const char *)(header + 1), header->unknown_numbers,
				   header->time_ns };

	hit->cut_hash = 3 * hit->cut_hash + header->cut_hash;
	for (int is_after_pairing = 0; is_after_pairing <= schema->is_end; is_after_pairing++)
		for (size_t i = 0; i < schema->fields.count; i++)
			if (schema->fields.items[i].kind != FIELD_ELSEWHERE &&
			    schema->fields.items[i].is_after_pairing == is_after_pairing)
				take_field(hit, decoder, &section, &schema->fields.items[i],
					   &data[i]);
	return section.at;
}

void hit_decode(struct hit *hit, const struct decoder *decoder, const void *record)
{
	const struct record *header = hit->bytes = record;
	const struct schema *schema = &decoder->schemas[header->schema];
	const char *at;

	hit->has_cut = hit->has_guess = hit->awaits_guess = false;
	hit->rules = header->rules;
	hit->cut_hash = 0;
	hit->stack = NULL;
	hit->end_schema =
		schema->is_end && schema->fields_are_arguments && !schema->has_key ? schema : NULL;
	if (schema->is_end) {
		header = (const void *)take_section(hit, decoder, header,
						    hit->end_schema ? hit->end_data : hit->data);
		schema = &decoder->schemas[header->schema];
	}
	hit->record = header;
	hit->schema = schema;
	at = take_section(hit, decoder, header, hit->data);
	if (schema->site) {
		hit->thread = (const void *)at;
		at += schema->thread_size;
	}
	if (schema->has_stack) {
		const struct record_stack *stack = (const void *)at;

		hit->sample = (struct stack_sample){ (pid_t)header->pid, header->time_ns,
						     (const uint64_t *)stack->registers, stack + 1,
						     stack->size };
		at += sizeof *stack + RECORD_ALIGN(stack->size);
	}
	if (schema->has_outer)
		at = take_section(hit, decoder, (const void *)at, hit->data);
	hit->value = schema->has_value ? *(const uint64_t *)at : 0;
	hit->extras = (const uint64_t *)at + schema->has_value;
	hit->key = (const void *)(hit->extras + schema->extra_count);
}

static void drop_guesses(struct datum *data, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (data[i].kind == FIELD_GUESS)
			make_number(&data[i], FIELD_INTEGER);
}

void hit_drop_guesses(struct hit *hit)
{
	if (!hit->awaits_guess)
		return;
	drop_guesses(hit->data, hit->schema->fields.count);
	if (hit->end_schema)
		drop_guesses(hit->end_data, hit->end_schema->fields.count);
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
