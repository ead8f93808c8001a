#include "capture/save.h"
#include "capture/excerpt.h"
#include "capture/host.h"
#include "capture/tracedat.h"
#include "core/snapshot_trailer.h"

#include <sys/utsname.h>
#include <unistd.h>

#define FORMATS_BYTES (128 << 10)
#define BYTES_A_THREAD 640
#define BYTES_A_CPU 640
#define BYTES_AN_IRQ 256
#define BYTES_A_CLOCK_PAIR 96

struct saver {
	const struct hb_save *save;
	struct hb_excerpt *excerpt;
	bool is_cut;
	struct hb_legend legend;
	struct hb_tracedat trace;
	char uname_text[sizeof(struct utsname)];
};

int64_t hb_save_overhead_bytes(const struct hb_snapshot *snapshot, size_t nr_threads)
{
	return (int64_t)(FORMATS_BYTES + nr_threads * BYTES_A_THREAD +
			 snapshot->cpus.nr * BYTES_A_CPU + snapshot->irqs.nr * BYTES_AN_IRQ +
			 snapshot->clock_pairs.nr * BYTES_A_CLOCK_PAIR);
}

static int cut(struct saver *saver, struct hb_range window, struct hb_error *err)
{
	saver->is_cut = true;
	saver->save->snapshot->start_ns = window.start_ns;
	saver->save->snapshot->stop_ns = window.end_ns;
	return hb_excerpt_cut(saver->excerpt, saver->save->spool, window, err);
}

/* The kernel's counters run from the start of tracing, so they say nothing of a part. */
static struct hb_snapshot_loss loss_of(const struct saver *saver, int cpu)
{
	if (saver->is_cut)
		return (struct hb_snapshot_loss){ cpu, saver->excerpt->nr_lost[cpu], HB_UNKNOWN,
						  HB_UNKNOWN };

	const char *stats = saver->save->cpu_stats[cpu];
	return (struct hb_snapshot_loss){
		.cpu = cpu,
		.overrun = hb_leading_integer(hb_line_value(stats, "overrun:")),
		.commit_overrun = hb_leading_integer(hb_line_value(stats, "commit overrun:")),
		.dropped_events = hb_leading_integer(hb_line_value(stats, "dropped events:")),
	};
}

/* Everything that depends on which events are in the file. */
static int describe_events(struct saver *saver, struct hb_error *err)
{
	const struct hb_save *save = saver->save;
	char printk_formats_path[64];
	struct hb_legend_sources sources = { .formats = save->formats,
					     .page_size = saver->trace.page_size,
					     .kallsyms_path = "/proc/kallsyms",
					     .printk_formats_path = printk_formats_path };

	save->snapshot->losses.nr = 0;
	HB_EACH_CPU(cpu, save->cpus)
		HB_TRY(HB_PUSH(&save->snapshot->losses, loss_of(saver, cpu)));
	saver->trace.cpu_stats = saver->is_cut ? NULL : save->cpu_stats;
	snprintf(printk_formats_path, sizeof(printk_formats_path),
		 "/proc/self/fd/%d/printk_formats", save->tracefs_fd);
	hb_legend_free(&saver->legend);
	return hb_legend_build(&saver->legend, save->spool, &sources, err);
}

static int measure_overhead(const struct saver *saver, int64_t *bytes)
{
	char *text = NULL;
	size_t size = 0;
	FILE *trial = open_memstream(&text, &size);

	if (!trial)
		return -ENOMEM;
	hb_tracedat_write_header(&saver->trace, saver->save->spool, trial);
	hb_snapshot_write_trailer(saver->save->snapshot, trial);

	int status = fclose(trial) == 0 ? 0 : -ENOMEM;
	free(text);
	/* The padding before the first page, and a loss's count that becomes null. */
	*bytes = (int64_t)(size + saver->trace.page_size + 16 * (size_t)saver->trace.nr_cpus);
	return status;
}

static int fit(struct saver *saver, struct hb_warnings *warnings, struct hb_error *err)
{
	const struct hb_save *save = saver->save;
	struct hb_range window = { save->snapshot->start_ns, save->snapshot->stop_ns };
	int64_t page_bytes = 0;
	int64_t overhead_bytes;

	HB_TRY(measure_overhead(saver, &overhead_bytes));
	HB_EACH_CPU(cpu, save->cpus)
		page_bytes += save->spool->cpu_bytes[cpu];

	int64_t room_bytes = save->max_bytes - overhead_bytes;
	if (room_bytes < save->max_bytes / 8) {
		room_bytes = save->max_bytes / 8;
		hb_warn(warnings,
			"%s: describing this host's threads takes %.1f MiB, so the file is larger "
			"than its limit",
			save->spool->output_path, (double)overhead_bytes / (1 << 20));
	}
	if (page_bytes <= room_bytes)
		return 0;
	HB_TRY(hb_excerpt_narrow(saver->excerpt, save->spool, page_bytes - room_bytes,
				 save->keeps_newest, &window, err));
	HB_TRY(cut(saver, window, err));
	return describe_events(saver, err);
}

static void summarise(const struct saver *saver, FILE *file, struct hb_saved *out)
{
	const struct hb_snapshot *snapshot = saver->save->snapshot;

	*out = (struct hb_saved){ .file_bytes = ftello(file),
				  .duration_ns = snapshot->stop_ns - snapshot->start_ns,
				  .nr_events = saver->legend.nr_events };
	HB_EACH(loss, &snapshot->losses) {
		out->nr_lost_events += hb_max(loss->overrun, 0) + hb_max(loss->commit_overrun, 0) +
				       hb_max(loss->dropped_events, 0);
		if (loss->overrun == HB_UNKNOWN)
			out->nr_uncounted_gaps = saver->excerpt->nr_gaps;
	}
}

static int write_file(struct saver *saver, FILE *file, struct hb_warnings *warnings,
		      struct hb_error *err)
{
	const struct hb_save *save = saver->save;
	const struct hb_snapshot *snapshot = save->snapshot;

	HB_TRY(hb_excerpt_new(save->formats->header_page, saver->trace.page_size, &saver->excerpt));
	if (!save->cpu_stats)
		HB_TRY(cut(saver, (struct hb_range){ snapshot->start_ns, snapshot->stop_ns }, err));
	HB_TRY(describe_events(saver, err));
	if (save->max_bytes)
		HB_TRY(fit(saver, warnings, err));
	if (saver->legend.nr_unnamed_functions && !saver->legend.kallsyms[0])
		hb_warn(warnings,
			"/proc/kallsyms hides its addresses, so kworkers' work and stacks have no "
			"names; that needs CAP_SYSLOG and kernel.kptr_restrict below 2");
	hb_spool_release_reserve(save->spool);
	HB_TRY(hb_tracedat_write(&saver->trace, save->spool, file, err));
	hb_snapshot_write_trailer(snapshot, file);
	return 0;
}

int hb_save(const struct hb_save *save, FILE *file, struct hb_saved *out,
	    struct hb_warnings *warnings, struct hb_error *err)
{
	const struct hb_snapshot *snapshot = save->snapshot;
	struct saver saver = { .save = save };

	saver.trace = (struct hb_tracedat){ .formats = save->formats,
					    .legend = &saver.legend,
					    .page_size = (size_t)sysconf(_SC_PAGESIZE),
					    .uname = saver.uname_text };
	HB_EACH_CPU(cpu, save->cpus)
		saver.trace.nr_cpus = cpu + 1;
	snprintf(saver.uname_text, sizeof(saver.uname_text), "Linux %s %s %s", snapshot->host_name,
		 snapshot->kernel_release, snapshot->machine);

	int status = write_file(&saver, file, warnings, err);
	if (status == 0)
		summarise(&saver, file, out);
	hb_legend_free(&saver.legend);
	hb_excerpt_free(saver.excerpt);
	return status;
}
