/* A canvas made of Perfetto's packets. All times are on one timeline, with no clock ids. */
#pragma once
#include "convert/write/canvas.h"
#include "convert/write/perfetto_packer.h"
#include "core/relay.h"

#include <perfetto.pb-c.h>

struct hb_pf {
	struct hb_canvas canvas;
	struct hb_relay relay; /* of packets, framed as in the file */
	struct hb_pf_packer packer;
	struct hb_names strings;
	HB_VEC(uint8_t) tables_of_string; /* by id: a bit for each table that has been sent it */

	/* Zero but in a file of several hosts. */
	uint32_t machine;
	const char *host_name;
	struct hb_device_clock line; /* from the job's clock to the file's */
};

/* @pf must not move until hb_pf_finish(). */
void hb_pf_start(struct hb_pf *pf, struct hb_job *job, const struct hb_cut *cut,
		 struct hb_output *output);
/* Releases @pf. Returns a failure to write, or else @status. */
int hb_pf_finish(struct hb_pf *pf, int status, struct hb_error *err);

/* Writes the fields that every packet has, at @at. */
uint8_t *hb_pf_put_origin(const struct hb_pf *pf, uint8_t *at);
int hb_pf_packet(struct hb_pf *pf, const Pf__TracePacket *packet);

static inline int64_t hb_pf_time_ns(const struct hb_pf *pf, int64_t job_ns)
{
	return pf->host_name ? hb_device_host_ns(&pf->line, job_ns) : job_ns;
}

/* Older viewers name no machine, so among several hosts a process's name begins with its host's. */
struct hb_label hb_pf_process_name(const struct hb_pf *pf, const char *name);

/* From when Perfetto takes a tid to mean @thread; HB_UNKNOWN if it is the tid's first life. */
int64_t hb_pf_life_start_ns(const struct hb_trace *trace, const struct hb_thread *thread);
