#include "convert/read/ftrace_line.h"

/* The take_*() functions advance *@at past what they match, and leave it alone otherwise. */
static inline bool take(const char **at, const char *text)
{
	if (!hb_starts_with(*at, text))
		return false;
	*at += strlen(text);
	return true;
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

static inline bool take_int(const char **at, int32_t *out)
{
	bool negative = **at == '-';
	const char *end = *at + negative;
	int64_t value = 0;

	if (!is_digit(*end))
		return false;
	for (; is_digit(*end); end++) {
		value = value * 10 + (*end - '0');
		if (value > INT32_MAX)
			return false;
	}
	*out = (int32_t)(negative ? -value : value);
	*at = end;
	return true;
}

static inline bool take_field(const char **at, const char *key, int32_t *out)
{
	return take(at, key) && take_int(at, out);
}

/* "645.937820:". A time with no point comes from a counter, not a clock. */
static bool take_time(const char **at, int64_t *time_ns)
{
	const char *end = *at;
	bool has_point = false;

	for (; is_digit(*end) || *end == '.'; end++)
		has_point |= *end == '.';
	if (!has_point || *end != ':' ||
	    !hb_parse_decimal((struct hb_str){ *at, (size_t)(end - *at) }, 9, time_ns) ||
	    *time_ns > HB_MAX_TIME_NS)
		return false;
	*at = end + 1;
	return true;
}

/* The column's width and order vary between kernels, but no other flag uses these letters. */
static enum hb_context take_flags(const char **at)
{
	enum hb_context context = HB_CONTEXT_TASK;

	for (; **at && **at != ' ' && **at != '\t'; (*at)++) {
		if (**at == 'h' || **at == 'H' || **at == 'z' || **at == 'Z')
			context = HB_CONTEXT_HARDIRQ;
		else if (**at == 's')
			context = HB_CONTEXT_SOFTIRQ;
	}
	return context;
}

static const char *back_over_blanks(const char *line, const char *at)
{
	while (at > line && (at[-1] == ' ' || at[-1] == '\t'))
		at--;
	return at;
}

/* Reads "name-tid (tgid) " backwards from @end. */
static bool parse_task(const char *line, const char *end, struct hb_ftrace_header *header,
		       struct hb_event *event)
{
	header->pid = 0;
	end = back_over_blanks(line, end);
	if (end > line && end[-1] == ')') {
		const char *open = memrchr(line, '(', (size_t)(end - line));

		if (!open)
			return false;
		const char *pid = skip_blanks(open + 1);
		if (is_digit(*pid))
			take_int(&pid, &header->pid);
		end = back_over_blanks(line, open);
	}

	const char *digits = end;
	while (digits > line && is_digit(digits[-1]))
		digits--;
	if (digits == line || digits[-1] != '-')
		return false;
	header->name.text = skip_blanks(line);
	header->name.len = (size_t)(digits - 1 - header->name.text);
	return take_int(&digits, &event->tid);
}

static bool parse_header_at(const char *line, const char *bracket, struct hb_ftrace_header *header,
			    struct hb_event *event)
{
	const char *at = bracket + 1;

	if (!take_int(&at, &event->cpu) || event->cpu < 0 || event->cpu >= HB_MAX_CPUS ||
	    !take(&at, "]"))
		return false;
	at = skip_blanks(at);
	event->context = HB_CONTEXT_UNKNOWN;
	if (!take_time(&at, &event->time_ns)) {
		event->context = take_flags(&at);
		at = skip_blanks(at);
		if (!take_time(&at, &event->time_ns))
			return false;
	}
	at = skip_blanks(at);
	header->event_name = (struct hb_str){ at, strcspn(at, ": ") };
	at += header->event_name.len;
	header->payload = skip_blanks(at + (*at == ':'));
	return parse_task(line, bracket, header, event);
}

bool hb_ftrace_parse_header(const char *line, struct hb_ftrace_header *header,
			    struct hb_event *event)
{
	/* A name can imitate a header, but only one that is shorter than any real one. */
	enum {
		MAX_NAME_BRACKETS = 16
	};
	const char *bracket = strchr(line, '[');

	for (int i = 0; bracket && i <= MAX_NAME_BRACKETS; i++) {
		if (parse_header_at(line, bracket, header, event) &&
		    header->event_name.text - header->name.text >= HB_COMM_SIZE)
			return true;
		bracket = strchr(bracket + 1, '[');
	}
	return false;
}

/*
 * Reads "NAME<tid_key>12<prio_key>120". The name is any bytes, but too short to imitate all that
 * follows it. Without @prio_key the tid must end the line.
 */
static inline bool take_task(const char **at, const char *tid_key, const char *prio_key,
			     struct hb_event_task *task)
{
	for (const char *key = *at; (key = strchr(key, ' ')); key++) {
		const char *end = key;

		if (take_field(&end, tid_key, &task->tid) && task->tid >= 0 &&
		    (prio_key ? take_field(&end, prio_key, &task->prio) : !*skip_blanks(end))) {
			hb_ftrace_set_comm(task, *at, (size_t)(key - *at));
			*at = end;
			return true;
		}
	}
	return false;
}

static bool parse_switch(const char *at, struct hb_event *event)
{
	if (!take(&at, "prev_comm=") ||
	    !take_task(&at, " prev_pid=", " prev_prio=", &event->prev) ||
	    !take(&at, " prev_state="))
		return false;

	struct hb_str letters = { at, strcspn(at, " ") };
	at += letters.len;
	return hb_ftrace_parse_state(letters, &event->prev_state) && take(&at, " ==> next_comm=") &&
	       take_task(&at, " next_pid=", " next_prio=", &event->task);
}

static bool parse_wake(const char *at, struct hb_event *event)
{
	if (!take(&at, "comm=") || !take_task(&at, " pid=", " prio=", &event->task))
		return false;
	if (event->kind == HB_EVENT_MIGRATE)
		return take_field(&at, " orig_cpu=", &event->from_cpu) &&
		       take_field(&at, " dest_cpu=", &event->to_cpu);
	take(&at, " success=1");
	return take_field(&at, " target_cpu=", &event->to_cpu);
}

static bool parse_birth(const char *at, struct hb_event *event)
{
	const char *child = strstr(at, " child_comm=");

	event->born_as = HB_BORN_UNKNOWN;
	if (child && take(&child, " child_comm=") && hb_starts_with(at, "comm="))
		return take_task(&child, " child_pid=", NULL, &event->task);
	if (!take_field(&at, "pid=", &event->task.tid) || event->task.tid < 0 ||
	    !take(&at, " comm="))
		return false;

	const char *flags = strstr(at, " clone_flags=");
	if (!flags)
		return false;
	hb_ftrace_set_comm(&event->task, at, (size_t)(flags - at));
	event->born_as =
		strtoull(flags + strlen(" clone_flags="), NULL, 16) & HB_FTRACE_CLONE_THREAD
			? HB_BORN_THREAD
			: HB_BORN_PROCESS;
	return true;
}

static bool parse_rename(const char *at, struct hb_event *event)
{
	const char *name = strstr(at, " newcomm=");
	const char *end = name ? strstr(name, " oom_score_adj=") : NULL;

	if (!end)
		return false;
	/* Some kernels omit the pid. A thread can rename another, so wait for its next switch. */
	if (!take_field(&at, "pid=", &event->task.tid))
		event->kind = HB_EVENT_OTHER;
	name += strlen(" newcomm=");
	hb_ftrace_set_comm(&event->task, name, (size_t)(end - name));
	return event->kind == HB_EVENT_OTHER || event->task.tid >= 0;
}

static int parse_interrupt(struct hb_trace *trace, const struct hb_ftrace_meaning *meaning,
			   const char *at, struct hb_event *event)
{
	struct hb_str name = meaning->vector_name;
	int32_t number = 0;

	if (meaning->interrupt_kind == HB_INTERRUPT_VECTOR) {
		take_field(&at, "vector=", &number);
	} else {
		if (!take_field(&at, meaning->interrupt_kind == HB_INTERRUPT_SOFT ? "vec=" : "irq=",
				&number))
			return 0;
		if (take(&at, " name="))
			name = hb_str_of(at);
	}
	HB_TRY(hb_trace_interrupt(trace, meaning->interrupt_kind, number, name, &event->interrupt));
	return 1;
}

static int parse_work(struct hb_trace *trace, const char *at, struct hb_event *event)
{
	at = strstr(at, ": function ");
	if (!at)
		return 0;
	at += strlen(": function ");
	/* " [module]" may follow. */
	HB_TRY(hb_names_intern(&trace->names, at, strcspn(at, " "), &event->work_function));
	return 1;
}

int hb_ftrace_parse_payload(struct hb_trace *trace, const struct hb_ftrace_header *header,
			    struct hb_event *event)
{
	struct hb_ftrace_meaning meaning = hb_ftrace_meaning(header->event_name);

	HB_TRY(hb_trace_event_type(trace, header->event_name, &event->type));
	event->kind = meaning.kind;
	switch (meaning.kind) {
	case HB_EVENT_SWITCH:
		return parse_switch(header->payload, event);
	case HB_EVENT_WAKING:
	case HB_EVENT_WAKEUP:
	case HB_EVENT_WAKEUP_NEW:
	case HB_EVENT_MIGRATE:
		return parse_wake(header->payload, event);
	case HB_EVENT_BIRTH:
		return parse_birth(header->payload, event);
	case HB_EVENT_RENAME:
		return parse_rename(header->payload, event);
	case HB_EVENT_INTERRUPT_ENTRY:
	case HB_EVENT_INTERRUPT_EXIT:
		return parse_interrupt(trace, &meaning, header->payload, event);
	case HB_EVENT_WORK:
		return parse_work(trace, header->payload, event);
	default:
		return 1;
	}
}

bool hb_ftrace_parse_loss(const char *line, struct hb_event *event)
{
	const char *at = skip_blanks(line);
	int32_t count = 0;

	if (!take_field(&at, "CPU:", &event->cpu) || event->cpu < 0 || event->cpu >= HB_MAX_CPUS ||
	    !take(&at, " ["))
		return false;
	take(&at, "LOST ");
	take_int(&at, &count);
	event->kind = HB_EVENT_LOSS;
	event->nr_lost = hb_max(count, 0);
	return strstr(at, "EVENTS") != NULL;
}
