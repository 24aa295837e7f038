#include "output/sleep_details.h"

#include "output/values.h"

#include <stdio.h>

enum { STACKS_SHOWN = 10, WAKERS_SHOWN = 5, WAKER_TEXT_MAX = 128 };
#define LOST_FRAME "[lost]"

// The sleeps that have one stack.
struct place {
	struct sleep total;
	struct sleep *sleeps;
	size_t count;
};

static bool is_other_thread(const struct waker *waker)
{
	return waker->tid != waker->pid;
}

static void describe_process(char *text, const struct waker *waker)
{
	if (!waker->pid)
		snprintf(text, WAKER_TEXT_MAX, "%.*s (in another pid namespace)", COMM_SIZE,
			 waker->name);
	else if (is_other_thread(waker))
		snprintf(text, WAKER_TEXT_MAX, "%.*s (pid %u, thread %u %.*s)", COMM_SIZE,
			 waker->name, waker->pid, waker->tid, COMM_SIZE, waker->thread_name);
	else
		snprintf(text, WAKER_TEXT_MAX, "%.*s (pid %u)", COMM_SIZE, waker->name, waker->pid);
}

static const char *name_of(const struct waker *waker)
{
	if (waker->kind == WAKER_NETWORK)
		return "network";
	return waker->kind == WAKER_BLOCK ? "block" : waker->name;
}

static const struct {
	const char *in_json, *in_text;
} kinds[] = {
	[WAKER_UNKNOWN] = { "unknown", LOST_FRAME },
	[WAKER_PROCESS] = { "process", NULL },
	[WAKER_KERNEL] = { "kernel", "the kernel" },
	[WAKER_TIMER] = { "timer", "a timer" },
	[WAKER_DEVICE] = { "interrupt", "an interrupt" },
	[WAKER_NETWORK] = { "interrupt", "an interrupt" },
	[WAKER_BLOCK] = { "interrupt", "an interrupt" },
};

#define WOKEN_BY "woken by "
typedef char waker_text[sizeof WOKEN_BY + WAKER_TEXT_MAX];

// The text is yet to be escaped.
static void describe_waker(waker_text text, const struct waker *waker)
{
	char *end = stpcpy(text, WOKEN_BY);

	if (waker->kind == WAKER_PROCESS)
		describe_process(end, waker);
	else if (*name_of(waker))
		snprintf(end, WAKER_TEXT_MAX, "%s (%.*s)", kinds[waker->kind].in_text, COMM_SIZE,
			 name_of(waker));
	else
		snprintf(end, WAKER_TEXT_MAX, "%s", kinds[waker->kind].in_text);
}

static sleep_list copy_of(struct sleeps sleeps)
{
	sleep_list copy = { 0 };

	vec_each(sleep, &sleeps)
		vec_push(&copy, *sleep);
	return copy;
}

static sleep_list longest_first(struct sleeps sleeps)
{
	sleep_list list = copy_of(sleeps);

	if (list.count)
		qsort(list.items, list.count, sizeof *list.items, sleeps_longest_first);
	return list;
}

static void add_to(struct sleep *total, const struct sleep *more)
{
	total->count += more->count;
	total->sum_ns += more->sum_ns;
}

// Nobody has counted sleeps whose records were all lost.
static void write_amount(struct sink *sink, const struct sleep *sleep)
{
	sink_text(sink, "    slept ");
	sink_style(sink, STYLE_AMOUNT);
	sink->cursor = text_duration(sink_reserve(sink, TEXT_NUMBER_MAX), sleep->sum_ns);
	sink_style(sink, STYLE_PLAIN);
	if (sleep->count) {
		sink_text(sink, " x");
		sink_u64(sink, sleep->count);
	}
}

static void write_place(struct sink *sink, const struct place *place)
{
	// A line for the rest would save nothing if that is one.
	size_t shown = place->count > WAKERS_SHOWN + 1 ? WAKERS_SHOWN : place->count;
	struct sleep rest = { 0 };
	waker_text waker;

	qsort(place->sleeps, place->count, sizeof *place->sleeps, sleeps_longest_first);
	for (size_t i = 0; i < shown; i++) {
		write_amount(sink, &place->sleeps[i]);
		sink_text(sink, ", ");
		describe_waker(waker, &place->sleeps[i].waker);
		sink_styled(sink, STYLE_PROCESS, waker);
		sink_text(sink, "\n");
	}
	for (size_t i = shown; i < place->count; i++)
		add_to(&rest, &place->sleeps[i]);
	if (shown < place->count) {
		write_amount(sink, &rest);
		sink_printf(sink, ", " WOKEN_BY "%zu others\n", place->count - shown);
	}
	if (place->total.stack)
		text_stack_indented(sink, place->total.stack, "        ");
	else
		sink_text(sink, "        " LOST_FRAME "\n");
}

void sleep_details_text(struct sink *sink, struct sleeps sleeps)
{
	sleep_list list = copy_of(sleeps);
	VEC(struct place) places = { 0 };
	struct place *last = NULL;
	struct sleep rest = { 0 };

	vec_each(sleep, &list) {
		if (!last || last->total.stack != sleep->stack)
			last = vec_push(&places, (struct place){ .total.stack = sleep->stack,
								 .sleeps = sleep });
		add_to(&last->total, sleep);
		last->count++;
	}
	if (places.count) // each starts with its total
		qsort(places.items, places.count, sizeof *places.items, sleeps_longest_first);
	for (size_t i = 0; i < places.count; i++) {
		if (i < STACKS_SHOWN)
			write_place(sink, &places.items[i]);
		else
			add_to(&rest, &places.items[i].total);
	}
	if (places.count > STACKS_SHOWN) {
		write_amount(sink, &rest);
		sink_printf(sink, " at other stacks (%zu)\n", places.count - STACKS_SHOWN);
	}
	vec_free(&places);
	vec_free(&list);
}

static void write_json_name(struct sink *sink, const char *member, const char *name)
{
	sink_printf(sink, ",\"%s\":\"", member);
	sink_escaped(sink, name, strnlen(name, COMM_SIZE), ESCAPE_JSON);
	sink_text(sink, "\"");
}

static void write_json_waker(struct sink *sink, const struct waker *waker)
{
	sink_printf(sink, ",\"waker\":{\"kind\":\"%s\"", kinds[waker->kind].in_json);
	if (waker->kind == WAKER_PROCESS || *name_of(waker))
		write_json_name(sink, "name", name_of(waker));
	if (waker->pid)
		sink_printf(sink, ",\"pid\":%u,\"tid\":%u", waker->pid, waker->tid);
	if (is_other_thread(waker))
		write_json_name(sink, "thread", waker->thread_name);
	sink_text(sink, "}");
}

void sleep_details_json(struct sink *sink, struct sleeps sleeps)
{
	sleep_list list = longest_first(sleeps);

	sink_text(sink, ",\"sleeps\":[");
	vec_each(sleep, &list) {
		sink_text(sink, sleep == list.items ? "{\"count\":" : ",{\"count\":");
		sink_u64(sink, sleep->count);
		sink_text(sink, ",\"sum\":");
		sink_u64(sink, sleep->sum_ns);
		write_json_waker(sink, &sleep->waker);
		sink_text(sink, ",");
		if (sleep->stack)
			json_stack(sink, sleep->stack);
		else
			sink_text(sink, "\"stack\":null");
		if (sleep->stack && sleep->stack->is_cut)
			sink_text(sink, ",\"truncated\":[\"stack\"]");
		sink_text(sink, "}");
	}
	sink_text(sink, "]");
	vec_free(&list);
}

// The row, its stack and the name of its waker are one block.
static struct summary_row *row_of_sleep(const struct tuple *key, const struct sleep *sleep)
{
	size_t depth = 1 + (sleep->stack ? sleep->stack->depth : 1);
	struct summary_row *row = xcalloc(1, sizeof *row + sizeof(struct stack) +
						     depth * sizeof(char *) + sizeof(waker_text));
	struct stack *stack = (struct stack *)(row + 1);
	char *waker = (char *)(stack->frames + depth);

	describe_waker(waker, &sleep->waker);
	*stack = (struct stack){ .depth = depth, .is_cut = sleep->stack && sleep->stack->is_cut };
	stack->frames[0] = waker;
	for (size_t i = 1; i < depth; i++)
		stack->frames[i] = sleep->stack ? sleep->stack->frames[i - 1] : LOST_FRAME;
	*row = (struct summary_row){ .sum = sleep->sum_ns, .count = sleep->count, .key = *key };
	row->key.stack = stack;
	return row;
}

void sleep_details_split_rows(row_list *rows)
{
	row_list split = { 0 };

	vec_each(row, rows) {
		sleep_list list = longest_first(sleep_sums_get((*row)->sleeps));

		vec_each(sleep, &list)
			vec_push(&split, row_of_sleep(&(*row)->key, sleep));
		vec_free(&list);
	}
	vec_free(rows);
	*rows = split;
}
