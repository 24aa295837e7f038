#include "output/extras.h"

#include "output/values.h"

enum cpu_part { RUNNING, RUNNABLE, SLEEPING };

static __int128 extra(struct amounts amounts, size_t index)
{
	return amounts.extras ? amounts.extras[index] : 0;
}

size_t extras_part_count(const struct question *question)
{
	return question->part_count + (question->has_cpu_parts ? CPU_PARTS : 0);
}

const char *extras_part_name(const struct question *question, size_t part)
{
	static const char *const cpu_names[] = {
		[RUNNING] = "running", [RUNNABLE] = "runnable", [SLEEPING] = "sleeping"
	};

	vec_each(span, &question->spans)
		if (span->use == USE_PART && span->part == part)
			return span->text;
	return cpu_names[part - question->part_count];
}

__int128 extras_part_time(const struct question *question, struct amounts amounts, size_t part)
{
	if (part < question->part_count)
		return extra(amounts, EXTRA_FIRST_PART + 2 * part);
	switch (part - question->part_count) {
	case RUNNABLE:
		return extra(amounts, EXTRA_RUNNABLE);
	case SLEEPING:
		return extra(amounts, EXTRA_SLEEPING);
	default:
		return MAX(amounts.sum - extra(amounts, EXTRA_RUNNABLE) -
				   extra(amounts, EXTRA_SLEEPING),
			   0);
	}
}

__int128 extras_part_spans(struct amounts amounts, size_t part)
{
	return extra(amounts, EXTRA_FIRST_PART + 2 * part + 1);
}

__int128 extras_self(struct amounts amounts)
{
	return MAX(amounts.sum - extra(amounts, EXTRA_NESTED), 0);
}

const char *extras_sum_label(const struct question *question, size_t index)
{
	return index ? question->more_sums.items[index - 1].label : question->value.label;
}

__int128 extras_sum(struct amounts amounts, size_t index)
{
	return index ? extra(amounts, index - 1) : amounts.sum;
}

struct amounts extras_of_span(const struct hit *hit, __int128 room[EXTRAS_MAX])
{
	for (size_t i = 0; i < hit->schema->extra_count; i++)
		room[i] = hit->extras[i];
	return (struct amounts){ hit->value, hit->schema->extra_count ? room : NULL };
}

void extras_write_json_parts(struct sink *sink, const struct question *question,
			     struct amounts amounts)
{
	size_t count = extras_part_count(question);

	for (size_t i = 0; i < count; i++) {
		sink_text(sink, i ? "," : ",\"parts\":{");
		sink_json_string(sink, extras_part_name(question, i));
		sink_text(sink, ":{");
		if (i < question->part_count) {
			sink_text(sink, "\"count\":");
			sink_i128(sink, extras_part_spans(amounts, i));
			sink_text(sink, ",");
		}
		sink_text(sink, "\"sum\":");
		sink_i128(sink, extras_part_time(question, amounts, i));
		sink_text(sink, i + 1 < count ? "}" : "}}");
	}
}

void extras_write_text_parts(struct sink *sink, const struct question *question,
			     struct amounts amounts)
{
	const char *separator = "";

	sink_text(sink, "[");
	for (size_t i = 0; i < extras_part_count(question); i++) {
		__int128 time = extras_part_time(question, amounts, i);

		if (!time)
			continue;
		sink_text(sink, separator);
		sink_styled(sink, STYLE_FAINT, extras_part_name(question, i));
		sink_text(sink, " ");
		sink->cursor = text_duration(sink_reserve(sink, TEXT_NUMBER_MAX), time);
		if (i < question->part_count) {
			sink_text(sink, " x");
			sink_i128(sink, extras_part_spans(amounts, i));
		}
		separator = ", ";
	}
	sink_text(sink, "]");
}
