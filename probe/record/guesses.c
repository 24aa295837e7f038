#include "record/guesses.h"

#include "bpf/control.h"
#include "common/index.h"
#include "common/text.h"

// A guess stops at a page that it may not bring in, and what it has then is not the whole text.
static bool is_no_text(const struct question *question, const struct datum *datum)
{
	enum { CHARACTER_MAX = 4 };

	return datum->is_unknown || !text_starts_printable(datum->bytes, datum->length) ||
	       (datum->is_cut && datum->length + CHARACTER_MAX <= question->string_max);
}

static void observe(struct guesses *guesses, const struct tuple *tuple, uint32_t pid)
{
	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		const struct datum *datum = &tuple->data[i];

		if (datum->kind != FIELD_GUESS)
			continue;
		if (datum->number &&
		    is_no_text(&guesses->questions->items[tuple->schema->question], datum))
			guesses->guess_types[datum->guess] = GUESS_NUMBER;
		else
			vec_push(
				&guesses->samples,
				(struct guess_sample){
					datum->guess, pid, datum->number,
					datum->number ? index_hash(datum->bytes, datum->length) : 0,
					datum->length && !datum->is_doubtful, tuple->schema,
					tuple->schema->fields.items[i].name });
	}
}

void guesses_observe(struct guesses *guesses, const struct hit *hit)
{
	struct tuple own = hit_tuple(hit), end = hit_end_tuple(hit);

	observe(guesses, &own, hit->record->pid);
	if (end.schema)
		observe(guesses, &end, hit->record->pid);
}

static int by_address(const void *left, const void *right)
{
	const struct guess_sample *a = left, *b = right;

	return COMPARE(a->guess, b->guess) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->address, b->address);
}

static int by_text(const void *left, const void *right)
{
	const struct guess_sample *a = left, *b = right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->text_hash, b->text_hash);
}

// Whether two samples are the same by one order and differ by the other.
static bool tells_apart(struct guess_sample *samples, size_t count,
			int (*same)(const void *, const void *),
			int (*different)(const void *, const void *))
{
	qsort(samples, count, sizeof *samples, same);
	for (size_t i = 1; i < count; i++)
		if (!same(&samples[i - 1], &samples[i]) && different(&samples[i - 1], &samples[i]))
			return true;
	return false;
}

// Objects that merely start alike must keep their own rows. Only a buffer that is used again for
// other text shows that the text, and not the address, is what is meant.
static bool would_merge_keys(struct guess_sample *samples, size_t count)
{
	return !tells_apart(samples, count, by_address, by_text) &&
	       tells_apart(samples, count, by_text, by_address);
}

static enum guess_type judge(const struct guesses *guesses, struct guess_sample *samples,
			     size_t count)
{
	const struct question *question = &guesses->questions->items[samples->schema->question];
	DIAG_ORIGIN(question->name);
	bool has_text = false;

	for (size_t i = 0; i < count; i++)
		has_text |= samples[i].is_text;
	// In lines for people, a NULL shows as 0 and need not keep later text from showing.
	if (!has_text)
		return question_streams(question) && guesses->may_stay_undecided ? GUESS_UNDECIDED
										 : GUESS_NUMBER;
	if (question_streams(question) || !would_merge_keys(samples, count))
		return GUESS_TEXT;
	diag_note(
		"%s of %s is counted by address, as several hold the same text; str() counts by text",
		samples->name, samples->schema->label);
	return GUESS_NUMBER;
}

void guesses_decide(struct guesses *guesses)
{
	struct guess_sample *samples = guesses->samples.items;
	size_t count = guesses->samples.count;

	if (count)
		qsort(samples, count, sizeof *samples, by_address);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint8_t *type = &guesses->guess_types[samples[first].guess];

		while (end < count && samples[end].guess == samples[first].guess)
			end++;
		if (*type == GUESS_UNDECIDED)
			*type = judge(guesses, samples + first, end - first);
	}
	vec_free(&guesses->samples);
}
