#include "cli/replay.h"

#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/losses.h"
#include "cli/time_range.h"
#include "common/stop.h"

#include <inttypes.h>

static void explain_damage(const struct recording *file)
{
	diag_note("%s has %" PRIu64 " damaged block%s, with %" PRIu64 " hits; the rest is read",
		  file->path, file->damaged_blocks, file->damaged_blocks == 1 ? "" : "s",
		  file->damaged_hits);
}

static bool has_unknown_sites(const struct recording *file)
{
	vec_each(site, &file->contents.sites)
		if ((*site)->source == SOURCE_KINDS)
			return true;
	return false;
}

static void explain_file(const struct recording *file)
{
	char length[TEXT_NUMBER_MAX];

	*text_duration(length, file->end_ns - file->start_ns) = '\0';
	if (file->is_cut)
		diag_note(
			"%s is cut after %s: its recorder was killed, ran out of space or still runs",
			file->path, length);
	if (file->damaged_blocks)
		explain_damage(file);
	if (file->hole_count)
		diag_note("%s has %" PRIu64
			  " parts that --last has saved, and nothing between them",
			  file->path, file->hole_count + 1);
	if (has_unknown_sites(file))
		diag_note("%s has probes that only a newer usdtprobe can read; they are left out",
			  file->path);
	if (file->contents.filter)
		diag_note("%s was recorded with --if '%s'", file->path, file->contents.filter);
}

int replay_open_files(struct recordings *recordings, const struct request *request)
{
	const name_list *paths = &request->target.recordings;
	int error = recordings_open(recordings, paths->items, paths->count)
			    ?: time_range_choose(recordings, request);

	for (size_t i = 0; i < paths->count && !error; i++)
		explain_file(recordings->files.items[i]);
	return error;
}

static struct collector collector_for(struct replay *replay, const struct request *request)
{
	return (struct collector){ .request = request,
				   .backend = replay_backend(replay),
				   .decoder = replay_decoder(replay),
				   .recorded_stack = replay_stack };
}

int replay_hits(struct replay *replay, hit_handler *handler, void *context, struct totals *totals)
{
	struct request request = { .questions = *replay_plan(replay)->questions,
				   .output.format = FORMAT_JSON };
	struct collector collector = collector_for(replay, &request);

	collector.handler = handler;
	collector.handler_context = context;
	collect_only_hits(&collector, totals);
	collector_free(&collector);
	return replay_error(replay);
}

// The output takes --time elapsed from the start of the recordings, whatever part is read.
static struct replayed_run describe_run(const struct recordings *recordings, struct replay *replay)
{
	struct replayed_run run = { .now_ns = replay_backend(replay)->replayed_ns };

	vec_each(reading, &recordings->clock)
		vec_push(&run.anchors, (struct anchor){ reading->time_ns, reading->unix_ns });
	vec_each(file, &recordings->files) {
		run.is_cut |= (*file)->is_cut;
		run.damaged_blocks += (*file)->damaged_blocks;
	}
	return run;
}

static void give_closing_notes(const struct recordings *recordings, struct replay *replay,
			       const struct totals *totals)
{
	const struct gaps *gaps = &recordings->gaps;

	gaps_report(gaps);
	if (gaps->known_count && !gaps->entries.count)
		diag_note("hits may have been missed in %" PRIu64 " gaps while they were recorded",
			  (uint64_t)gaps->known_count);
	if (replay_has_cut_texts(replay))
		diag_note(
			"some strings were cut at %" PRIu32
			" bytes when they were recorded, and count as what is left; record with a larger --string-max",
			recordings->files.items[0]->contents.string_max);
	losses_report(replay_plan(replay)->questions, totals);
}

static int answer(struct recordings *recordings, struct replay *replay,
		  const struct request *request)
{
	struct replayed_run run = describe_run(recordings, replay);
	struct report report = { .questions = &request->questions,
				 .options = &request->output,
				 .decoder = replay_decoder(replay),
				 .gaps = &recordings->gaps,
				 .replayed = &run };
	struct collector collector = collector_for(replay, request);
	struct totals totals[QUESTIONS_MAX];
	int error = report_open(&report);

	collector.report = &report;
	if (!error) {
		sink_start(&report.sink);
		collect_until_stopped(&collector);
		collect_the_rest(&collector, totals);
		error = report_close(&report, totals) ?: collector.error ?: replay_error(replay);
		if (stop_signal() &&
		    !replay_backend(replay)->ops->is_at_limit(replay_backend(replay)))
			error = diag_error(EINTR,
					   "interrupted, so only a part of the recording was read");
		give_closing_notes(recordings, replay, totals);
	}
	collector_free(&collector);
	vec_free(&run.anchors);
	return error;
}

int command_replay(const struct request *request)
{
	struct recordings recordings;
	struct replay *replay = NULL;
	int error;

	stop_init();
	error = replay_open_files(&recordings, request)
			?: replay_open(&replay,
				       &(struct replay_setup){
					       .recordings = &recordings,
					       .questions = &request->questions,
					       .has_intervals = request->output.interval_ns ||
								request->output.is_live })
			?: answer(&recordings, replay, request);
	replay_close(replay);
	recordings_close(&recordings);
	return exit_status_of(error);
}
