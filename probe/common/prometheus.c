#include "common/prometheus.h"

void prometheus_family(struct sink *sink, const char *family, const char *type, const char *help)
{
	sink_printf(sink, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

void prometheus_start_label(struct sink *labels, const char *name)
{
	sink_text(labels, labels->cursor > labels->start ? "," : "");
	sink_text(labels, name);
	sink_text(labels, "=\"");
}

void prometheus_end_label(struct sink *labels)
{
	sink_text(labels, "\"");
}

void prometheus_label(struct sink *labels, const char *name, const char *value)
{
	prometheus_start_label(labels, name);
	sink_escaped(labels, value, strlen(value), ESCAPE_LABEL);
	prometheus_end_label(labels);
}

void prometheus_start_sample(struct sink *sink, const char *name, const char *labels,
			     const char *bound)
{
	bool has_braces = *labels || bound;

	sink_text(sink, name);
	sink_text(sink, has_braces ? "{" : "");
	sink_text(sink, labels);
	if (bound) {
		sink_text(sink, *labels ? ",le=\"" : "le=\"");
		sink_text(sink, bound);
		sink_text(sink, "\"");
	}
	sink_text(sink, has_braces ? "} " : " ");
}

void prometheus_sample(struct sink *sink, const char *name, const char *labels, uint64_t value)
{
	prometheus_start_sample(sink, name, labels, NULL);
	sink_u64(sink, value);
	sink_text(sink, "\n");
}
