#include "analyze/report/html/palette.h"

#include <math.h>

#define OTHER "other"
/* Of the largest cause. A smaller one would not be seen in a bar. */
#define LEAST_WEIGHT 0.002

void hb_palette_weigh(struct hb_palette *palette, const struct hb_causes *causes, int64_t whole_ns)
{
	for (int cause = 0; cause < HB_NR_CAUSES && whole_ns > 0; cause++)
		palette->weights[cause] =
			fmax(palette->weights[cause], (double)causes->ns[cause] / (double)whole_ns);
}

static bool is_visible(const struct hb_palette *palette, enum hb_cause cause)
{
	return palette->weights[cause] > LEAST_WEIGHT * palette->weights[palette->order[0]];
}

void hb_palette_settle(struct hb_palette *palette)
{
	static const char *const series[] = { "s0", "s1", "s2", "s3", "s4", "s5" };
	enum hb_cause *order = palette->order;
	size_t nr_used = 0;

	for (int cause = 0; cause < HB_NR_CAUSES; cause++) {
		int at = cause;

		for (; at > 0 && palette->weights[order[at - 1]] < palette->weights[cause]; at--)
			order[at] = order[at - 1];
		order[at] = cause;
	}
	for (int i = 0; i < HB_NR_CAUSES; i++)
		palette->classes[order[i]] = order[i] == HB_CAUSE_UNKNOWN ? "unknown"
					     : nr_used < HB_COUNT(series) ? series[nr_used++]
									  : OTHER;
}

static bool has_series(const struct hb_palette *palette, enum hb_cause cause)
{
	return strcmp(palette->classes[cause], OTHER) != 0;
}

static void put_swatch(struct hb_html *html, const char *class)
{
	hb_put(html, "<svg class=\"swatch %s\"><rect width=100%% height=100%% /></svg>", class);
}

void hb_put_cause(struct hb_html *html, const struct hb_palette *palette, enum hb_cause cause)
{
	put_swatch(html, palette->classes[cause]);
	hb_put(html, "<code>%s</code>", hb_cause_name(cause));
}

void hb_put_legend(struct hb_html *html, const struct hb_palette *palette)
{
	bool has_others = false;

	hb_put(html, "<ul class=legend>");
	for (int i = 0; i < HB_NR_CAUSES && is_visible(palette, palette->order[i]); i++) {
		has_others |= !has_series(palette, palette->order[i]);
		if (has_series(palette, palette->order[i])) {
			hb_put(html, "<li>");
			hb_put_cause(html, palette, palette->order[i]);
		}
	}
	if (has_others) {
		hb_put(html, "<li>");
		put_swatch(html, OTHER);
		hb_put(html, "%s", hb_word(html->lang, "other causes"));
	}
	hb_put(html, "</ul>\n");
}

const char *hb_cause_meaning(enum hb_lang lang, enum hb_cause cause)
{
	static const char *const meanings[HB_NR_CAUSES] = {
		[HB_CAUSE_PREEMPTED] = HB_N("Ready to run, but another task had its CPU"),
		[HB_CAUSE_INTERRUPT] = HB_N("An interrupt had its CPU"),
		[HB_CAUSE_THROTTLED] = HB_N("Out of cgroup CPU quota"),
		[HB_CAUSE_WAKEUP] = HB_N("Woken, and waiting for an idle CPU to start it"),
		[HB_CAUSE_LOCK] = HB_N("Asleep until another thread let go of a lock or the GIL"),
		[HB_CAUSE_INPUT] = HB_N("Waiting for the data loader"),
		[HB_CAUSE_IO] = HB_N("Waiting for disk or network"),
		[HB_CAUSE_MEMORY] = HB_N("Memory reclaim or compaction"),
		[HB_CAUSE_SLEEP] = HB_N("Asleep until a timer"),
		[HB_CAUSE_SYNC] = HB_N("A synchronise drained the device's queue"),
		[HB_CAUSE_COPY] = HB_N("A copy between host and device"),
		[HB_CAUSE_QUEUE_FULL] = HB_N("The dispatch queue was full"),
		[HB_CAUSE_GC] = HB_N("Garbage collection"),
		[HB_CAUSE_HOST_COMPUTE] = HB_N("The job's own work on the host"),
		[HB_CAUSE_LAUNCH] = HB_N("From the launch of a task to its start"),
		[HB_CAUSE_DEVICE_WAIT] = HB_N("A gap before a task that the device already had"),
		[HB_CAUSE_HOST] = HB_N("The host was late; only a scheduler trace can say why"),
		[HB_CAUSE_UNKNOWN] = HB_N("The inputs do not show the reason"),
	};

	return hb_word(lang, meanings[cause]);
}

/* Returns where it ends. Both are percentages. */
static double put_segment(struct hb_html *html, const char *class, double start, double share)
{
	if (!(share >= 0.0005))
		return start;
	hb_put(html, "<rect class=%s x=%.3f%% width=%.3f%% height=100%% />", class, start,
	       100 * fmin(share, 1));
	return start + 100 * fmin(share, 1);
}

void hb_put_bar(struct hb_html *html, const char *class, double share)
{
	hb_put(html, "<svg class=bars>");
	put_segment(html, class, 0, share);
	hb_put(html, "</svg>");
}

void hb_put_stacked_bar(struct hb_html *html, const struct hb_palette *palette,
			const struct hb_causes *causes, double full_ns)
{
	double other_share = 0;
	double end = 0;

	hb_put(html, "<svg class=bars>");
	for (int i = 0; i < HB_NR_CAUSES; i++) {
		enum hb_cause cause = palette->order[i];
		double share = (double)causes->ns[cause] / fmax(full_ns, 1);

		if (has_series(palette, cause))
			end = put_segment(html, palette->classes[cause], end, share);
		else
			other_share += share;
	}
	put_segment(html, OTHER, end, other_share);
	hb_put(html, "</svg>");
}
