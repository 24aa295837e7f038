#include "engine/variants.h"

#include "bpf/variants/features.h"
#include "common/embed.h"
#include "common/loader.h"

EMBED_FILE(stream_handler, BUILD_DIR "/bpf/variants/stream.bpf.o");
EMBED_FILE(table_handler, BUILD_DIR "/bpf/variants/table.bpf.o");
EMBED_FILE(keyed_span_handler, BUILD_DIR "/bpf/variants/keyed_spans.bpf.o");
EMBED_FILE(single_handler, BUILD_DIR "/bpf/variants/single.bpf.o");
EMBED_FILE(shared_hit_handler, BUILD_DIR "/bpf/variants/shared_hits.bpf.o");
EMBED_FILE(shared_handler, BUILD_DIR "/bpf/variants/shared.bpf.o");
EMBED_FILE(tracepoint_handler, BUILD_DIR "/bpf/variants/tracepoint.bpf.o");

// The last one serves every run.
static const struct variant {
	__u32 features;
	bool is_shared;
	const char *start, *end;
} variants[] = {
	{ FEATURES_OF_STREAM, false, stream_handler_start, stream_handler_end },
	{ FEATURES_OF_TABLE, false, table_handler_start, table_handler_end },
	{ FEATURES_OF_KEYED_SPANS, false, keyed_span_handler_start, keyed_span_handler_end },
	{ FEATURES_OF_ONE_PLAN, false, single_handler_start, single_handler_end },
	{ FEATURES_OF_HITS, true, shared_hit_handler_start, shared_hit_handler_end },
	{ FEATURES_ALL, true, shared_handler_start, shared_handler_end },
};

struct bpf_object *variants_open_for_probes(const struct settings *settings)
{
	const struct variant *variant = variants;

	while ((settings->features & ~variant->features) ||
	       (settings->question_count > 1 && !variant->is_shared))
		variant++;
	return loader_open(variant->start, variant->end);
}

struct bpf_object *variants_open_for_tracepoints(void)
{
	return loader_open(tracepoint_handler_start, tracepoint_handler_end);
}
