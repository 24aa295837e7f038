// Answers GET /metrics through libevent, and keeps each client within limits of time and memory.
// All of it runs in the thread of the event base.
#pragma once

#include "common/sink.h"
#include "output/listeners.h"

struct event_base;
struct http;

// `on_scrape` says that a request has come, which waits for http_answer. The listeners stay the
// caller's.
struct http *http_open(struct event_base *base, const listener_list *listeners,
		       void (*on_scrape)(void *context), void *context);
// Sends the text of a memory sink, and discards that, to the requests that had come by a time.
// Returns whether later ones still wait.
bool http_answer(struct http *http, struct sink *text, uint64_t time_ns);
void http_close(struct http *http);
