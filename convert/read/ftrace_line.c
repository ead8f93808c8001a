/*
 *   kernel      feeder-4100    (   4000) [003] d..2.   645.937820: sched_switch:
 *   latency     feeder-4100     3d..2. 61184us!: sched_switch:
 *   trace-cmd   instance:  feeder-4100  [003]   645.937820: (+126) sched_switch:
 *   perf        feeder  4000/4100 [003]   645.937820:    1  sched:sched_switch:
 *
 * A name is any bytes, so a header is read backwards from the colon after its time. The back_*()
 * functions move *@end towards the start of @line.
 */
#include "convert/read/ftrace_line.h"
#include "convert/read/ftrace_scan.h"

#include <stdio.h>

#define NAME_COLUMNS 16
#define LATENCY_NAME_COLUMNS 8
/* Those of a name, an instance's and a file's. */
#define MAX_COLONS_BEFORE_TIME 24

static inline void back_blanks(const char *line, const char **end)
{
	while (*end > line && hb_is_blank((*end)[-1]))
		(*end)--;
}

static inline bool back_char(const char *line, const char **end, char c)
{
	if (*end == line || (*end)[-1] != c)
		return false;
	(*end)--;
	return true;
}

static inline bool back_int(const char *line, const char **end, int32_t *out)
{
	const char *start = *end;

	while (start > line && hb_is_digit(start[-1]))
		start--;
	if (start == *end)
		return false;
	*end = start;
	return hb_take_int(&start, out) && *out >= 0;
}

/* "645.937820" after a blank, as nearly every line has it. Anything else is left to back_time(). */
static inline bool back_usual_time(const char *line, const char **end, int64_t *time_ns)
{
	const char *at = *end;
	int64_t fraction = 0;
	int64_t unit = 1;

	for (; at > line && hb_is_digit(at[-1]) && unit < HB_NS_PER_S; unit *= 10)
		fraction += (*--at - '0') * unit;
	if (!back_char(line, &at, '.') || (unit != HB_NS_PER_S && unit != HB_NS_PER_S / 1000))
		return false;

	int64_t total_ns = unit == HB_NS_PER_S ? fraction : fraction * 1000;
	for (unit = HB_NS_PER_S; at > line && hb_is_digit(at[-1]) && unit < HB_MAX_TIME_NS / 10;
	     unit *= 10)
		total_ns += (*--at - '0') * unit;
	if (at == line || at[-1] != ' ')
		return false;
	*end = at;
	*time_ns = total_ns;
	return true;
}

static bool back_time(const char *line, const char **end, struct hb_ftrace_header *header,
		      int64_t *time_ns)
{
	header->time_kind = HB_FTRACE_SECONDS;
	if (back_usual_time(line, end, time_ns))
		return true;

	/* After "us" comes a mark for the length of the delay. */
	bool is_relative = *end - line > 3 && (*end)[-3] == 'u' && (*end)[-2] == 's';
	const char *last = is_relative ? *end - 3 : *end;
	const char *first = last;
	bool has_point = false;

	for (; first > line && (hb_is_digit(first[-1]) || first[-1] == '.'); first--)
		has_point |= first[-1] == '.';
	if (first == last || first == line || !(hb_is_blank(first[-1]) || first[-1] == ']'))
		return false;
	*end = first;
	header->time_kind = is_relative ? HB_FTRACE_SINCE_START
			    : has_point ? HB_FTRACE_SECONDS
					: HB_FTRACE_COUNTER;
	return header->time_kind == HB_FTRACE_COUNTER ||
	       (hb_parse_decimal((struct hb_str){ first, (size_t)(last - first) },
				 is_relative ? 3 : 9, time_ns) &&
		*time_ns <= HB_MAX_TIME_NS);
}

/* The column's width and order vary between kernels, but no other flag uses these letters. */
static enum hb_context back_flags(const char *line, const char **end)
{
	enum hb_context context = HB_CONTEXT_TASK;

	for (; *end > line && !hb_is_blank((*end)[-1]) && (*end)[-1] != ']'; (*end)--) {
		char flag = (*end)[-1];

		if (flag == 'h' || flag == 'H' || flag == 'z' || flag == 'Z')
			context = HB_CONTEXT_HARDIRQ;
		else if (flag == 's' && context == HB_CONTEXT_TASK)
			context = HB_CONTEXT_SOFTIRQ;
	}
	return context;
}

/* "[003]", "[003] d..2." or, in the latency form, "3d..2." */
static bool back_cpu(const char *line, const char **end, struct hb_event *event, bool *is_latency)
{
	const char *flags_end = *end;
	enum hb_context context = back_flags(line, end);
	const char *flags = *end;

	event->context = flags == flags_end ? HB_CONTEXT_UNKNOWN : context;
	back_blanks(line, end);
	*is_latency = !back_char(line, end, ']');
	if (*is_latency ? !hb_take_int(&flags, &event->cpu) || flags == flags_end
			: !back_int(line, end, &event->cpu) || !back_char(line, end, '['))
		return false;
	return event->cpu >= 0 && event->cpu < HB_MAX_CPUS;
}

/* "(   4000)" or "(-------)" */
static bool back_tgid(const char *line, const char **end, int32_t *pid)
{
	if (!back_char(line, end, ')'))
		return true;

	const char *open = memrchr(line, '(', (size_t)(*end - line));
	if (!open)
		return false;

	const char *digits = hb_skip_blanks(open + 1);
	if (hb_is_digit(*digits))
		hb_take_int(&digits, pid);
	*end = open;
	back_blanks(line, end);
	return true;
}

static bool back_perf_id(const char *line, const char **end, int32_t *out)
{
	if (!back_int(line, end, out))
		return false;
	if (back_char(line, end, '-'))
		*out = -1;
	return true;
}

static bool back_ids(const char *line, const char **end, struct hb_ftrace_header *header,
		     int32_t *tid)
{
	const char *ids_end = *end;

	if (!header->is_perf) {
		if (!back_tgid(line, end, &header->pid) || !back_int(line, end, tid))
			return false;
		if (back_char(line, end, '-'))
			return true;
		/* perf's own events, such as cycles, name no system. */
		header->is_perf = true;
		*end = ids_end;
	}
	if (!back_perf_id(line, end, tid) ||
	    (back_char(line, end, '/') && !back_perf_id(line, end, &header->pid)) ||
	    (*end > line && !hb_is_blank((*end)[-1])))
		return false;
	back_blanks(line, end);
	return true;
}

static void split_name(const char *line, const char *end, size_t nr_columns,
		       struct hb_ftrace_header *header)
{
	const char *start = line;

	header->buffer = hb_str_of("");
	header->name_end = (size_t)(end - line);
	if (header->name_end > nr_columns && !header->is_perf) {
		const char *colon = memrchr(line, ':', header->name_end - nr_columns);

		if (colon && colon[1] == ' ') {
			header->buffer.text = hb_skip_blanks(line);
			header->buffer.len = (size_t)(colon - header->buffer.text);
			start = colon + 1;
		}
	}
	while (start < end && hb_is_blank(*start))
		start++;
	header->name = (struct hb_str){ start, (size_t)(end - start) };
}

static void respell(struct hb_ftrace_header *header, const char *prefix, struct hb_str rest)
{
	snprintf(header->spelling, sizeof(header->spelling), "%s%.*s", prefix,
		 (int)hb_min((int64_t)rest.len, sizeof(header->spelling)), rest.text);
	header->event_name = hb_str_of(header->spelling);
}

/* The kernel prints some events with no "name:". */
static void name_bare_event(struct hb_ftrace_header *header)
{
	struct hb_str word = header->event_name;
	const char *call = word.text;
	const char *after = word.text + word.len;

	if (hb_take(&call, "sys_") && (*after == '(' || hb_starts_with(after, " -> ")))
		respell(header, *after == '(' ? "sys_enter_" : "sys_exit_",
			(struct hb_str){ call, (size_t)(after - call) });
	else if (hb_starts_with(word.text, "<stack trace>"))
		header->event_name = hb_str_of("kernel_stack");
	else if (hb_starts_with(word.text, "<user stack trace>"))
		header->event_name = hb_str_of("user_stack");
	else if (hb_starts_with(after, " <-"))
		header->event_name = hb_str_of("function");
}

static void parse_event_name(const char *at, struct hb_ftrace_header *header)
{
	/* trace-cmd's --ts-diff, or perf's period */
	const char *after_number = *at >= 'a' ? at : at + strspn(at, "(+-0123456789)");

	if (after_number > at && hb_is_blank(*after_number))
		at = hb_skip_blanks(after_number);

	const char *end = at;
	while ((unsigned char)*end > ':' ||
	       (*end && *end != ':' && *end != '(' && !hb_is_blank(*end)))
		end++;
	header->is_perf = false;
	if (*end == ':' && end[1] && !hb_is_blank(end[1])) {
		const char *second_end = end + 1 + strcspn(end + 1, ": \t");

		header->is_perf = *second_end == ':';
		if (header->is_perf) {
			at = end + 1;
			end = second_end;
		}
	}
	header->event_name = (struct hb_str){ at, (size_t)(end - at) };
	header->payload = hb_skip_blanks(end + (*end == ':'));
	if (*end != ':')
		name_bare_event(header);
}

/* A name can imitate a header, but only one that is shorter than any real one. */
static bool is_imitation(struct hb_str name, const char *colon)
{
	if (colon + 1 - (name.text + name.len) >= HB_COMM_SIZE)
		return false;

	/* The imitation ends its "name" early, so an instance's may still be stuck to it. */
	const char *instance_end = memrchr(name.text, ':', name.len);
	const char *start = instance_end && instance_end[1] == ' '
				    ? hb_skip_blanks(instance_end + 1)
				    : name.text;

	return colon + 1 - start < HB_COMM_SIZE;
}

static bool parse_header_at(const char *line, const char *colon, struct hb_ftrace_header *header,
			    struct hb_event *event)
{
	const char *end = colon;
	bool is_latency;

	if (!back_time(line, &end, header, &event->time_ns))
		return false;
	back_blanks(line, &end);
	if (!back_cpu(line, &end, event, &is_latency))
		return false;
	back_blanks(line, &end);
	parse_event_name(hb_skip_blanks(colon + 1), header);
	header->pid = 0;
	if (!back_ids(line, &end, header, &event->tid) || (is_latency && header->is_perf))
		return false;
	split_name(line, end, is_latency ? LATENCY_NAME_COLUMNS : NAME_COLUMNS, header);

	if (is_imitation(header->name, colon))
		return false;
	if (header->name.text[0] == (header->is_perf ? ':' : '<'))
		header->name.len = 0;
	return true;
}

bool hb_ftrace_parse_header(const char *line, struct hb_ftrace_header *header,
			    struct hb_event *event)
{
	const char *colon = strchr(line, ':');

	for (int i = 0; colon && i <= MAX_COLONS_BEFORE_TIME; i++) {
		if (parse_header_at(line, colon, header, event))
			return true;
		colon = strchr(colon + 1, ':');
	}
	return false;
}

bool hb_ftrace_parse_loss(const char *line, struct hb_event *event)
{
	/* An instance's name may come first. */
	const char *at = strstr(line, "CPU:");
	int32_t count = 0;

	if (!at || !hb_take(&at, "CPU:") || !hb_take_int(&at, &event->cpu) || event->cpu < 0 ||
	    event->cpu >= HB_MAX_CPUS)
		return false;
	at = hb_skip_blanks(at);
	if (!hb_take(&at, "["))
		return false;
	hb_take(&at, "LOST");
	at = hb_skip_blanks(at);
	hb_take_int(&at, &count);
	event->kind = HB_EVENT_LOSS;
	event->nr_lost = hb_max(count, 0);
	return strstr(at, "EVENTS") != NULL;
}

bool hb_ftrace_parse_late_start(const char *line, struct hb_event *event)
{
	event->kind = HB_EVENT_LOSS;
	event->nr_lost = 0;
	return hb_take(&line, "##### CPU ") && hb_take_int(&line, &event->cpu) && event->cpu >= 0 &&
	       event->cpu < HB_MAX_CPUS && hb_starts_with(line, " buffer started");
}

bool hb_ftrace_parse_frame(const char *line, struct hb_str *symbol)
{
	const char *at = hb_skip_blanks(line);

	if (hb_take(&at, "=> ")) {
		*symbol = hb_str_of(hb_skip_blanks(at));
		return true;
	}

	/* perf's "\tffffffff9c218758 __schedule+0x4f8 ([kernel.kallsyms])" */
	size_t nr_digits = strspn(at, "0123456789abcdef");
	if (line[0] != '\t' || nr_digits == 0 || (at[nr_digits] && at[nr_digits] != ' '))
		return false;

	bool is_kernel =
		(nr_digits == 2 * sizeof(uint64_t) && *at == 'f') || strstr(at, "([kernel");
	*symbol = hb_str_of(is_kernel ? hb_skip_blanks(at + nr_digits) : "");
	return true;
}
