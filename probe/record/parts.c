#include "record/parts.h"

struct parts parts_of(const struct datum *whole)
{
	const struct field *first = whole->field->members.items;

	return (struct parts){ .next = first,
			       .end = first ? first + whole->field->members.count : NULL,
			       .at = whole->bytes };
}

bool parts_next(struct parts *parts, struct datum *part)
{
	const struct field *field = parts->field = parts->next;

	if (field == parts->end)
		return false;
	parts->next++;
	if (field_has_parts(field->kind)) {
		parts->at = datum_take_whole(part, field, parts->at);
		return true;
	}
	*part = (struct datum){ .kind = field->kind,
				.is_signed = field->is_signed,
				.enumeration = field->enumeration };
	parts->at = datum_take_text(part, parts->at);
	if (field->kind < FIELD_STRING && part->length == sizeof part->number)
		memcpy(&part->number, part->bytes, sizeof part->number);
	return true;
}

// A whole is unknown if all of its parts are, as behind a bad pointer.
const char *datum_take_whole(struct datum *datum, const struct field *field, const char *at)
{
	bool has_known = false, has_unknown = false;
	struct parts parts;
	struct datum part;

	*datum = (struct datum){
		.kind = field->kind, .field = field, .bytes = at, .is_cut = field->is_cut
	};
	for (parts = parts_of(datum); parts_next(&parts, &part);) {
		has_known |= !part.is_unknown && (part.length || !field_has_parts(part.kind));
		has_unknown |= part.is_unknown;
		datum->is_cut |= part.is_cut;
	}
	datum->is_unknown = has_unknown && !has_known;
	datum->is_cut &= !datum->is_unknown;
	datum->length = parts.at - at;
	return parts.at;
}
