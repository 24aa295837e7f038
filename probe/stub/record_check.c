#include "stub/record_check.h"

#include "common/procfs.h"

// Far more than the open spans that a process has room for. flow takes memory for each depth.
enum { DEPTH_MAX = 1 << 20 };

struct walk {
	const struct stubs *stubs;
	struct window *window;
	char *at, *end;
	uint64_t time_ns;      // of the hit that has sent it
	uint32_t given_fields; // a bit for each that some section has had
};

static inline void *take(struct walk *walk, uint64_t size)
{
	char *start = walk->at;

	if (size > (uint64_t)(walk->end - start))
		return NULL;
	walk->at += size;
	return start;
}

// Returns its header, or NULL.
static inline const struct record_text *take_text(struct walk *walk)
{
	const struct record_text *text = take(walk, sizeof *text);

	return text && text->length <= walk->stubs->sizing.settings.string_max &&
			       take(walk, RECORD_ALIGN((uint64_t)text->length))
		       ? text
		       : NULL;
}

// A symbol names a process, which is not the window's to choose.
static bool take_parts(struct walk *walk, const struct field *whole)
{
	vec_each(part, &whole->members) {
		const struct record_text *text;

		if (field_has_parts(part->kind)) {
			if (!take_parts(walk, part))
				return false;
		} else if (!(text = take_text(walk)) ||
			   (part->kind < FIELD_STRING &&
			    text->length != (text->flags & TEXT_UNKNOWN ? 0 : sizeof(uint64_t)))) {
			return false;
		}
	}
	return whole->kind != FIELD_SYMBOL;
}

static inline bool take_field(struct walk *walk, const struct field *field)
{
	const char *start = walk->at;

	if (field->kind <= FIELD_GUESS && !take(walk, sizeof(uint64_t)))
		return false;
	if (field->kind < FIELD_GUESS || field_is_in_schema(field->kind))
		return true;
	if (!field_has_parts(field->kind))
		return take_text(walk);
	return take_parts(walk, field) &&
	       walk->at - start <= MAX(walk->stubs->sizing.settings.string_max, FIELD_PARTS_ROOM);
}

// A process may speak only for itself, and for a child that shares its memory. That may be gone.
uint32_t record_checked_pid(const struct stubs *stubs, struct window *window, uint32_t pid)
{
	struct thread_stat stat;

	if ((pid_t)pid == window->pid || !stubs->follows || (pid_t)pid <= 0)
		return window->pid;
	if ((pid_t)pid != window->known_child && !thread_stat_read((pid_t)pid, &stat) &&
	    stat.state != 'X' && stat.parent != window->pid)
		return window->pid;
	return window->known_child = (pid_t)pid;
}

// Returns its schema, or NULL.
static inline const struct schema *take_section(struct walk *walk, unsigned kinds)
{
	struct record *header = take(walk, sizeof *header);
	const struct schema *schema;

	if (!header || !(LOAD(walk->stubs->section_kinds[header->schema]) & kinds))
		return NULL;
	header->pid = record_checked_pid(walk->stubs, walk->window, header->pid);
	record_bound_time(header, walk->stubs, walk->time_ns);
	schema = &walk->stubs->plan->schemas[header->schema];
	for (int is_after_pairing = 0; is_after_pairing <= schema->is_end; is_after_pairing++)
		for (size_t i = 0; i < schema->fields.count; i++) {
			const struct field *field = &schema->fields.items[i];

			if (field->kind == FIELD_ELSEWHERE ||
			    field->is_after_pairing != is_after_pairing)
				continue;
			if (!take_field(walk, field))
				return NULL;
			walk->given_fields |= 1U << i;
		}
	return schema;
}

static inline bool has_all_fields(const struct walk *walk, const struct schema *schema)
{
	return !(((1ULL << schema->fields.count) - 1) & ~(uint64_t)walk->given_fields);
}

// Returns the schema of the hit or of the START, or NULL.
static inline const struct schema *take_sections(struct walk *walk)
{
	const struct schema *first = take_section(walk, SECTION_OWN | SECTION_END), *own = first;
	const struct schema *outer;

	if (first && first->is_end) {
		// END's arguments are shown apart from those of START.
		if (first->fields_are_arguments && !first->has_key) {
			if (!has_all_fields(walk, first))
				return NULL;
			walk->given_fields = 0;
		}
		own = take_section(walk, SECTION_OWN);
	}
	if (!own || own->question != first->question)
		return NULL;
	if (own->site && !take(walk, own->thread_size))
		return NULL;
	if (own->has_outer &&
	    (!(outer = take_section(walk, SECTION_OUTER)) || outer->question != own->question))
		return NULL;
	return has_all_fields(walk, own) ? own : NULL;
}

static void add_evidence(struct evidence *sum, struct evidence *before, const struct evidence *now)
{
	sum->support += now->support - before->support;
	sum->stale += now->stale - before->stale;
	sum->fresh += now->fresh - before->fresh;
	sum->misses += now->misses - before->misses;
	sum->repeats += now->repeats - before->repeats;
	*before = *now;
}

// The reader settles the disputes of all processes by one body of evidence.
static void add_stem(struct stubs *stubs, struct window *window, uint32_t index)
{
	struct stem *sum = &stubs->uprobes->control->stems[index];
	struct stem now = *(volatile struct stem *)&window->memory->run_control.stems[index];
	uint32_t winner = now.winner & -now.winner & (BY_NESTING - 1);

	if (!window->stems)
		window->stems = xcalloc(STEMS_MAX, sizeof *window->stems);
	for (int rule = 0; rule < RULE_NESTING; rule++)
		add_evidence(&sum->evidence[rule], &window->stems[index].evidence[rule],
			     &now.evidence[rule]);
	__atomic_fetch_or(&sum->refuted, now.refuted & (BY_NESTING - 1), __ATOMIC_RELAXED);
	__sync_val_compare_and_swap(&sum->winner, 0, winner);
}

static bool accept_dispute(struct stubs *stubs, struct window *window, size_t size)
{
	const struct dispute *dispute = (const void *)(stubs->entry + 1);
	uint32_t stem = dispute->stem % STEMS_MAX;

	if (size != sizeof *dispute || dispute->question >= stubs->plan->questions->count ||
	    !(stubs->plan->planned[dispute->question].own_features & FEATURE_PAIR_IN_THREAD))
		return false;
	if (window->last_stem != stem)
		add_stem(stubs, window, stem);
	window->last_stem = stem;
	return true;
}

static bool has_fixed_layout(const struct schema *schema)
{
	vec_each(field, &schema->fields)
		if (field->kind >= FIELD_GUESS)
			return false;
	return !schema->span && !schema->has_outer && !schema->has_key;
}

__attribute__((flatten)) bool record_check_whole(struct stubs *stubs, struct window *window,
						 uint32_t size, uint64_t time_ns)
{
	struct record *first = (void *)(stubs->entry + 1);
	struct walk walk = { stubs, window, (char *)first, (char *)first + size, time_ns, 0 };
	const struct schema *schema;
	uint64_t *numbers;
	struct row_key *key = NULL;

	if (first->schema == SCHEMA_DISPUTE)
		return accept_dispute(stubs, window, size);
	if (!(schema = take_sections(&walk)) ||
	    !(numbers = take(&walk, (schema->has_value + schema->extra_count) * sizeof *numbers)) ||
	    (schema->has_key && !(key = take(&walk, sizeof *key))) || walk.at != walk.end)
		return false;
	if (schema->span && schema->extra_count &&
	    (uint32_t)numbers[schema->has_value + EXTRA_DEPTH] > DEPTH_MAX)
		numbers[schema->has_value + EXTRA_DEPTH] = DEPTH_MAX;
	if (key)
		key->hash ^= window->salt;
	if (!first->rules && (!key || key->bucket == BUCKET_UNCOUNTED))
		window->delivered[schema->question]++;
	if (first->schema == schema->id && has_fixed_layout(schema))
		stubs->fixed_layouts[schema->id] = (struct fixed_layout){ size, schema->question };
	return true;
}
