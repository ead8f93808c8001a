#include "convert/write/perfetto.h"
#include "convert/write/draw_profile.h"
#include "convert/write/perfetto_sched.h"

#include <fnmatch.h>
#include <inttypes.h>

#define INTERNED_STATE_CLEARED 1
#define COMFORTABLE_MB 200

enum clock_id {
	CLOCK_ID_REALTIME = 1,
	CLOCK_ID_MONOTONIC_RAW = 5,
	CLOCK_ID_BOOTTIME = 6
};

/* Perfetto takes unlabelled times for BOOTTIME. One snapshot lets it show wall time as well. */
static int write_clocks(struct hb_pf *pf, int64_t wall_ns)
{
	static const enum clock_id ids[] = { CLOCK_ID_BOOTTIME, CLOCK_ID_MONOTONIC_RAW,
					     CLOCK_ID_REALTIME };
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__ClockSnapshot snapshot = PF__CLOCK_SNAPSHOT__INIT;
	Pf__Clock clocks[HB_COUNT(ids)];
	Pf__Clock *pointers[HB_COUNT(ids)];

	for (size_t i = 0; i < HB_COUNT(ids); i++) {
		pf__clock__init(&clocks[i]);
		clocks[i].clock_id = ids[i];
		clocks[i].timestamp = ids[i] == CLOCK_ID_REALTIME ? (uint64_t)wall_ns : 0;
		pointers[i] = &clocks[i];
	}
	snapshot.clocks = pointers;
	snapshot.n_clocks = HB_COUNT(ids) - (wall_ns < 0);
	packet.clock_snapshot = &snapshot;
	packet.has_sequence_flags = true;
	packet.sequence_flags = INTERNED_STATE_CLEARED;
	HB_TRY(hb_pf_packet(pf, &packet));
	return hb_relay_flush(&pf->relay);
}

/*
 * We write the prev_state bits of Linux 4.14 on. Perfetto silently takes those of 4.4 unless the
 * release is that late and has three parts.
 */
static int write_system(struct hb_pf *pf, const struct hb_snapshot *snapshot)
{
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__SystemInfo system = PF__SYSTEM_INFO__INIT;
	Pf__Utsname utsname = PF__UTSNAME__INIT;
	const char *release = snapshot ? snapshot->kernel_release : NULL;
	bool is_modern = release && fnmatch("[1-9]*.[0-9]*.*", release, 0) == 0 &&
			 strverscmp(release, "4.14") >= 0;

	utsname.sysname = "Linux";
	utsname.release = is_modern ? (char *)release : "4.20.0-assumed";
	utsname.machine = snapshot ? (char *)snapshot->machine : NULL;
	system.utsname = &utsname;
	system.machine_name = (char *)pf->host_name;
	packet.system_info = &system;
	return hb_pf_packet(pf, &packet);
}

static int write_tree_entry(struct hb_pf *pf, const struct hb_job *job, uint32_t index)
{
	const struct hb_thread *source = &job->trace->threads.items[index];
	bool is_leader = source->pid == source->tid;
	Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
	Pf__ProcessTree tree = PF__PROCESS_TREE__INIT;
	Pf__Process process = PF__PROCESS__INIT;
	Pf__Thread thread = PF__THREAD__INIT;
	struct hb_label title = is_leader
					? hb_pf_process_name(pf, hb_process_title(job, index).text)
					: (struct hb_label){ "" };

	thread.tid = source->tid;
	thread.tgid = source->pid;
	thread.name = (char *)hb_thread_name(job->trace, index);
	process.pid = source->pid;
	process.has_ppid = source->parent_pid != 0;
	process.ppid = source->parent_pid;
	/* Perfetto would cut a lone argument at its first space. */
	process.cmdline = (char *[]){ title.text, "" };
	process.n_cmdline = 2;

	tree.threads = (Pf__Thread *[]){ &thread };
	tree.n_threads = 1;
	tree.processes = (Pf__Process *[]){ &process };
	tree.n_processes = is_leader;
	packet.process_tree = &tree;
	packet.has_timestamp = true;
	packet.timestamp = (uint64_t)hb_pf_time_ns(
		pf, hb_max(hb_pf_life_start_ns(job->trace, source), job->trace->range.start_ns));
	return hb_pf_packet(pf, &packet);
}

/* A life outside the cut would lend its name and process to another life of its tid. */
static bool lives_in_cut(const struct hb_pf *pf, const struct hb_thread *thread)
{
	const struct hb_cut *cut = pf->canvas.cut;

	return hb_pf_life_start_ns(pf->canvas.job->trace, thread) < cut->range.end_ns &&
	       (thread->died_ns == HB_UNKNOWN || thread->died_ns >= cut->range.start_ns);
}

/* Threads with events, and the leaders that give their processes a name. */
static int write_tree(struct hb_pf *pf, const struct hb_job *job)
{
	const struct hb_trace *trace = job->trace;
	struct hb_map active_pids = { 0 };
	int status = 0;

	HB_EACH(thread, &trace->threads) {
		if (status == 0 && thread->has_events)
			status = hb_map_put(&active_pids, (uint32_t)thread->pid, true);
	}
	for (uint32_t i = HB_IDLE_THREAD + 1; status == 0 && i < trace->threads.nr; i++) {
		const struct hb_thread *thread = &trace->threads.items[i];

		if (thread->pid && lives_in_cut(pf, thread) &&
		    (thread->has_events ||
		     hb_map_get(&active_pids, (uint32_t)thread->tid) != HB_NONE))
			status = write_tree_entry(pf, job, i);
	}
	hb_map_free(&active_pids);
	return status;
}

static int write_trace(void *pf, struct hb_trace *trace, struct hb_error *err)
{
	return hb_pf_write_scheduler(pf, trace, err);
}

static int write_job(struct hb_pf *pf, struct hb_job *job, const struct hb_report *report,
		     struct hb_error *err)
{
	if (job->trace || pf->host_name)
		HB_TRY(write_system(pf, job->trace ? job->trace->snapshot : NULL));
	if (job->trace) {
		HB_TRY(hb_with_unread_trace(job, write_trace, pf, err));
		/* Known only now; Perfetto sorts it to the front by its times. */
		HB_TRY(write_tree(pf, job));
	}
	return hb_draw_profiles(&pf->canvas, report);
}

int hb_perfetto_open(struct hb_perfetto_file *file, const char *path, struct hb_error *err)
{
	*file = (struct hb_perfetto_file){ .path = path };
	return hb_output_open(&file->output, path, 0666, err);
}

int hb_perfetto_close(struct hb_perfetto_file *file, int status, struct hb_warnings *warnings,
		      struct hb_error *err)
{
	HB_TRY(hb_close_output(&file->output, status, err));
	hb_warn_of_size(file->path, file->nr_bytes, COMFORTABLE_MB, warnings);
	return 0;
}

int hb_perfetto_write(struct hb_job *job, const struct hb_report *report, const struct hb_cut *cut,
		      const char *path, struct hb_error *err)
{
	struct hb_perfetto_file file;
	struct hb_pf pf;

	HB_TRY(hb_perfetto_open(&file, path, err));
	hb_pf_start(&pf, job, cut, &file.output);

	int status = write_clocks(&pf, hb_job_wall_offset_ns(job));
	if (status == 0)
		status = write_job(&pf, job, report, err);
	status = hb_pf_finish(&pf, status, err);
	file.nr_bytes = pf.relay.nr_bytes;
	return hb_perfetto_close(&file, status, &job->warnings, err);
}

/* So that whoever opens the file knows how far to trust the order of events on two hosts. */
static int draw_placement(struct hb_pf *pf, const struct hb_placements *all, size_t index)
{
	const struct hb_placement *host = &all->hosts.items[index];
	struct hb_placement_text text = hb_describe_placement(all, index);
	struct hb_label error = hb_label_of("%" PRId64, host->error_ns);
	struct hb_label moved = hb_label_of("%" PRId64, host->moved_ns);
	bool is_refined = host->nr_ends > 0;
	const struct hb_note notes[] = {
		{ "relative_to", all->hosts.items[host->anchor].name, true },
		{ "error_ns", is_refined && !host->may_be_steps_off ? error.text : NULL, false },
		{ "moved_ns", is_refined && host->knows_wall_time ? moved.text : NULL, false },
	};
	struct hb_stroke slice = { .range = host->extent,
				   .name = text.text,
				   .notes = notes,
				   .nr_notes = HB_COUNT(notes) };
	uint32_t group;

	if (!hb_cut_clip(pf->canvas.cut, &slice.range))
		return 0;
	HB_TRY(hb_canvas_add_group(&pf->canvas, "Clock", &group));
	HB_TRY(hb_canvas_add_child(&pf->canvas, group, "Alignment", &slice.track));
	return hb_canvas_slice(&pf->canvas, &slice);
}

int hb_perfetto_add_host(struct hb_perfetto_file *file, struct hb_job *job,
			 const struct hb_report *report, const struct hb_cut *cut,
			 const struct hb_placements *placements, size_t index, struct hb_error *err)
{
	struct hb_pf pf;
	bool is_dated = false;

	hb_pf_start(&pf, job, cut, &file->output);
	HB_EACH(host, &placements->hosts)
		is_dated |= host->knows_wall_time;
	pf.machine = file->nr_hosts++;
	pf.host_name = placements->hosts.items[index].name;
	pf.line = placements->hosts.items[index].line;
	pf.canvas.nr_tracks = file->nr_tracks;
	pf.canvas.nr_arrows = file->nr_arrows;
	pf.canvas.nr_made_up_ids = file->nr_made_up_ids;

	/* The same snapshot for all, or newer viewers would align the machines again. */
	int status = write_clocks(&pf, is_dated ? 0 : HB_UNKNOWN);
	if (status == 0)
		status = draw_placement(&pf, placements, index);
	if (status == 0)
		status = write_job(&pf, job, report, err);
	file->nr_tracks = pf.canvas.nr_tracks;
	file->nr_arrows = pf.canvas.nr_arrows;
	file->nr_made_up_ids = pf.canvas.nr_made_up_ids;
	status = hb_pf_finish(&pf, status, err);
	file->nr_bytes += pf.relay.nr_bytes;
	return status;
}
