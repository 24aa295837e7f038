#include "page/samples.h"

#include "common/index.h"

#include <ctype.h>
#include <string.h>

enum { SAMPLES_MAX = 1024, KEYS_MAX = 3 };
// A table of few rows is of use even if each has just one span. A larger one needs repeats.
enum { FEW_GROUPS = 16, SAMPLES_PER_GROUP = 3 };
// A number is taken for a status or a mode only if it is small, and has few values that repeat.
enum { CODE_MAX = 1 << 16, CODE_VALUES_MAX = 8, SAMPLES_PER_CODE = 4 };

// From the best key to the worst.
enum fitness { NAME_AT_START, NAME_AT_END, CODE_AT_END, CODE_AT_START, UNFIT };

struct sampled_argument {
	char *name;
	enum fitness fitness;
	uint32_t *hashes; // of its value in each sample; 0 where a site lacks it
};

static bool is_identifier(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_')
			return false;
	return *name && !isdigit((unsigned char)*name);
}

static struct sampled_argument *find_argument(const struct samples *samples, const char *name)
{
	vec_each(argument, &samples->arguments)
		if (!strcmp(argument->name, name))
			return argument;
	return NULL;
}

bool samples_have_argument(const struct samples *samples, const char *name)
{
	return find_argument(samples, name);
}

static enum fitness fitness_of(const struct datum *datum, bool is_end)
{
	if (datum->is_unknown || datum->kind == FIELD_STRING || datum->enumeration)
		return is_end ? NAME_AT_END : NAME_AT_START;
	if (datum->kind != FIELD_INTEGER || datum->number + CODE_MAX > 2ULL * CODE_MAX)
		return UNFIT;
	return is_end ? CODE_AT_END : CODE_AT_START;
}

static uint32_t hash_of(const struct datum *datum)
{
	if (datum->is_unknown)
		return 0;
	return datum->kind == FIELD_STRING ? index_hash(datum->bytes, datum->length)
					   : index_hash(&datum->number, sizeof datum->number);
}

static void take_tuple(struct samples *samples, size_t place, struct tuple tuple, bool is_end)
{
	for (size_t i = 0; tuple.schema && i < tuple.schema->fields.count; i++) {
		struct sampled_argument *argument;
		char *name;

		if (!is_identifier(tuple.schema->fields.items[i].name))
			continue;
		name = xasprintf("%s%s", is_end ? "end." : "", tuple.schema->fields.items[i].name);
		if ((argument = find_argument(samples, name)))
			free(name);
		else
			argument = vec_push(
				&samples->arguments,
				(struct sampled_argument){
					.name = name,
					.hashes = xcalloc(SAMPLES_MAX, sizeof(uint32_t)) });
		argument->fitness = MAX(argument->fitness, fitness_of(&tuple.data[i], is_end));
		argument->hashes[place] = hash_of(&tuple.data[i]);
	}
}

static uint64_t scramble(uint64_t number)
{
	number *= 0x9e3779b97f4a7c15;
	return (number ^ number >> 32) * 0x9e3779b97f4a7c15;
}

// This is reservoir sampling. Its chance comes from the count, so each run makes the same page.
void samples_offer(struct samples *samples, const struct hit *hit)
{
	uint64_t place = samples->offered++;

	if (place >= SAMPLES_MAX)
		place = (unsigned __int128)scramble(place) * samples->offered >> 64;
	if (place >= SAMPLES_MAX)
		return;
	vec_each(argument, &samples->arguments)
		argument->hashes[place] = 0;
	take_tuple(samples, place, hit_tuple(hit), false);
	take_tuple(samples, place, hit_end_tuple(hit), true);
}

// A number for each sample, which those of one group share.
struct grouping {
	uint64_t groups[SAMPLES_MAX];
	size_t sample_count, group_count;
};

static int by_number(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct grouping split(struct grouping grouping, const struct sampled_argument *argument)
{
	uint64_t sorted[SAMPLES_MAX];

	for (size_t i = 0; i < grouping.sample_count; i++)
		sorted[i] = grouping.groups[i] = scramble(grouping.groups[i]) + argument->hashes[i];
	qsort(sorted, grouping.sample_count, sizeof *sorted, by_number);
	grouping.group_count = 0;
	for (size_t i = 0; i < grouping.sample_count; i++)
		grouping.group_count += !i || sorted[i] != sorted[i - 1];
	return grouping;
}

static bool is_code(const struct sampled_argument *argument, size_t sample_count)
{
	size_t values =
		split((struct grouping){ .sample_count = sample_count }, argument).group_count;

	return values <= CODE_VALUES_MAX && values * SAMPLES_PER_CODE <= sample_count;
}

// An argument that splits no group, as a text's length does beside the text, is left out.
void samples_choose_keys(const struct samples *samples, text_list *keys)
{
	size_t sample_count = MIN(samples->offered, SAMPLES_MAX);
	struct grouping chosen = { .sample_count = sample_count, .group_count = 1 }, tried;

	for (enum fitness fitness = NAME_AT_START; fitness < UNFIT; fitness++) {
		vec_each(argument, &samples->arguments) {
			if (argument->fitness != fitness || keys->count == KEYS_MAX ||
			    (fitness >= CODE_AT_END && !is_code(argument, sample_count)))
				continue;
			tried = split(chosen, argument);
			if (tried.group_count == chosen.group_count ||
			    tried.group_count > MAX(sample_count / SAMPLES_PER_GROUP, FEW_GROUPS))
				continue;
			chosen = tried;
			vec_push(keys, xstrdup(argument->name));
		}
	}
}

void samples_free(struct samples *samples)
{
	vec_each(argument, &samples->arguments) {
		free(argument->name);
		free(argument->hashes);
	}
	vec_free(&samples->arguments);
}
