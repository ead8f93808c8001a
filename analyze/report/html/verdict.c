/* The top of the page: the text report's opening sentences, and the figures that matter most. */
#include "analyze/report/cluster.h"
#include "analyze/report/html/sheet.h"

static bool has_culprit(const struct hb_cluster *cluster)
{
	return cluster->slow.nr + cluster->slow_links.nr > 0;
}

static void put_host_verdict(const struct hb_sheet *sheet)
{
	const struct hb_page *page = &sheet->prose;
	const struct hb_finding *first = page->report->findings.items;
	const struct hb_device_report *introduced = NULL;

	if (has_culprit(page->cluster))
		hb_cluster_print_verdict(page, false);
	if (sheet->device && hb_print_overview(page, sheet->device))
		introduced = sheet->device;
	if (page->report->findings.nr > 0) {
		const struct hb_device_report *device = hb_device_of(page, first);

		hb_line(page, 0, "%s",
			hb_join(hb_verdict_of(sheet->lang, device == introduced ? NULL : device)
					.text,
				hb_describe_finding(sheet->lang, first).text)
				.text);
	}
	if (!sheet->device) {
		hb_print_trace_overview(page);
		hb_print_next_step(page, NULL);
	} else if (!has_culprit(page->cluster)) {
		hb_cluster_print_verdict(page, false);
	}
}

static void put_free_tile(const struct hb_sheet *sheet)
{
	const struct hb_member *member = hb_member_at(sheet, sheet->member);
	const struct hb_device_report *device = sheet->advice->spans_hosts ? NULL : sheet->device;
	struct hb_sentence title =
		hb_tr(sheet->lang, "Free of %s", hb_member_short_title(sheet->lang, member).text);
	struct hb_label share = hb_percent(member->free_ns, member->span_ns);

	if (device && device->gain.span_ns > 0)
		hb_html_put_tile(sheet->html, title.text, share.text,
				 hb_percent(hb_free_after(device, device->gain),
					    device->span_ns - device->gain.span_ns)
					 .text,
				 hb_word(sheet->lang, "predicted, with all fixes"));
	else
		hb_html_put_tile(sheet->html, title.text, share.text, "",
				 hb_tr(sheet->lang, "%s in a span of %s",
				       hb_duration(member->free_ns).text,
				       hb_duration(member->span_ns).text)
					 .text);
}

static void put_step_tile(const struct hb_sheet *sheet)
{
	const struct hb_cluster *cluster = sheet->advice->cluster;
	const char *note = hb_word(sheet->lang, "predicted, with all fixes");
	int64_t step_ns = hb_member_at(sheet, sheet->member)->step_ns;
	int64_t fixed_ns = step_ns;

	if (cluster->step_ns != HB_UNKNOWN && has_culprit(cluster)) {
		step_ns = cluster->step_ns;
		fixed_ns = hb_job_step_ns(cluster, cluster->gain);
		note = hb_word(sheet->lang, "predicted, with no slow rank or link");
	} else if (!sheet->advice->spans_hosts) {
		fixed_ns = hb_step_ns(sheet->device, sheet->device->gain);
	} else if (cluster->step_ns != HB_UNKNOWN) {
		step_ns = cluster->step_ns;
		fixed_ns = hb_job_step_ns(cluster, cluster->fixes_gain);
	}
	if (step_ns == HB_UNKNOWN)
		return;

	bool gains = fixed_ns != HB_UNKNOWN && fixed_ns < step_ns;
	hb_html_put_tile(sheet->html, hb_word(sheet->lang, "Step time"), hb_duration(step_ns).text,
			 gains ? hb_duration(fixed_ns).text : "",
			 gains ? note : hb_word(sheet->lang, "as recorded"));
}

static void put_tiles(const struct hb_sheet *sheet)
{
	const struct hb_cluster *cluster = sheet->advice->cluster;
	const struct hb_member *member = hb_member_at(sheet, sheet->member);
	enum hb_cause largest = hb_largest_cause(member->causes.ns);

	hb_put(sheet->html, "<dl class=tiles>\n");
	put_step_tile(sheet);
	put_free_tile(sheet);
	if (member->free_ns > 0)
		hb_html_put_tile(
			sheet->html, hb_word(sheet->lang, "Largest cause of Free"),
			hb_cause_name(largest), "",
			hb_tr(sheet->lang, "%s of it; %s is unknown",
			      hb_percent(member->causes.ns[largest], member->free_ns).text,
			      hb_percent(member->causes.ns[HB_CAUSE_UNKNOWN], member->free_ns).text)
				.text);
	if (hb_nr_members(sheet) > 1 && hb_has_meetings(cluster))
		hb_html_put_tile(
			sheet->html, hb_word(sheet->lang, "Slow ranks"),
			hb_label_of("%zu", cluster->slow.nr).text, "",
			hb_tr(sheet->lang, "among %zu devices", hb_nr_members(sheet)).text);
	hb_put(sheet->html, "</dl>\n");
}

int hb_put_verdict(const struct hb_sheet *sheet)
{
	const struct hb_html_advice *advice = sheet->advice;

	if (advice->cluster->summary->incomplete || advice->warnings->is_profile_incomplete)
		hb_put(sheet->html, "<p class=caution>%s</p>\n",
		       hb_word(sheet->lang, "Part of a profile is missing or damaged, so these "
					    "figures may be wrong."));
	if (advice->spans_hosts)
		hb_cluster_print_opening(&sheet->prose);
	else
		put_host_verdict(sheet);
	hb_end_prose(sheet);
	if (sheet->member != HB_NONE)
		put_tiles(sheet);
	if (advice->warnings->lines.nr > 0) {
		hb_put(sheet->html, "<p class=note><a href=#doubts>");
		hb_put_text(sheet->html, "Warnings about the inputs: %zu",
			    advice->warnings->lines.nr);
		hb_put(sheet->html, "</a></p>\n");
	}
	return 0;
}
