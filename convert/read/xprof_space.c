/* Takes the events of a *.xplane.pb into an import. */
#include "convert/read/xplane.h"
#include "convert/read/xprof_import.h"

#include <inttypes.h>
#include <stdio.h>

#define PS_PER_NS 1000

enum role {
	PRODUCER_TYPE,
	PRODUCER_ID,
	CONSUMER_TYPE,
	CONSUMER_ID,
	CORRELATION_ID,
	RUN_ID,
	DEVICE_ORDINAL,
	STEP,
	PID,
	START_TIME,
	PROGRAM_ID,
	NR_NUMBERS,
	CATEGORY = NR_NUMBERS,
	HLO_OP,
	HLO_MODULE,
	HLO_PROTO,
	DCN_INFO,
	MODEL,
	MARKS_LOADER,
	MARKS_COPY,
	UNDRAWN,
	PLAIN,
};

static const struct {
	const char *key;
	enum role role;
} roles[] = {
	{ "_pt", PRODUCER_TYPE },
	{ "_p", PRODUCER_ID },
	{ "_ct", CONSUMER_TYPE },
	{ "_c", CONSUMER_ID },
	{ "correlation_id", CORRELATION_ID },
	{ "run_id", RUN_ID },
	{ "device_ordinal", DEVICE_ORDINAL },
	{ "step_num", STEP },
	{ "process_id", PID },
	{ "profile_start_time", START_TIME },
	{ "hlo_category", CATEGORY },
	{ "program_id", PROGRAM_ID },
	{ "hlo_op", HLO_OP },
	{ "hlo_module", HLO_MODULE },
	{ "Hlo Proto", HLO_PROTO },
	{ "dcn_collective_info", DCN_INFO },
	{ "device_type_string", MODEL },
	{ "_ipl_stage_cat", MARKS_LOADER },
	{ "memcpy_details", MARKS_COPY },
	{ "Memset_details", MARKS_COPY },
	/* They repeat the event's own times, on each of millions of ops. */
	{ "device_offset_ps", UNDRAWN },
	{ "device_duration_ps", UNDRAWN },
};

/* What stats say, of an event, its type or a plane. */
struct facts {
	uint64_t numbers[NR_NUMBERS];
	uint32_t known; /* a bit for each number */
	enum hb_span_kind hint;
	const struct hb_xplane_stat *strings[MODEL - HLO_OP + 1]; /* of those roles, or NULL */
};

struct key {
	enum role role;
	hb_name name; /* HB_NO_NAME if it is not drawn */
};

struct type {
	bool is_ready;
	hb_name name;
	bool is_collective_kernel;
	uint32_t hlo_text;
	struct facts facts;
	uint32_t args;
	uint32_t nr_args;
};

struct reader {
	struct hb_xprof_import *import;
	struct hb_error *err;
	const struct hb_xplane *plane;
	hb_name plane_name;
	hb_name model;
	bool is_host;
	int64_t origin_ns;
	HB_VEC(struct key) keys;
	HB_VEC(struct type) types;
};

static int intern(struct reader *reader, struct hb_str text, hb_name *out)
{
	return hb_names_intern(&reader->import->profile->names, text.text, text.len, out);
}

static void learn(const struct reader *reader, const struct hb_xplane_stat *stat,
		  struct facts *facts)
{
	enum role role = reader->keys.items[stat->key].role;
	char category[64];

	if (role < NR_NUMBERS &&
	    (stat->kind == HB_XPLANE_SIGNED || stat->kind == HB_XPLANE_UNSIGNED)) {
		facts->numbers[role] = stat->bits;
		facts->known |= 1U << role;
	} else if (role == CATEGORY && stat->kind == HB_XPLANE_TEXT) {
		snprintf(category, sizeof(category), "%.*s",
			 (int)hb_min((int64_t)stat->text.len, sizeof(category) - 1),
			 stat->text.text);
		facts->hint = hb_xprof_task_kind(category);
	} else if (role >= HLO_OP && role <= MODEL &&
		   (stat->kind == HB_XPLANE_TEXT || stat->kind == HB_XPLANE_BYTES)) {
		facts->strings[role - HLO_OP] = stat;
	} else if (role == MARKS_LOADER || role == MARKS_COPY) {
		facts->hint = role == MARKS_COPY ? HB_SPAN_COPY : HB_SPAN_LOADER;
	}
}

static int64_t number(const struct facts *facts, enum role role)
{
	return facts->known & 1U << role ? (int64_t)facts->numbers[role] : HB_UNKNOWN;
}

static struct hb_str string(const struct facts *facts, enum role role)
{
	return facts->strings[role - HLO_OP] ? facts->strings[role - HLO_OP]->text : hb_str_of("");
}

static int64_t context(const struct facts *facts, enum role type, enum role id)
{
	if (!(facts->known & 1U << id))
		return HB_UNKNOWN;
	return (int64_t)(hb_hash_u64(hb_hash_u64(facts->numbers[id]) + facts->numbers[type]) >> 1);
}

static bool is_drawn(const struct reader *reader, const struct hb_xplane_stat *stat)
{
	return reader->keys.items[stat->key].name && stat->kind != HB_XPLANE_BYTES;
}

static int add_arg(struct reader *reader, const struct hb_xplane_stat *stat)
{
	struct hb_arg arg = { reader->keys.items[stat->key].name, HB_NO_NAME };
	char digits[32] = "";

	if (!is_drawn(reader, stat))
		return 0;
	if (stat->kind == HB_XPLANE_REAL)
		snprintf(digits, sizeof(digits), "%.15g", stat->real);
	else if (stat->kind == HB_XPLANE_SIGNED)
		snprintf(digits, sizeof(digits), "%" PRId64, (int64_t)stat->bits);
	else if (stat->kind == HB_XPLANE_UNSIGNED)
		snprintf(digits, sizeof(digits), "%" PRIu64, stat->bits);
	HB_TRY(intern(reader, stat->kind == HB_XPLANE_TEXT ? stat->text : hb_str_of(digits),
		      &arg.value));
	return HB_PUSH(&reader->import->profile->args, arg);
}

static int prepare_type(struct reader *reader, const struct hb_xplane_type *source,
			struct type *type)
{
	struct hb_profile *profile = reader->import->profile;
	bool has_short_name = source->display_name.len > 0;

	*type = (struct type){ .is_ready = true, .args = (uint32_t)profile->args.nr };
	HB_TRY(intern(reader, has_short_name ? source->display_name : source->name, &type->name));
	type->hlo_text = HB_NONE;
	if (!reader->is_host) {
		type->is_collective_kernel =
			hb_xprof_task_kind(hb_xprof_text(reader->import, type->name)) ==
			HB_SPAN_COLLECTIVE;
		HB_TRY(hb_xprof_add_hlo_text(reader->import, source->name, &type->hlo_text));
	}
	if (has_short_name && reader->import->for_drawing) {
		struct hb_arg arg;

		HB_TRY(intern(reader, hb_str_of("long_name"), &arg.key));
		HB_TRY(intern(reader, source->name, &arg.value));
		HB_TRY(HB_PUSH(&profile->args, arg));
	}
	for (size_t i = source->first_stat; i < source->first_stat + source->nr_stats; i++) {
		learn(reader, &reader->plane->type_stats.items[i], &type->facts);
		HB_TRY(add_arg(reader, &reader->plane->type_stats.items[i]));
	}
	type->nr_args = (uint32_t)profile->args.nr - type->args;
	if (type->nr_args > 0)
		return HB_PUSH(&profile->args, (struct hb_arg){ 0 });
	type->args = HB_NONE;
	return 0;
}

/* An event with nothing of its own to show shares the arguments of its type. */
static int keep_args(struct reader *reader, const struct hb_xplane_event *event, uint32_t *first)
{
	struct hb_profile *profile = reader->import->profile;
	const struct type *type = &reader->types.items[event->type];
	size_t start = profile->args.nr;

	*first = type->args;
	for (size_t i = 0; i < event->nr_stats; i++)
		HB_TRY(add_arg(reader, &event->stats[i]));
	if (profile->args.nr == start)
		return 0;
	for (uint32_t i = 0; i < type->nr_args; i++)
		HB_TRY(HB_PUSH(&profile->args, profile->args.items[type->args + i]));
	*first = (uint32_t)start;
	return HB_PUSH(&profile->args, (struct hb_arg){ 0 });
}

static int64_t to_ns(const struct reader *reader, int64_t offset_ps)
{
	return reader->origin_ns + offset_ps / PS_PER_NS + offset_ps % PS_PER_NS / (PS_PER_NS / 2);
}

static int find_source(struct reader *reader, const struct type *type, const struct facts *facts,
		       struct hb_xprof_source *source)
{
	*source = HB_XPROF_NO_SOURCE;
	source->text = type->hlo_text;
	source->dcn_group_size = hb_hlo_dcn_group_size(string(facts, DCN_INFO));
	if (!type->is_collective_kernel)
		return 0;
	source->program_id = facts->numbers[PROGRAM_ID];
	HB_TRY(intern(reader, string(facts, HLO_OP), &source->op));
	return intern(reader, string(facts, HLO_MODULE), &source->module);
}

static int on_event(void *self, const struct hb_xplane_event *source)
{
	struct reader *reader = self;
	struct type *type = &reader->types.items[source->type];

	if (!type->is_ready)
		HB_TRY(prepare_type(reader, &reader->plane->types.items[source->type], type));

	struct facts facts = type->facts;
	for (size_t i = 0; i < source->nr_stats; i++)
		learn(reader, &source->stats[i], &facts);

	/* Rounding the end, not the duration, keeps neighbours from overlapping. */
	struct hb_xprof_event event = {
		.row = (uint32_t)reader->import->rows.nr - 1,
		.name = type->name,
		.range = { to_ns(reader, source->offset_ps),
			   to_ns(reader, source->offset_ps + source->duration_ps) },
		.hint = facts.hint,
		.step = reader->is_host ? number(&facts, STEP) : HB_UNKNOWN,
		.ties = { .produces = context(&facts, PRODUCER_TYPE, PRODUCER_ID),
			  .consumes = context(&facts, CONSUMER_TYPE, CONSUMER_ID),
			  .correlation_id = number(&facts, CORRELATION_ID),
			  .run_id = number(&facts, RUN_ID),
			  .device_ordinal = number(&facts, DEVICE_ORDINAL) },
	};
	if (event.range.start_ns < -HB_MAX_TIME_NS || event.range.end_ns > HB_MAX_TIME_NS)
		return -EBADMSG;
	HB_TRY(find_source(reader, type, &facts, &event.source));
	HB_TRY(keep_args(reader, source, &event.args));
	HB_TRY(hb_xprof_add_event(reader->import, &event));

	/* One span cannot be both a dequeue and an enqueue, so such an event gets two. */
	struct hb_profile *profile = reader->import->profile;
	if (reader->is_host && event.ties.produces != HB_UNKNOWN &&
	    event.ties.consumes != HB_UNKNOWN && HB_LAST(&profile->spans)->link != HB_NONE)
		return HB_PUSH(&profile->spans, *HB_LAST(&profile->spans));
	return 0;
}

static int on_line(void *self, const struct hb_xplane_line *line)
{
	struct reader *reader = self;
	struct hb_xprof_row row = { .plane = reader->plane_name,
				    .id = (int64_t)line->id,
				    .model = reader->model };

	reader->origin_ns = line->origin_ns;
	HB_TRY(intern(reader, line->name, &row.name));
	HB_TRY(hb_xprof_add_row(reader->import, row, reader->err));
	return 1;
}

static int add_key(struct reader *reader, struct hb_str name)
{
	struct key key = { PLAIN, HB_NO_NAME };

	for (size_t i = 0; i < HB_COUNT(roles) && key.role == PLAIN; i++) {
		if (hb_str_is(name, roles[i].key))
			key.role = roles[i].role;
	}
	/* XProf hides the short keys that start with an underscore too. */
	if (reader->import->for_drawing && key.role != UNDRAWN &&
	    !(name.len > 0 && name.len <= strlen("_pt") && name.text[0] == '_'))
		HB_TRY(intern(reader, name, &key.name));
	return HB_PUSH(&reader->keys, key);
}

/* Each module's HLO is a stat of a type that has no events. */
static int add_modules(struct reader *reader)
{
	HB_EACH(type, &reader->plane->types) {
		struct facts facts = { .numbers[PROGRAM_ID] = type->id };

		for (size_t i = 0; i < type->nr_stats; i++)
			learn(reader, &reader->plane->type_stats.items[type->first_stat + i],
			      &facts);
		HB_TRY(hb_xprof_add_hlo_module(reader->import, type->name,
					       facts.numbers[PROGRAM_ID],
					       string(&facts, HLO_PROTO)));
	}
	return 0;
}

static int on_plane(void *self, const struct hb_xplane *plane)
{
	struct reader *reader = self;
	struct hb_xprof_import *import = reader->import;
	struct facts facts = { 0 };
	int64_t device_id;

	reader->plane = plane;
	reader->keys.nr = reader->types.nr = 0;
	HB_TRY(intern(reader, plane->name, &reader->plane_name));
	HB_TRY(HB_EXTEND(&reader->types, plane->types.nr));
	HB_EACH(name, &plane->keys)
		HB_TRY(add_key(reader, *name));
	HB_EACH(stat, &plane->stats)
		learn(reader, stat, &facts);
	HB_TRY(intern(reader, string(&facts, MODEL), &reader->model));
	if (hb_str_is(plane->name, "/host:metadata"))
		HB_TRY(add_modules(reader));

	int64_t started_ns = number(&facts, START_TIME);
	int64_t pid = number(&facts, PID);
	if (hb_str_is(plane->name, "Task Environment") && started_ns > 0 &&
	    started_ns <= HB_MAX_TIME_NS)
		import->started_wall_ns = started_ns;
	if (hb_str_is(plane->name, "/host:CPU") && pid > 0 && pid <= INT32_MAX)
		import->profile->pid = pid;

	enum hb_xprof_plane kind =
		hb_xprof_plane_of(hb_xprof_text(import, reader->plane_name), &device_id);
	reader->is_host = kind == HB_XPROF_HOST;
	return kind != HB_XPROF_IGNORED;
}

static int on_host_name(void *self, struct hb_str text)
{
	struct reader *reader = self;
	hb_name name;

	HB_TRY(intern(reader, text, &name));
	if (name && !reader->import->profile->host_name)
		reader->import->profile->host_name = hb_xprof_text(reader->import, name);
	return 0;
}

int hb_xprof_import_space(struct hb_xprof_import *import, struct hb_error *err)
{
	struct reader reader = { .import = import, .err = err };
	const struct hb_xplane_visitor visitor = { on_plane, on_line, on_event, on_host_name,
						   &reader };
	int status = hb_xplane_walk(import->profile->path, &visitor, import->warnings, err);

	free(reader.keys.items);
	free(reader.types.items);
	return status;
}
