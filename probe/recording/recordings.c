#include "recording/recordings.h"

// The last reading that is not after the time, or else the first.
static const struct clock_reading *reading_at(const clock_reading_list *clock, uint64_t time_ns)
{
	const struct clock_reading *reading = clock->items + clock->count - 1;

	while (reading > clock->items && reading->time_ns > time_ns)
		reading--;
	return reading;
}

uint64_t recording_wall_offset(const struct recording *file)
{
	const struct clock_reading *reading = reading_at(&file->contents.clock, file->start_ns);

	return reading->unix_ns - reading->time_ns;
}

static bool share_a_clock(const struct recording *a, const struct recording *b)
{
	return a->contents.boot_id && b->contents.boot_id &&
	       !strcmp(a->contents.boot_id, b->contents.boot_id);
}

static const struct recording *find_earliest(const struct recordings *recordings)
{
	const struct recording *earliest = recordings->files.items[0];

	vec_each(file, &recordings->files)
		if ((*file)->start_ns + recording_wall_offset(*file) <
		    earliest->start_ns + recording_wall_offset(earliest))
			earliest = *file;
	return earliest;
}

static void take_clock(struct recordings *recordings, const struct recording *earliest)
{
	uint64_t start_ns = recordings->start_ns;

	vec_push(&recordings->clock,
		 (struct clock_reading){ start_ns, start_ns + recording_wall_offset(earliest) });
	vec_each(step, &earliest->contents.clock)
		if (step->time_ns > start_ns && step > earliest->contents.clock.items)
			vec_push(&recordings->clock, *step);
}

static void take_gaps(struct gaps *all, const struct gaps *own)
{
	all->known_count += own->known_count;
	all->total_ns += own->total_ns;
	vec_each(gap, &own->entries)
		vec_push(&all->entries, *gap)->file = xstrdup(gap->file);
}

static int merge(struct recordings *recordings)
{
	const struct recording *earliest = find_earliest(recordings);

	recordings->start_ns = NEVER;
	recordings->all_have_stacks = recordings->all_have_cpu_times = recordings->all_have_sleeps =
		true;
	vec_each(each, &recordings->files) {
		struct recording *file = *each;

		if (!share_a_clock(file, earliest))
			file->shift_ns =
				recording_wall_offset(file) - recording_wall_offset(earliest);
		if (((file->start_ns + file->shift_ns) | (file->end_ns + file->shift_ns)) >
		    INT64_MAX)
			return diag_error(ERANGE, "the clock of %s makes no sense; leave it out",
					  file->path);
		recordings->start_ns = MIN(recordings->start_ns, file->start_ns + file->shift_ns);
		recordings->end_ns = MAX(recordings->end_ns, file->end_ns + file->shift_ns);
		take_gaps(&recordings->gaps, &file->contents.gaps);
		recordings->all_have_stacks &= file->contents.has_stacks;
		recordings->all_have_cpu_times &= file->contents.has_cpu_times;
		recordings->all_have_sleeps &=
			file->contents.has_sleeps && file->contents.has_cpu_times;
	}
	recordings->from_ns = recordings->start_ns;
	recordings->to_ns = recordings->end_ns;
	take_clock(recordings, earliest);
	return 0;
}

static int add_file(struct recordings *recordings, const char *path)
{
	struct recording *file = *vec_push(&recordings->files, xcalloc(1, sizeof *file));
	int error = recording_open(file, path);

	vec_each(other, &recordings->files)
		if (!error && *other != file && (*other)->id == file->id)
			error = diag_error(
				EUSAGE,
				"%s and %s are the same recording, whose hits would count twice; give one",
				(*other)->path, path);
	return error;
}

int recordings_open(struct recordings *recordings, const char *const *paths, size_t count)
{
	int error = 0;

	*recordings = (struct recordings){ .gaps.is_closed = true };
	if (count > RECORDINGS_MAX)
		return diag_error(EUSAGE, "up to %d recordings can be merged; name fewer",
				  RECORDINGS_MAX);
	for (size_t i = 0; i < count && !error; i++)
		error = add_file(recordings, paths[i]);
	return error ?: merge(recordings);
}

void recordings_close(struct recordings *recordings)
{
	vec_each(file, &recordings->files) {
		recording_close(*file);
		free(*file);
	}
	vec_free(&recordings->files);
	vec_free(&recordings->clock);
	gaps_free(&recordings->gaps);
}

void recordings_copy(struct recordings *copy, const struct recordings *recordings)
{
	*copy = *recordings;
	memset(&copy->files, 0, sizeof copy->files);
	vec_each(file, &recordings->files)
		recording_copy(*vec_push(&copy->files, xcalloc(1, sizeof **file)), *file);
}

void recordings_close_copy(struct recordings *copy)
{
	vec_each(file, &copy->files) {
		recording_close_copy(*file);
		free(*file);
	}
	vec_free(&copy->files);
}

void recordings_rewind(const struct recordings *recordings, struct recording *file)
{
	uint64_t start_ns = file->start_ns + file->shift_ns;

	recording_rewind(file, MAX(recordings->from_ns, start_ns) - file->shift_ns,
			 MAX(recordings->to_ns, start_ns) - file->shift_ns);
}

uint64_t recordings_lost(const struct recordings *recordings, uint64_t until_ns)
{
	uint64_t lost = 0;

	vec_each(file, &recordings->files)
		vec_each(found, &(*file)->blocks)
			if (found->block.last_ns + (*file)->shift_ns >= recordings->from_ns &&
			    found->block.first_ns + (*file)->shift_ns < until_ns)
				lost += found->block.lost;
	return lost;
}

uint64_t recordings_missing(const struct recordings *recordings, uint64_t until_ns)
{
	uint64_t missing = recordings_lost(recordings, until_ns);

	vec_each(file, &recordings->files)
		missing += (*file)->damaged_hits;
	return missing;
}

uint64_t recordings_time_at(const struct recordings *recordings, uint64_t unix_ns)
{
	const struct clock_reading *reading = recordings->clock.items + recordings->clock.count - 1;

	while (reading > recordings->clock.items && reading->unix_ns > unix_ns)
		reading--;
	return unix_ns + reading->time_ns - MIN(reading->unix_ns, unix_ns + reading->time_ns);
}
