#include "plan/duties.h"

#include "query/quirks.h"
#include "query/span.h"
#include "source/function_site.h"
#include "source/recorded_source.h"

#include <string.h>

static struct duty duty_for(const struct question *question, const struct pattern *pattern,
			    const struct site *site)
{
	const struct span_spec *span;

	if (pattern->role == ROLE_HIT || question->is_recorded)
		return (struct duty){ .pattern = pattern };
	span = &question->spans.items[pattern->span_index];
	return (struct duty){
		.pattern = pattern,
		.use = span->use,
		.part = span->use == USE_PART ? span->part : 0,
		.stem = span_stem_at(question, pattern, site->provider, site->name),
		.span_name = span_name_at(question, pattern, site->provider, site->name),
		.nests_in_frame = quirk_nests_in_frame(site->provider),
		.is_uncounted =
			span->use != USE_MEASURED || pattern->role == ROLE_UNWIND ||
			(span_has_one_probe(question, pattern) && pattern->role == ROLE_START),
	};
}

static bool are_same(const struct duty *a, const struct duty *b)
{
	return a->pattern->role == b->pattern->role && a->use == b->use && a->part == b->part &&
	       (!a->stem || !b->stem || a->use != USE_MEASURED || !strcmp(a->stem, b->stem));
}

static bool are_both_ends(const struct question *question, const struct pattern *a,
			  const struct pattern *b)
{
	return a->role == ROLE_START && b->role == ROLE_END && a->span_index == b->span_index &&
	       !a->declaration && question->spans.items[a->span_index].form != FORM_ONE_PROBE;
}

// Spans end before others start. The question's own hit comes in between, so that it is not within
// a part or a context that it ends or starts itself.
static int turn_of(const struct duty *duty)
{
	bool ends = duty->pattern->role == ROLE_END || duty->pattern->role >= ROLE_CANCEL;

	return duty->use == USE_MEASURED ? 2 - ends : ends ? 0 : 3;
}

static int by_turn(const void *left, const void *right)
{
	const struct duty *a = left, *b = right;

	return turn_of(a) - turn_of(b) ?: (int)(a->pattern - b->pattern);
}

static void duty_free(struct duty *duty)
{
	free(duty->stem);
	free(duty->span_name);
}

static int add_duty(duty_list *duties, const struct question *question,
		    const struct pattern *pattern, const struct site *site)
{
	struct duty duty = duty_for(question, pattern, site);
	bool is_new = true, is_contradictory = false;

	vec_each(earlier, duties) {
		is_new &= !are_same(earlier, &duty);
		is_contradictory |= are_both_ends(question, earlier->pattern, pattern);
	}
	if (is_new)
		vec_push(duties, duty);
	else
		duty_free(&duty);
	if (is_contradictory)
		return diag_error(
			EUSAGE,
			"%s:%s matches both START and END; name two different probes, or the same one twice",
			site->provider, site->name);
	return 0;
}

bool duties_is_for(const struct question *question, const struct pattern *pattern,
		   const struct site *site)
{
	if (pattern->source != site->source->kind ||
	    (site->replayed && site->replayed->recorded->is_in_no_span &&
	     pattern_is_of_call(question, pattern)))
		return false;
	return site->function ? function_site_is_for(site->function, pattern)
			      : pattern_matches(pattern, site->provider, site->name);
}

int duties_find(duty_list *duties, const struct question *question, const struct site *site)
{
	int error = 0;

	*duties = (duty_list){ 0 };
	vec_each(pattern, &question->patterns)
		// A hit is recorded once, whatever it is to the spans.
		if (!error && !(question->is_recorded && duties->count) &&
		    duties_is_for(question, pattern, site))
			error = add_duty(duties, question, pattern, site);
	if (duties->count)
		qsort(duties->items, duties->count, sizeof *duties->items, by_turn);
	return error;
}

void duties_free(duty_list *duties)
{
	vec_each(duty, duties)
		duty_free(duty);
	vec_free(duties);
}
