/* Collects a profile's events and top-level facts, in whatever order they come. */
#include "convert/read/kineto_import.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum number_arg {
	CORRELATION,
	DEVICE,
	STREAM,
	WAITED_STREAM,
	WAITED_CORRELATION,
	MEMORY_DEVICE,
};
static const char *const number_args[] = {
	"correlation", "device", "stream", "wait_on_stream", "wait_on_cuda_event_record_corr_id",
	"Device Id",   NULL,
};
static const char *const text_args[] = {
	"name",	      "Collective name",    "In msg nelems",	   "Out msg nelems", "dtype",
	"Group size", "Process Group Name", "Process Group Ranks", "Src Rank",	     "Dst Rank",
	NULL,
};

enum top_key {
	BASE_TIME,
	DISTRIBUTED_INFO,
	HOST_NAME,
};
/* The last is not needed, but shows where damaged events end. */
static const char *const top_keys[] = { "baseTimeNanoseconds", "distributedInfo", "host_name",
					"traceName", NULL };

static const char *text_of(const struct hb_kineto_import *import, hb_name name)
{
	return hb_names_text(&import->profile->names, name);
}

/* Ids count up from 1, and a profile does not span 2^32 of them. */
static uint32_t call_id(int64_t correlation)
{
	return correlation > 0 ? (uint32_t)(correlation % HB_NONE) : HB_NONE;
}

/* "No stream" is -1, which some versions write unsigned. */
static int64_t stream_id(int64_t stream)
{
	return stream < 0 || stream == UINT32_MAX ? HB_UNKNOWN : stream;
}

static inline bool is_same_row(const struct hb_kineto_row_key *a, const struct hb_kineto_row_key *b)
{
	return a->place == b->place && a->pid == b->pid && a->tid == b->tid &&
	       a->pid_text == b->pid_text && a->tid_text == b->tid_text;
}

static inline __attribute__((always_inline)) int
find_row(struct hb_kineto_import *import, struct hb_kineto_row_key key, uint32_t *out)
{
	uint64_t hash = hb_hash_pair((uint64_t)key.pid ^ (uint64_t)key.pid_text << 32,
				     (uint64_t)key.tid ^ (uint64_t)key.tid_text << 32) +
			(uint64_t)key.place;

	for (; (*out = hb_map_get(&import->row_by_hash, hash)) != HB_NONE; hash++) {
		if (is_same_row(&import->rows.items[*out].key, &key))
			return 0;
	}
	if (import->rows.nr >= HB_MAX_THREADS)
		return HB_TOO_MANY_THREADS;
	*out = (uint32_t)import->rows.nr;
	HB_TRY(HB_PUSH(&import->rows, (struct hb_kineto_row){ .key = key, .lane = HB_NONE }));
	return hb_map_put(&import->row_by_hash, hash, *out);
}

static int find_host_row(struct hb_kineto_import *import, const struct hb_chrome_event *event,
			 enum hb_kineto_place place, uint32_t *out)
{
	return find_row(import,
			(struct hb_kineto_row_key){ place, event->pid, event->tid, event->pid_text,
						    event->tid_text },
			out);
}

/* The arguments come first: tids have been "stream 7", 7 and 1000007. */
static struct hb_kineto_row_key device_key(const struct hb_kineto_import *import,
					   const struct hb_chrome_event *event,
					   enum hb_kineto_place place)
{
	const char *tid_text = text_of(import, event->tid_text);
	int64_t device = event->numbers[DEVICE] != HB_UNKNOWN ? event->numbers[DEVICE] : event->pid;
	int64_t stream = event->numbers[STREAM] != HB_UNKNOWN ? event->numbers[STREAM] : event->tid;

	if (stream == HB_UNKNOWN && hb_starts_with(tid_text, "stream "))
		hb_parse_integer(hb_str_of(tid_text + strlen("stream ")), &stream);
	return (struct hb_kineto_row_key){ .place = place,
					   .pid = device,
					   .tid = stream_id(stream) };
}

static int classify(struct hb_kineto_import *import, const struct hb_chrome_event *event,
		    struct hb_kineto_class *out)
{
	uint64_t key =
		(uint64_t)(event->category ? event->category : event->pid_text) << 32 | event->name;
	uint32_t known = hb_map_get(&import->class_by_names, key);

	if (known != HB_NONE) {
		*out = import->classes.items[known];
		return 0;
	}
	*out = hb_kineto_classify(text_of(import, event->category), text_of(import, event->name),
				  text_of(import, event->pid_text));
	HB_TRY(HB_PUSH(&import->classes, *out));
	return hb_map_put(&import->class_by_names, key, (uint32_t)import->classes.nr - 1);
}

static int on_sync(struct hb_kineto_import *import, const struct hb_chrome_event *event)
{
	struct hb_kineto_row_key waiting = device_key(import, event, HB_KINETO_STREAM);
	struct hb_kineto_row_key recording = waiting;
	struct hb_kineto_wait wait = {
		.call_id = call_id(event->numbers[CORRELATION]),
		.recording_call_id = call_id(event->numbers[WAITED_CORRELATION]),
	};

	recording.tid = stream_id(event->numbers[WAITED_STREAM]);
	/* With no stream of its own, it is the host that waits. */
	if (waiting.tid == HB_UNKNOWN || recording.tid == HB_UNKNOWN ||
	    waiting.tid == recording.tid || wait.call_id == HB_NONE ||
	    wait.recording_call_id == HB_NONE)
		return 0;
	HB_TRY(find_row(import, waiting, &wait.row));
	HB_TRY(find_row(import, recording, &wait.recording_row));
	return HB_PUSH(&import->waits, wait);
}

/* CUPTI reports CUDA calls with a part of the pthread id, which Kineto cannot always translate. */
static bool vouches_for_tid(const struct hb_kineto_import *import, const struct hb_span *span,
			    const struct hb_chrome_event *event)
{
	if (event->numbers[CORRELATION] != HB_UNKNOWN)
		return hb_starts_with(text_of(import, span->name), "hip");
	return span->kind != HB_SPAN_OTHER;
}

static int on_span(struct hb_kineto_import *import, const struct hb_chrome_event *event)
{
	struct hb_kineto_class class;
	struct hb_range range;
	uint32_t row;

	if (!hb_chrome_range(event, &range))
		return -EBADMSG;
	HB_TRY(classify(import, event, &class));
	/* CUPTI gives zeros for a task that it could not time. */
	if (class.place == HB_KINETO_STREAM && event->time_ns == 0 && event->duration_ns == 0)
		return -EBADMSG;
	HB_TRY(class.place == HB_KINETO_THREAD || class.place == HB_KINETO_PROFILER
		       ? find_host_row(import, event, class.place, &row)
		       : find_row(import, device_key(import, event, class.place), &row));
	if (class.place == HB_KINETO_SYNCS)
		HB_TRY(on_sync(import, event));

	/* Filled in place: copying bit fields that were just written stalls the processor. */
	HB_TRY(HB_RESERVE(&import->profile->spans, import->profile->spans.nr + 1));

	struct hb_span *span = &import->profile->spans.items[import->profile->spans.nr++];
	*span = (struct hb_span){
		.start_ns = range.start_ns,
		.end_ns = range.end_ns,
		.name = event->name,
		.lane = row,
		.is_busy_copy = class.kind == HB_SPAN_COPY,
		.kind = class.kind,
		.link = call_id(event->numbers[CORRELATION]),
		.args = HB_NONE,
	};

	struct hb_kineto_row *place = &import->rows.items[row];
	place->has_spans = true;
	place->has_real_tid = place->has_real_tid || vouches_for_tid(import, span, event);
	if (class.kind == HB_SPAN_COLLECTIVE)
		HB_TRY(hb_kineto_add_collective(import->profile, span, event));
	return import->for_drawing ? hb_chrome_keep_args(import->profile, event, &span->args) : 0;
}

/* A thread can be named twice, as it was born and as it renamed itself. */
static int on_metadata(struct hb_kineto_import *import, const struct hb_chrome_event *event)
{
	struct hb_names *names = &import->profile->names;
	const char *text = hb_chrome_arg(names, event, "name");
	uint32_t index;

	if (!text || strcmp(text_of(import, event->name), "thread_name") != 0)
		return 0;
	HB_TRY(find_host_row(import, event, HB_KINETO_THREAD, &index));

	struct hb_kineto_row *row = &import->rows.items[index];
	const char *open = strchr(text, '(');
	bool is_wrapped = hb_starts_with(text, "thread ") && open && hb_ends_with(text, ")");

	row->has_real_tid = true;
	if (hb_starts_with(text_of(import, row->name), "pt_autograd"))
		return 0;
	return is_wrapped ? hb_names_intern(names, open + 1, strlen(open) - 2, &row->name)
			  : hb_names_add(names, text, &row->name);
}

static int add_sample(struct hb_kineto_import *import, const char *series, int64_t time_ns,
		      const char *number)
{
	struct hb_counter_sample sample = { .time_ns = time_ns };
	char *end;

	sample.value = strtod(number, &end);
	if (end == number || *end || !isfinite(sample.value))
		return 0;
	return hb_profile_add_sample(import->profile, &import->counter_by_name, HB_NONE, series,
				     sample);
}

/* Each argument whose key starts with @prefix is a series. */
static int add_samples(struct hb_kineto_import *import, const struct hb_chrome_event *event,
		       const char *title, const char *prefix)
{
	if (event->time_ns == HB_UNKNOWN)
		return -EBADMSG;
	HB_EACH(arg, &event->args) {
		char series[256];

		if (!hb_starts_with(text_of(import, arg->key), prefix))
			continue;
		snprintf(series, sizeof(series), "%s %s", title, text_of(import, arg->key));
		HB_TRY(add_sample(import, series, event->time_ns, text_of(import, arg->value)));
	}
	return 0;
}

/* The allocator reports each change with its totals, which read best as counters. */
static int on_instant(struct hb_kineto_import *import, const struct hb_chrome_event *event)
{
	char title[64] = "CPU memory:";
	struct hb_chrome_event mark = *event;

	mark.duration_ns = 0;
	/* The profiler's own marks, on pids that are text, only repeat its extent. */
	if (strcmp(text_of(import, event->name), "[memory]") != 0)
		return event->pid == HB_UNKNOWN ? 0 : on_span(import, &mark);
	if (event->numbers[MEMORY_DEVICE] >= 0)
		snprintf(title, sizeof(title),
			 "GPU %" PRId64 " memory:", event->numbers[MEMORY_DEVICE]);
	return add_samples(import, event, title, "Total ");
}

/* Launch flows say nothing that correlation ids do not, and are often incomplete. */
static int on_flow_end(struct hb_kineto_import *import, const struct hb_chrome_event *event)
{
	const char *category = text_of(import, event->category);
	struct hb_kineto_flow_end end = { event->id, event->time_ns, HB_NONE, event->phase == 's' };

	if (strcmp(category, "fwdbwd") != 0 && strcmp(category, "forward_backward") != 0)
		return 0;
	if (event->time_ns == HB_UNKNOWN || !event->has_id)
		return -EBADMSG;
	HB_TRY(find_host_row(import, event, HB_KINETO_THREAD, &end.row));
	return HB_PUSH(&import->flow_ends, end);
}

static int on_event(void *self, const struct hb_chrome_event *event)
{
	struct hb_kineto_import *import = self;

	switch (event->phase) {
	case 'X':
		return on_span(import, event);
	case 'M':
		return on_metadata(import, event);
	case 's':
	case 'f':
		return on_flow_end(import, event);
	case 'i':
		return on_instant(import, event);
	case 'C':
		return add_samples(import, event, text_of(import, event->name), "");
	default:
		/* Old exporters end the list with {}, to spare themselves a trailing comma. */
		return event->phase || (!event->name && event->time_ns == HB_UNKNOWN) ? 0
										      : -EBADMSG;
	}
}

static int read_rank(struct hb_profile *profile, struct hb_json *json)
{
	enum hb_json_token token = hb_json_next(json);

	if (token != HB_JSON_OBJECT)
		return hb_json_skip(json, token);
	while (hb_json_next(json) == HB_JSON_KEY) {
		bool is_rank = hb_str_is(hb_json_text(json), "rank");
		bool is_size = hb_str_is(hb_json_text(json), "world_size");
		int64_t value = hb_json_integer(json);

		if (is_rank && value >= 0)
			profile->rank = value;
		if (is_size && value > 0 && value <= HB_MAX_RANKS)
			profile->world_size = value;
	}
	return json->status;
}

static int on_top_key(void *self, int key, struct hb_json *json)
{
	struct hb_kineto_import *import = self;
	struct hb_str text;
	hb_name name;

	switch (key) {
	case BASE_TIME:
		import->base_ns = hb_json_integer(json);
		return json->status;
	case DISTRIBUTED_INFO:
		return read_rank(import->profile, json);
	case HOST_NAME:
		if (!hb_json_scalar(json, &text) || text.len == 0)
			return json->status;
		HB_TRY(hb_names_intern(&import->profile->names, text.text, text.len, &name));
		import->profile->host_name = text_of(import, name);
		return 0;
	default:
		return hb_json_skip(json, hb_json_next(json));
	}
}

int hb_kineto_read_events(struct hb_kineto_import *import, struct hb_warnings *warnings,
			  struct hb_error *err)
{
	const struct hb_chrome_reader reader = {
		.names = &import->profile->names,
		.warnings = warnings,
		.number_args = number_args,
		.text_args = text_args,
		.wants_all_args = import->for_drawing,
		.ignored_phases = import->for_drawing ? "" : "sfiC",
		.on_event = on_event,
		.top_keys = top_keys,
		.on_top_key = on_top_key,
		.self = import,
	};

	return hb_chrome_read(&reader, import->profile->path, err);
}
