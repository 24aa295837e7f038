// list -r: the probes of each recording, and how many hits it has of each.
#include "backend/replay_plan.h"
#include "cli/commands.h"
#include "cli/replay.h"
#include "source/recorded_source.h"

#include <inttypes.h>

// Sites whose probe and signature are the same.
struct listed_probe {
	const struct recorded_site *site;
	char *name, *signature;
	uint64_t hits;
};

typedef VEC(struct listed_probe) probe_list;

struct lister {
	const struct request *request;
	struct recordings recordings;
	struct search search;
	struct sink sink;
};

static uint64_t *count_hits(const struct recordings *recordings, struct recording *file)
{
	uint64_t *counts = xcalloc(file->contents.sites.count + 1, sizeof *counts);

	recordings_rewind(recordings, file);
	for (const struct recorded_hit *hit; (hit = recording_next(file));)
		counts[hit->site]++;
	return counts;
}

static int add_probe(struct lister *lister, probe_list *probes, const struct recorded_site *site,
		     uint64_t hits)
{
	struct replayed_site replayed;
	int error;

	replayed_site_init(&replayed, site, &lister->search);
	if (!(error = replayed.source.describe(&replayed.site, lister->request->questions.items))) {
		replayed.site.argument_count -= replayed.site.printed_count;
		vec_push(probes,
			 (struct listed_probe){
				 site, pattern_spell(site->provider, site->name, site->source),
				 site_declarations(&replayed.site), hits });
	}
	replayed_site_free(&replayed);
	return error;
}

static int by_name(const void *left, const void *right)
{
	const struct listed_probe *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(a->signature, b->signature);
}

static void write_json(struct sink *sink, const struct recording *file,
		       const struct listed_probe *probe)
{
	const char *separator = "";

	sink_text(sink, probe->site->source == SOURCE_TRACEPOINT
				? "{\"type\":\"tracepoint\",\"file\":"
				: "{\"type\":\"site\",\"file\":");
	sink_json_string(sink, file->path);
	sink_text(sink, ",\"provider\":");
	sink_json_string(sink, probe->site->provider);
	sink_text(sink, ",\"probe\":");
	sink_json_string(sink, probe->site->name);
	sink_text(sink, ",\"signature\":");
	sink_json_string(sink, probe->signature);
	sink_printf(sink, ",\"hits\":%" PRIu64 ",\"printed\":[", probe->hits);
	vec_each(value, &probe->site->values) {
		if (value->role != VALUE_PRINTED)
			continue;
		sink_text(sink, separator);
		sink_json_string(sink, value->name);
		separator = ",";
	}
	sink_text(sink, "]}\n");
}

static void write_escaped(struct sink *sink, const char *before, const char *text)
{
	sink_text(sink, before);
	sink_escaped(sink, text, strlen(text), ESCAPE_BARE);
}

static void write_text(struct sink *sink, const struct listed_probe *probe)
{
	const char *separator = ", with ";

	sink_text(sink, "  ");
	sink_style(sink, STYLE_PROBE);
	sink_text(sink, probe->name);
	sink_style(sink, STYLE_PLAIN);
	write_escaped(sink, "(", probe->signature);
	sink_text(sink, ")");
	sink_style(sink, STYLE_FAINT);
	sink_printf(sink, "  # %" PRIu64 " hit%s", probe->hits, probe->hits == 1 ? "" : "s");
	vec_each(value, &probe->site->values) {
		if (value->role != VALUE_PRINTED)
			continue;
		write_escaped(sink, separator, value->name);
		separator = ", ";
	}
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "\n");
}

static void write_heading(struct sink *sink, const struct recording *file)
{
	const struct contents *contents = &file->contents;
	char time[64], length[TEXT_NUMBER_MAX];
	struct tm start = { 0 };

	localtime_r(
		&(time_t){ (time_t)((file->start_ns + recording_wall_offset(file)) / NS_PER_S) },
		&start);
	strftime(time, sizeof time, "%FT%T%z", &start);
	*text_duration(length, file->end_ns - file->start_ns) = '\0';
	sink_styled(sink, STYLE_HEADING, file->path);
	sink_style(sink, STYLE_FAINT);
	sink_printf(sink, "  # %s from %s", length, time);
	write_escaped(sink, " on ", contents->host ?: "an unknown host");
	write_escaped(sink, ", ", contents->machine ?: "an unknown CPU");
	sink_text(sink, contents->has_stacks ? ", with stacks" : "");
	sink_text(sink, contents->has_cpu_times ? ", with CPU times" : "");
	sink_text(sink, contents->has_sleeps ? ", with sleeps" : "");
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "\n");
}

static void write_probes(struct lister *lister, const struct recording *file, probe_list *probes)
{
	bool is_json = lister->request->output.format == FORMAT_JSON;

	if (!probes->count)
		return;
	qsort(probes->items, probes->count, sizeof *probes->items, by_name);
	if (!is_json)
		write_heading(&lister->sink, file);
	vec_each(probe, probes) {
		if (probe + 1 < probes->items + probes->count && !by_name(probe, probe + 1)) {
			probe[1].hits += probe->hits;
			continue;
		}
		if (is_json)
			write_json(&lister->sink, file, probe);
		else
			write_text(&lister->sink, probe);
		sink_end_record(&lister->sink);
	}
}

static int list_file(struct lister *lister, struct recording *file)
{
	uint64_t *counts = count_hits(&lister->recordings, file);
	probe_list probes = { 0 };
	int error = file->error;

	for (size_t i = 0; i < file->contents.sites.count && !error; i++) {
		const struct recorded_site *site = file->contents.sites.items[i];

		if (site->source != SOURCE_KINDS &&
		    search_offer(&lister->search, site->source, site->provider, site->name))
			error = add_probe(lister, &probes, site, counts[i]);
	}
	if (!error)
		write_probes(lister, file, &probes);
	vec_each(probe, &probes) {
		free(probe->name);
		free(probe->signature);
	}
	vec_free(&probes);
	free(counts);
	return error;
}

static int list_files(struct lister *lister)
{
	int error = 0;

	search_init(&lister->search, NULL, &lister->request->questions);
	vec_each(file, &lister->recordings.files)
		error = error ?: list_file(lister, *file);
	error = error ?: replay_require_matches(&lister->search, &lister->recordings);
	search_free(&lister->search);
	if (!error || lister->sink.written || lister->sink.record_ends.count)
		return sink_close(&lister->sink) ?: error;
	sink_discard(&lister->sink);
	return error;
}

int command_list_recordings(const struct request *request)
{
	struct lister lister = { .request = request };
	int error = replay_open_files(&lister.recordings, request)
			    ?: sink_open(&lister.sink, request->output.path) ?: list_files(&lister);

	recordings_close(&lister.recordings);
	return exit_status_of(error);
}
