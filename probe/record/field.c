#include "record/schema.h"

#include "common/sink.h"

void field_free(struct field *field)
{
	vec_each(member, &field->members)
		field_free(member);
	vec_free(&field->members);
	free(field->name);
}

bool field_has_names(const struct field *field)
{
	vec_each(member, &field->members)
		if (field_has_names(member))
			return true;
	return field->enumeration && !field->is_formatted;
}

void field_describe(struct sink *text, const struct field *field)
{
	sink_printf(text, " %d,%d%d%d,%p(", field->kind, field->is_signed, field->is_formatted,
		    field->is_cut, (const void *)field->enumeration);
	vec_each(member, &field->members) {
		field_describe(text, member);
		sink_text(text, member->name ?: "");
	}
	sink_text(text, ")");
}
