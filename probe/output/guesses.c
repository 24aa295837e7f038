#include "output/guesses.h"

#include "bpf/control.h"
#include "common/text.h"
#include "output/index.h"

// A guess stops at a page that it may not bring in, and what it has then is not the whole text.
static bool is_no_text(const struct query *query, const struct datum *datum)
{
	enum { CHARACTER_MAX = 4 };

	return datum->is_unknown || !text_starts_printable(datum->bytes, datum->length) ||
	       (datum->is_cut && datum->length + CHARACTER_MAX <= query->string_max);
}

void guesses_observe(struct guesses *guesses, const struct hit *hit)
{
	for (size_t i = 0; i < hit->site->fields.count; i++) {
		const struct field *field = &hit->site->fields.items[i];
		const struct datum *datum = &hit->data[i];

		if (datum->kind != FIELD_GUESS)
			continue;
		if (datum->number && is_no_text(guesses->query, datum))
			guesses->verdicts[field->guess] = VERDICT_NUMBER;
		else
			vec_push(
				&guesses->samples,
				(struct guess_sample){
					field->guess, hit->record->pid, datum->number,
					datum->number ? index_hash(datum->bytes, datum->length) : 0,
					datum->length && !datum->is_doubtful, hit->site,
					field->name });
	}
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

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

static enum verdict judge(const struct query *query, struct guess_sample *samples, size_t count)
{
	bool has_text = false;

	for (size_t i = 0; i < count; i++)
		has_text |= samples[i].is_text;
	// In lines for people, a NULL shows as 0 and need not keep later text from showing.
	if (!has_text)
		return query_streams(query) && query->format == FORMAT_TEXT ? VERDICT_NONE
									    : VERDICT_NUMBER;
	if (query_streams(query) || !would_merge_keys(samples, count))
		return VERDICT_TEXT;
	if (query->command != COMMAND_TOP)
		diag_note(
			"%s of %s is counted by address, as several hold the same text; str() counts by text",
			samples->name, samples->site->label);
	return VERDICT_NUMBER;
}

void guesses_decide(struct guesses *guesses)
{
	struct guess_sample *samples = guesses->samples.items;
	size_t count = guesses->samples.count;

	if (count)
		qsort(samples, count, sizeof *samples, by_address);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint8_t *verdict = &guesses->verdicts[samples[first].guess];

		while (end < count && samples[end].guess == samples[first].guess)
			end++;
		if (*verdict == VERDICT_NONE)
			*verdict = judge(guesses->query, samples + first, end - first);
	}
	vec_free(&guesses->samples);
}
