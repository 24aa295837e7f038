#include "page/outline.h"

#include "common/embed.h"
#include "query/expression.h"
#include "query/pattern.h"
#include "query/question_file.h"

EMBED_FILE(report_defaults, "questions/report.defaults");

// A question takes 64 spans.
enum { FLAME_SPANS_MAX = 60 };
// Two kinds do not nest if those spans of one that straddle the other have 1/20 of its time.
enum { STRADDLING_SHARE = 20 };

struct chooser {
	const struct survey *survey;
	const signature_list *own;
	question_lines defaults;
	kind_list kinds; // those of the defaults first
};

static bool has_start_of(const struct recordings *recordings, const struct span_declaration *span)
{
	vec_each(file, &recordings->files)
		vec_each(site, &(*file)->contents.sites)
			if (probe_names_equal((*site)->provider, span->provider) &&
			    probe_names_equal((*site)->name, span->probes[ROLE_START]))
				return true;
	return false;
}

// A glob finds every span but those that are declared under a name of their own.
void outline_list_spans(text_list *spans, const struct recordings *recordings,
			const signature_list *own)
{
	static const char *const globs[] = { "*", "tracepoint:*:*", "syscall:*", "func:*" };
	size_t index = 0;

	for (size_t i = 0; i < LENGTH(globs); i++)
		text_list_add_once(spans, globs[i]);
	for (const signature_list *list = own; list;
	     list = signature_next_builtins_with_spans(&index)) {
		vec_each(span, &list->spans) {
			char *pattern = pattern_spell(span->provider, span->name, SOURCE_USDT);

			if (has_start_of(recordings, span))
				text_list_add_once(spans, pattern);
			free(pattern);
		}
	}
}

// A span that starts and ends at one probe fills all the time, so --breakdown refuses it.
static bool can_be_part(const struct chooser *chooser, const struct span_kind *kind)
{
	size_t index = 0;

	for (const signature_list *list = chooser->own; list;
	     list = signature_next_builtins_with_spans(&index))
		vec_each(span, &list->spans)
			if (probe_names_equal(span->name, kind->name) &&
			    probe_names_equal(span->probes[ROLE_START], span->probes[ROLE_END]))
				return false;
	return true;
}

static bool is_among(const char *list, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = list; at; at = strchr(at, ',')) {
		at += *at == ',';
		if (!strncmp(at, name, length) && strchr(",", at[length]))
			return true;
	}
	return false;
}

// As a user would type it: without its provider, unless the name alone could mean something else.
static const char *spelling_of(const struct chooser *chooser, const struct span_kind *kind)
{
	const char *name = kind->name, *colon = strchr(kind->pattern, ':');

	if (!colon || strcmp(colon + 1, name) != 0 || *name == '-' ||
	    is_among("cpu,running,runnable,sleeping", name))
		return kind->pattern;
	vec_each(other, &chooser->kinds)
		if (*other != kind && probe_names_equal((*other)->name, name))
			return kind->pattern;
	return name;
}

// A line of the defaults is: latency SPAN [OPTION VALUE]...
static const struct question_line *default_for(const struct chooser *chooser,
					       const struct span_kind *kind)
{
	vec_each(line, &chooser->defaults)
		if (!strcmp(line->words.items[1], kind->pattern))
			return line;
	return NULL;
}

static const char *value_in(const struct question_line *line, const char *option)
{
	for (size_t i = 2; line && i + 1 < line->words.count; i += 2)
		if (!strcmp(line->words.items[i], option))
			return line->words.items[i + 1];
	return NULL;
}

static bool was_recorded(const struct samples *samples, const struct node *node)
{
	char *name;
	bool is_there;

	if (!node)
		return true;
	if (node->kind != NODE_NAME)
		return was_recorded(samples, node->left) && was_recorded(samples, node->right);
	name = xasprintf("%s%s", node->owner == OWNER_END ? "end." : "", node->text);
	is_there = !strcmp(name, "comm") || samples_have_argument(samples, name);
	free(name);
	return is_there;
}

static void choose_keys(struct topic *topic, const char *defaults)
{
	expression_list keys = { 0 };

	if (defaults)
		expression_parse_list(&keys, "--by", defaults);
	vec_each(key, &keys) {
		if (was_recorded(&topic->kind->samples, key->root))
			text_list_add_once(&topic->keys, key->label);
		expression_free(key);
	}
	vec_free(&keys);
	if (!topic->keys.count)
		samples_choose_keys(&topic->kind->samples, &topic->keys);
}

// The defaults narrow the choice among the spans of their own provider. A system call is always of
// interest.
static void choose_parts(const struct chooser *chooser, struct topic *topic, const char *defaults)
{
	size_t provider_length = strcspn(topic->kind->pattern, ":") + 1;

	vec_each(inner, &chooser->kinds) {
		if (*inner == topic->kind || topic->parts.count == PARTS_MAX ||
		    !span_kind_relation(topic->kind, *inner).is_within ||
		    !can_be_part(chooser, *inner))
			continue;
		if (!defaults || is_among(defaults, (*inner)->name) ||
		    strncmp((*inner)->pattern, topic->kind->pattern, provider_length) != 0)
			text_list_add_once(&topic->parts, spelling_of(chooser, *inner));
	}
}

static void add_topic(struct outline *outline, const struct chooser *chooser,
		      const struct span_kind *kind)
{
	const struct question_line *line = default_for(chooser, kind);
	struct topic topic = { .kind = kind, .span = xstrdup(spelling_of(chooser, kind)) };

	choose_keys(&topic, value_in(line, "--by"));
	choose_parts(chooser, &topic, value_in(line, "--breakdown"));
	vec_push(&outline->topics, topic);
}

static bool straddles(const struct span_kind *kind, const struct span_kind *other)
{
	return span_kind_relation(other, kind).straddling_ns > kind->total_ns / STRADDLING_SHARE;
}

static bool nests_with_all(const struct span_kind *kind, const kind_list *others)
{
	for (size_t i = 0; i < others->count && kind->index < RELATED_KINDS_MAX; i++)
		if (straddles(kind, others->items[i]) || straddles(others->items[i], kind))
			return false;
	return true;
}

// Of two kinds that do not nest, the one that comes first on the page stays.
static void choose_flame(struct outline *outline, const struct chooser *chooser)
{
	kind_list kept = { 0 };

	vec_each(kind, &chooser->kinds) {
		if (nests_with_all(*kind, &kept))
			vec_push(&kept, *kind);
		else
			vec_push(&outline->spans_not_in_flame, xstrdup((*kind)->name));
	}
	for (size_t i = 0; i < kept.count; i++) {
		const struct topic *topic = outline_topic_of(outline, kept.items[i]);

		for (size_t j = 0;
		     topic && j < topic->keys.count && outline->flame_keys.count < FIELDS_MAX; j++)
			text_list_add_once(&outline->flame_keys, topic->keys.items[j]);
		if (kept.count == chooser->kinds.count)
			continue;
		if (i < FLAME_SPANS_MAX)
			vec_push(&outline->flame_spans, xstrdup(kept.items[i]->pattern));
		else
			vec_push(&outline->spans_not_in_flame, xstrdup(kept.items[i]->name));
	}
	vec_free(&kept);
}

// The kind with the most time outside of all others leads those without a default. Its total may be
// less than that of a recursive one within it.
static void order_kinds(struct chooser *chooser)
{
	const kind_list *kinds = &chooser->survey->kinds;
	struct span_kind *outermost = NULL;

	vec_each(line, &chooser->defaults)
		vec_each(kind, kinds)
			if (default_for(chooser, *kind) == line)
				vec_push(&chooser->kinds, *kind);
	vec_each(kind, kinds)
		if (!default_for(chooser, *kind) &&
		    (!outermost || (*kind)->outermost_ns > outermost->outermost_ns))
			outermost = *kind;
	if (outermost)
		vec_push(&chooser->kinds, outermost);
	vec_each(kind, kinds)
		if (!default_for(chooser, *kind) && *kind != outermost)
			vec_push(&chooser->kinds, *kind);
}

void outline_make(struct outline *outline, const struct survey *survey, const signature_list *own)
{
	struct chooser chooser = { .survey = survey, .own = own };

	*outline = (struct outline){ 0 };
	question_file_parse(&chooser.defaults, "report.defaults", report_defaults_start,
			    report_defaults_end - report_defaults_start);
	order_kinds(&chooser);
	for (size_t i = 0; i < MIN(chooser.kinds.count, SECTIONS_MAX); i++)
		add_topic(outline, &chooser, chooser.kinds.items[i]);
	choose_flame(outline, &chooser);
	vec_free(&chooser.kinds);
	question_lines_free(&chooser.defaults);
}

const struct topic *outline_topic_of(const struct outline *outline, const struct span_kind *kind)
{
	vec_each(topic, &outline->topics)
		if (topic->kind == kind)
			return topic;
	return NULL;
}

void outline_free(struct outline *outline)
{
	vec_each(topic, &outline->topics) {
		free(topic->span);
		text_list_free(&topic->keys);
		text_list_free(&topic->parts);
	}
	vec_free(&outline->topics);
	text_list_free(&outline->flame_spans);
	text_list_free(&outline->flame_keys);
	text_list_free(&outline->spans_not_in_flame);
}
