#include "output/metric_names.h"

#include "output/extras.h"

#include <ctype.h>
#include <string.h>

typedef VEC(char *) name_list;

static char *family_of(const struct question *question, const char *suffix, const char *unnamed)
{
	char *family = question->name ? xasprintf("usdtprobe_%s%s", question->name, suffix)
				      : xasprintf("usdtprobe_%s", unnamed);

	for (char *dash = family; (dash = strchr(dash, '-'));)
		*dash = '_';
	return family;
}

char *metric_family(const struct question *question)
{
	bool is_latency = question->kind == QUESTION_LATENCY;

	if (!metric_is_histogram(question))
		return family_of(question, "_total",
				 is_latency ? "slow_spans_total" : "hits_total");
	return is_latency ? family_of(question, "_seconds", "latency_seconds")
			  : family_of(question, "", "value");
}

char *metric_span_family(const struct question *question, enum span_metric metric)
{
	if (metric == METRIC_SELF && metric_has_self(question))
		return family_of(question, "_self_seconds_total", "self_seconds_total");
	if (metric == METRIC_PART_TIME && extras_part_count(question))
		return family_of(question, "_part_seconds_total", "part_seconds_total");
	if (metric == METRIC_PART_SPANS && question->part_count)
		return family_of(question, "_part_spans_total", "part_spans_total");
	return NULL;
}

// "str(arg1)" becomes str_arg1.
static char *plain_name(const char *label)
{
	char *name = xcalloc(strlen(label) + sizeof "key", 1), *out = name;

	for (const char *at = label; *at; at++) {
		if (isalpha((unsigned char)*at) || (isdigit((unsigned char)*at) && out > name))
			*out++ = *at;
		else if (out > name && out[-1] != '_')
			*out++ = '_';
	}
	out -= out > name && out[-1] == '_';
	memcpy(out, out > name ? "" : "key", out > name ? 1 : sizeof "key");
	return name;
}

static bool is_reserved_label(const struct question *question, const char *name)
{
	if (strcmp(name, "probes") == 0)
		return !question->name;
	if (strcmp(name, "stack") == 0)
		return !question->name || question->has_stack;
	if (strcmp(name, "part") == 0)
		return extras_part_count(question);
	return strcmp(name, "le") == 0 || strcmp(name, "quantile") == 0;
}

// A plain name never has two underscores in a row, so numbering it that way makes it unique.
static char *unique_name(const expression_list *list, size_t index, char *name, bool is_taken)
{
	char *numbered;

	for (size_t i = 0; i < index; i++) {
		char *earlier = plain_name(list->items[i].label);

		is_taken |= strcmp(name, earlier) == 0;
		free(earlier);
	}
	if (!is_taken)
		return name;
	numbered = xasprintf("%s__%zu", name, index);
	free(name);
	return numbered;
}

char *metric_label_name(const struct question *question, size_t field)
{
	char *name = plain_name(question->fields.items[field].label);

	return unique_name(&question->fields, field, name, is_reserved_label(question, name));
}

// The first keeps its name when others are added, so that its graphs go on.
char *metric_sum_family(const struct question *question, size_t index)
{
	char *first = family_of(question, "_summed", "summed"), *name, *family;

	if (!index)
		return first;
	name = unique_name(&question->more_sums, index - 1,
			   plain_name(extras_sum_label(question, index)), false);
	family = xasprintf("%s_%s", first, name);
	free(first);
	free(name);
	return family;
}

// OpenMetrics knows a counter by its name without _total, so a counter takes that name too.
static void add_family(name_list *names, const char *family, bool is_histogram)
{
	static const char *const parts[] = { "_bucket", "_sum", "_count" };
	const char *last_word = strrchr(family, '_');

	vec_push(names, xstrdup(family));
	for (size_t i = 0; is_histogram && i < LENGTH(parts); i++)
		vec_push(names, xasprintf("%s%s", family, parts[i]));
	if (!is_histogram && last_word && strcmp(last_word, "_total") == 0)
		vec_push(names, xstrndup(family, last_word - family));
}

// With NULL, the names of the shared families.
static name_list names_of(const struct question *question)
{
	static const char *const shared[] = { METRIC_LOST, METRIC_GAPS, METRIC_GAP_SECONDS,
					      METRIC_EXPIRED_HITS, METRIC_SNAPSHOT_AGE };
	name_list names = { 0 };
	char *family;

	if (!question) {
		for (size_t i = 0; i < LENGTH(shared); i++)
			add_family(&names, shared[i], false);
		return names;
	}
	add_family(&names, family = metric_family(question), metric_is_histogram(question));
	free(family);
	for (size_t i = 0; i < metric_sum_count(question); i++)
		vec_push(&names, metric_sum_family(question, i));
	for (enum span_metric metric = METRIC_SELF; metric <= METRIC_PART_SPANS; metric++) {
		if ((family = metric_span_family(question, metric)))
			add_family(&names, family, false);
		free(family);
	}
	return names;
}

static void free_names(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_free(names);
}

static int check_against(const struct question *question, const struct question *other)
{
	name_list ours = names_of(question), theirs = names_of(other);
	int error = 0;
	DIAG_ORIGIN(question->origin);

	vec_each(name, &ours)
		vec_each(taken, &theirs)
			if (!error && strcmp(*name, *taken) == 0)
				error = diag_error(
					EUSAGE,
					"'%s' needs the metric name %s, which is taken by %s; give the question another name",
					question->name, *name,
					other ? other->origin : "usdtprobe's own metrics");
	free_names(&ours);
	free_names(&theirs);
	return error;
}

int metric_names_check(const question_list *questions)
{
	int error = 0;

	vec_each(question, questions) {
		error = error ?: check_against(question, NULL);
		for (const struct question *earlier = questions->items; earlier < question;
		     earlier++)
			error = error ?: check_against(question, earlier);
	}
	return error;
}
