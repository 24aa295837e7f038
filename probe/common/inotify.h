#pragma once

#include <sys/inotify.h>
#include <unistd.h>

// Hands over each event that a non-blocking inotify descriptor has. -1 has none.
static inline void inotify_drain(int fd, void (*handler)(void *, const struct inotify_event *),
				 void *context)
{
	_Alignas(struct inotify_event) char events[4096];

	for (ssize_t size; fd >= 0 && (size = read(fd, events, sizeof events)) > 0;) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			handler(context, event);
			at += sizeof *event + event->len;
		}
	}
}
