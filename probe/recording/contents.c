#include "recording/contents.h"

enum { CLOCK_READINGS_MAX = 1 << 16, GAPS_MAX = 1024, SITES_SIZE_MAX = 64 << 20 };

enum {
	CONTENTS_NEEDS = 1,
	CONTENTS_WRITER,
	CONTENTS_HOST,
	CONTENTS_MACHINE,
	CONTENTS_BOOT_ID,
	CONTENTS_COMMAND,
	CONTENTS_FILTER,
	CONTENTS_STRING_MAX,
	CONTENTS_HAS_STACKS,
	CONTENTS_HAS_LINES,
	CONTENTS_HAS_CPU_TIMES,
	CONTENTS_START,
	CONTENTS_END,
	CONTENTS_CLOCK,
	CONTENTS_GAP_COUNT,
	CONTENTS_GAP_TIME,
	CONTENTS_GAP,
	CONTENTS_SITE,
	CONTENTS_HAS_SLEEPS,
};
enum { CLOCK_TIME = 1, CLOCK_UNIX };
enum { GAP_FILE = 1, GAP_REASON, GAP_PID, GAP_COUNT, GAP_TOTAL, GAP_LONGEST };

static void encode_gaps(struct sink *message, const struct gaps *gaps)
{
	struct sink inner;

	wire_add_number(message, CONTENTS_GAP_COUNT, gaps->known_count);
	wire_add_number(message, CONTENTS_GAP_TIME, gaps->total_ns);
	if (!gaps->is_closed)
		return;
	vec_each(gap, &gaps->entries) {
		sink_open_memory(&inner);
		wire_add_string(&inner, GAP_FILE, gap->file);
		wire_add_string(&inner, GAP_REASON, gap_reason_name(gap->reason));
		wire_add_number(&inner, GAP_PID, gap->pid);
		wire_add_number(&inner, GAP_COUNT, gap->count);
		wire_add_number(&inner, GAP_TOTAL, gap->total_ns);
		wire_add_number(&inner, GAP_LONGEST, gap->longest_ns);
		wire_add_message(message, CONTENTS_GAP, &inner);
	}
}

void contents_encode(struct sink *message, const struct contents *contents, const struct gaps *gaps)
{
	struct sink inner;

	wire_add_string(message, CONTENTS_NEEDS, contents->needs);
	wire_add_string(message, CONTENTS_WRITER, contents->writer);
	wire_add_string(message, CONTENTS_HOST, contents->host);
	wire_add_string(message, CONTENTS_MACHINE, contents->machine);
	wire_add_string(message, CONTENTS_BOOT_ID, contents->boot_id);
	wire_add_string(message, CONTENTS_COMMAND, contents->command);
	wire_add_string(message, CONTENTS_FILTER, contents->filter);
	wire_add_number(message, CONTENTS_STRING_MAX, contents->string_max);
	wire_add_number(message, CONTENTS_HAS_STACKS, contents->has_stacks);
	wire_add_number(message, CONTENTS_HAS_LINES, contents->has_lines);
	wire_add_number(message, CONTENTS_HAS_CPU_TIMES, contents->has_cpu_times);
	wire_add_number(message, CONTENTS_HAS_SLEEPS, contents->has_sleeps);
	wire_add_number(message, CONTENTS_START, contents->start_ns);
	wire_add_number(message, CONTENTS_END, contents->end_ns);
	for (size_t i = 0; i < MIN(contents->clock.count, CLOCK_READINGS_MAX); i++) {
		sink_open_memory(&inner);
		wire_add_number(&inner, CLOCK_TIME, contents->clock.items[i].time_ns);
		wire_add_number(&inner, CLOCK_UNIX, contents->clock.items[i].unix_ns);
		wire_add_message(message, CONTENTS_CLOCK, &inner);
	}
	encode_gaps(message, gaps);
	vec_each(site, &contents->sites) {
		sink_open_memory(&inner);
		site_encode(&inner, *site);
		wire_add_message(message, CONTENTS_SITE, &inner);
	}
}

static bool add_clock_reading(struct contents *contents, struct wire message)
{
	struct clock_reading *reading = vec_push(&contents->clock, (struct clock_reading){ 0 });
	struct wire_field field;

	while (wire_next_field(&message, &field))
		if (field.id == CLOCK_TIME)
			reading->time_ns = field.number;
		else if (field.id == CLOCK_UNIX)
			reading->unix_ns = field.number;
	return !message.is_bad && contents->clock.count <= CLOCK_READINGS_MAX &&
	       (reading->time_ns | reading->unix_ns) <= INT64_MAX;
}

// A reason of a later release becomes GAP_NONE.
static enum gap_reason decode_reason(const struct wire_field *field)
{
	enum gap_reason reason = GAP_UNREADABLE;

	while (reason != GAP_NONE && !wire_field_is(field, gap_reason_name(reason)))
		reason--;
	return reason;
}

static bool add_gap(struct gaps *gaps, struct wire message)
{
	// Nothing has told the reader of it yet.
	struct gap *gap = vec_push(&gaps->entries, (struct gap){ .is_announced = true });
	struct wire_field field;

	while (wire_next_field(&message, &field)) {
		// clang-format off
		switch (field.id) {
		case GAP_FILE:		wire_copy_string(&gap->file, &field); break;
		case GAP_REASON:	gap->reason = decode_reason(&field); break;
		case GAP_PID:		gap->pid = (pid_t)field.number; break;
		case GAP_COUNT:		gap->count = field.number; break;
		case GAP_TOTAL:		gap->total_ns = field.number; break;
		case GAP_LONGEST:	gap->longest_ns = field.number; break;
		default:		break;
		}
		// clang-format on
	}
	return !message.is_bad && gap->file && gaps->entries.count <= GAPS_MAX;
}

struct recorded_site *contents_add_site(struct contents *contents, struct wire message)
{
	struct recorded_site *site;

	if (contents->sites.count == RECORDED_SITES_MAX || contents->types.size > SITES_SIZE_MAX ||
	    !(site = site_decode(&contents->types, message)))
		return NULL;
	contents->types.size += site->values.capacity * sizeof *site->values.items;
	return *vec_push(&contents->sites, site);
}

// Returns whether it is good.
static bool decode_field(struct contents *contents, const struct wire_field *field)
{
	// clang-format off
	switch (field->id) {
	case CONTENTS_NEEDS:		wire_copy_string(&contents->needs, field); break;
	case CONTENTS_WRITER:		wire_copy_string(&contents->writer, field); break;
	case CONTENTS_HOST:		wire_copy_string(&contents->host, field); break;
	case CONTENTS_MACHINE:		wire_copy_string(&contents->machine, field); break;
	case CONTENTS_BOOT_ID:		wire_copy_string(&contents->boot_id, field); break;
	case CONTENTS_COMMAND:		wire_copy_string(&contents->command, field); break;
	case CONTENTS_FILTER:		wire_copy_string(&contents->filter, field); break;
	case CONTENTS_STRING_MAX:	contents->string_max = field->number; break;
	case CONTENTS_HAS_STACKS:	contents->has_stacks = field->number; break;
	case CONTENTS_HAS_LINES:	contents->has_lines = field->number; break;
	case CONTENTS_HAS_CPU_TIMES:	contents->has_cpu_times = field->number; break;
	case CONTENTS_HAS_SLEEPS:	contents->has_sleeps = field->number; break;
	case CONTENTS_START:		contents->start_ns = field->number; break;
	case CONTENTS_END:		contents->end_ns = field->number; break;
	case CONTENTS_GAP_COUNT:	contents->gaps.known_count = field->number; break;
	case CONTENTS_GAP_TIME:		contents->gaps.total_ns = field->number; break;
	case CONTENTS_CLOCK:		return add_clock_reading(contents, field->bytes);
	case CONTENTS_GAP:		return add_gap(&contents->gaps, field->bytes);
	case CONTENTS_SITE:		return contents_add_site(contents, field->bytes);
	default:			break;
	}
	// clang-format on
	return true;
}

int contents_decode(struct contents *contents, struct wire message)
{
	struct wire_field field;

	*contents = (struct contents){ .gaps.is_closed = true };
	while (wire_next_field(&message, &field))
		message.is_bad = !decode_field(contents, &field);
	return message.is_bad || !contents->clock.count ||
			       (contents->start_ns | contents->end_ns) > INT64_MAX
		       ? -EBADMSG
		       : 0;
}

void contents_free(struct contents *contents)
{
	free(contents->writer);
	free(contents->host);
	free(contents->machine);
	free(contents->boot_id);
	free(contents->command);
	free(contents->filter);
	free(contents->needs);
	vec_free(&contents->clock);
	gaps_free(&contents->gaps);
	vec_each(site, &contents->sites)
		recorded_site_free(*site);
	vec_free(&contents->sites);
	recorded_types_free(&contents->types);
	*contents = (struct contents){ 0 };
}
