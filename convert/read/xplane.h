/*
 * Walks an XSpace, the protobuf in a *.xplane.pb: its planes, their lines, and their events. It
 * knows the container and nothing of what an event means.
 *
 * A file can be gigabytes and is often cut. protobuf-c would unpack all of it or none, so this
 * decodes in place, one event at a time.
 */
#pragma once
#include "core/error.h"
#include "core/text.h"

enum hb_xplane_value {
	HB_XPLANE_REAL,
	HB_XPLANE_SIGNED,
	HB_XPLANE_UNSIGNED,
	HB_XPLANE_TEXT,
	HB_XPLANE_BYTES,
};

struct hb_xplane_stat {
	uint32_t key; /* in hb_xplane.keys */
	enum hb_xplane_value kind;
	union {
		double real;
		uint64_t bits; /* of either integer */
		struct hb_str text;
	};
};

/* What all events of one name share. */
struct hb_xplane_type {
	uint64_t id;
	struct hb_str name;
	struct hb_str display_name; /* may be empty */
	size_t first_stat;	    /* in hb_xplane.type_stats */
	size_t nr_stats;
};

/* The file's ids are local to a plane. Here they are dense indices, so a visitor can keep tables.
 */
struct hb_xplane {
	struct hb_str name;
	HB_VEC(struct hb_str) keys;
	HB_VEC(struct hb_xplane_type) types;
	HB_VEC(struct hb_xplane_stat) type_stats;
	HB_VEC(struct hb_xplane_stat) stats; /* of the plane itself */
};

struct hb_xplane_line {
	uint64_t id;
	struct hb_str name;
	int64_t origin_ns; /* within HB_MAX_TIME_NS of zero */
};

struct hb_xplane_event {
	uint32_t type;	   /* in hb_xplane.types */
	int64_t offset_ps; /* from the line's origin */
	int64_t duration_ps;
	const struct hb_xplane_stat *stats; /* beyond those of its type */
	size_t nr_stats;
};

/* Each call returns 0, or a negative errno to stop. What it is given lasts for the plane. */
struct hb_xplane_visitor {
	/* These two return 1 to be shown what is inside. */
	int (*on_plane)(void *self, const struct hb_xplane *plane);
	int (*on_line)(void *self, const struct hb_xplane_line *line);
	/* The event lasts for the call. -EBADMSG counts it as damaged. */
	int (*on_event)(void *self, const struct hb_xplane_event *event);
	int (*on_host_name)(void *self, struct hb_str name); /* optional */
	void *self;
};

/* An XSpace has no magic number: this looks for the start of a plane that has a name. */
bool hb_xplane_recognise(struct hb_str head);

/*
 * Visits the file in its own order. Damage, and the profiler's own complaints, become warnings.
 * Fails if no plane is whole.
 */
int hb_xplane_walk(const char *path, const struct hb_xplane_visitor *visitor,
		   struct hb_warnings *warnings, struct hb_error *err);
