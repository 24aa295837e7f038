#include "output/process_listing.h"

enum { COLUMN_PID, COLUMN_COMM, COLUMN_PROBES, COLUMN_PROVIDERS, COLUMN_FILE, COLUMNS };

struct row {
	char *cells[COLUMNS];
};

static void write_file_json(struct sink *sink, const struct file_probes *file)
{
	sink_text(sink, "{\"file\":");
	sink_json_string(sink, file->path);
	sink_text(sink, ",\"providers\":[");
	vec_each(provider, &file->providers) {
		sink_text(sink, provider == file->providers.items ? "" : ",");
		sink_json_string(sink, *provider);
	}
	sink_printf(sink, "],\"probes\":%zu,\"sites\":%zu}", file->probe_count, file->site_count);
}

void process_listing_json(struct sink *sink, const probed_processes *processes)
{
	vec_each(process, processes) {
		sink_printf(sink, "{\"type\":\"process\",\"pid\":%d,\"comm\":", process->pid);
		sink_json_string(sink, process->comm);
		sink_text(sink, ",\"files\":[");
		vec_each(file, &process->files) {
			sink_text(sink, file == process->files.items ? "" : ",");
			write_file_json(sink, *file);
		}
		sink_text(sink, "]}\n");
		sink_end_record(sink);
	}
}

static char *join_providers(const struct file_probes *file)
{
	struct sink text;
	char *joined;

	sink_open_memory(&text);
	vec_each(provider, &file->providers)
		sink_printf(&text, "%s%s", provider == file->providers.items ? "" : ",", *provider);
	joined = xstrndup(text.start, text.cursor - text.start);
	sink_close(&text);
	return joined;
}

static void write_row(struct sink *sink, const struct row *row, const size_t *widths,
		      bool is_heading)
{
	static const enum style styles[COLUMNS] = {
		[COLUMN_COMM] = STYLE_PROCESS,
		[COLUMN_PROBES] = STYLE_AMOUNT,
		[COLUMN_PROVIDERS] = STYLE_PROBE,
	};

	for (size_t i = 0; i < COLUMNS; i++) {
		size_t used =
			sink_styled(sink, is_heading ? STYLE_HEADING : styles[i], row->cells[i]);

		sink_pad(sink, used, i == COLUMN_FILE ? 0 : widths[i] + 2);
	}
	sink_text(sink, "\n");
	sink_end_record(sink);
}

void process_listing_text(struct sink *sink, const probed_processes *processes)
{
	static const struct row heading = { { "PID", "COMM", "PROBES", "PROVIDERS", "FILE" } };
	VEC(struct row) rows = { 0 };
	size_t widths[COLUMNS];

	vec_each(process, processes)
		vec_each(file, &process->files)
			vec_push(&rows,
				 (struct row){ { xasprintf("%d", process->pid),
						 xstrdup(process->comm),
						 xasprintf("%zu", (*file)->probe_count),
						 join_providers(*file), xstrdup((*file)->path) } });
	for (size_t i = 0; i < COLUMNS; i++) {
		widths[i] = strlen(heading.cells[i]);
		vec_each(row, &rows) {
			size_t columns = text_columns_escaped(row->cells[i]);

			widths[i] = MAX(widths[i], columns);
		}
	}
	if (rows.count)
		write_row(sink, &heading, widths, true);
	vec_each(row, &rows) {
		write_row(sink, row, widths, false);
		for (size_t i = 0; i < COLUMNS; i++)
			free(row->cells[i]);
	}
	vec_free(&rows);
}
