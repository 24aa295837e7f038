#include "cli/time_range.h"

#include "cli/common/options.h"

#include <ctype.h>

static struct tm local_time_of(uint64_t unix_ns)
{
	struct tm local = { 0 };

	localtime_r(&(time_t){ (time_t)(unix_ns / NS_PER_S) }, &local);
	return local;
}

static const char *take_fraction(const char *text, uint64_t *ns)
{
	if (*text != '.')
		return text;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*++text); unit /= 10)
		*ns += (*text - '0') * unit;
	return text;
}

static const char *take_time_of_day(const char *text, struct tm *fields)
{
	fields->tm_sec = 0;
	return strptime(text, "%T", fields) ?: strptime(text, "%R", fields);
}

// As in 2027-01-02T16:10:05.25+01:00. Without a zone it is local time, and without a date it is on
// the day that `unix_ns` has at the call.
static bool parse_wall_time(const char *text, uint64_t *unix_ns, bool *has_date)
{
	struct tm fields = local_time_of(*unix_ns), dated = fields, zone = { 0 };
	const char *rest = strptime(text, "%F", &dated);
	uint64_t fraction_ns = 0;
	time_t seconds;

	if ((*has_date = rest && (*rest == 'T' || *rest == ' ')))
		fields = dated;
	if (!(rest = take_time_of_day(*has_date ? rest + 1 : text, &fields)))
		return false;
	rest = take_fraction(rest, &fraction_ns);
	fields.tm_isdst = -1;
	if (!*rest)
		seconds = mktime(&fields);
	else if ((rest = strptime(rest, "%z", &zone)) && !*rest)
		seconds = timegm(&fields) - zone.tm_gmtoff;
	else
		return false;
	*unix_ns = seconds * NS_PER_S + fraction_ns;
	return seconds >= 0 && seconds < (time_t)(INT64_MAX / NS_PER_S);
}

static int parse_time(const struct recordings *recordings, const char *option, const char *text,
		      uint64_t *time_ns)
{
	const uint64_t day_ns = 24 * 3600 * NS_PER_S;
	uint64_t unix_ns = recordings->clock.items->unix_ns;
	bool has_date;

	if (!strchr(text, ':')) {
		uint64_t ns = options_duration_ns(option, text + (*text == '-'), 0);

		*time_ns = *text == '-' ? recordings->end_ns - MIN(ns, recordings->end_ns)
					: recordings->start_ns + ns;
		return 0;
	}
	if (!parse_wall_time(text, &unix_ns, &has_date))
		return diag_error(
			EUSAGE,
			"%s takes a time such as 10s from the start, -10s from the end, 16:10:05 or 2027-01-02T16:10:05Z, not '%s'",
			option, text);
	*time_ns = recordings_time_at(recordings, unix_ns);
	// The recording may run past midnight.
	if (!has_date && *time_ns < recordings->start_ns &&
	    recordings_time_at(recordings, unix_ns + day_ns) < recordings->end_ns + day_ns / 2 &&
	    recordings->start_ns - *time_ns > day_ns / 2)
		*time_ns = recordings_time_at(recordings, unix_ns + day_ns);
	return 0;
}

static int refuse_empty(const struct recordings *recordings)
{
	struct tm start = local_time_of(recordings->clock.items->unix_ns);
	char time[64], length[TEXT_NUMBER_MAX];

	strftime(time, sizeof time, "%FT%T%z", &start);
	*text_duration(length, recordings->end_ns - recordings->start_ns) = '\0';
	return diag_error(
		EUSAGE,
		"--from and --to leave nothing of the recording, which starts at %s and lasts %s",
		time, length);
}

int time_range_choose(struct recordings *recordings, const struct request *request)
{
	uint64_t from_ns = recordings->start_ns, to_ns = recordings->end_ns;
	int error = request->from ? parse_time(recordings, "--from", request->from, &from_ns) : 0;

	if (error || (request->to && (error = parse_time(recordings, "--to", request->to, &to_ns))))
		return error;
	recordings->from_ns = MAX(from_ns, recordings->start_ns);
	recordings->to_ns = MIN(to_ns, recordings->end_ns);
	if (request->duration_ns)
		recordings->to_ns =
			MIN(recordings->to_ns, recordings->from_ns + request->duration_ns);
	return (request->from || request->to) && recordings->from_ns >= recordings->to_ns
		       ? refuse_empty(recordings)
		       : 0;
}
