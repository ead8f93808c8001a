/* Puts the evidence in order, once its speakers have become processes. */
#include "convert/read/logs/identify.h"

static int compare_clues(const void *left, const void *right)
{
	const struct hb_clue *a = left;
	const struct hb_clue *b = right;

	if (a->process != b->process)
		return hb_compare(a->process, b->process);
	if (a->place.file != b->place.file)
		return hb_compare(a->place.file, b->place.file);
	return a->place.line != b->place.line ? hb_compare(a->place.line, b->place.line)
					      : hb_compare(a->sign, b->sign);
}

static int compare_lifetimes(const void *left, const void *right, void *files)
{
	const struct hb_log_file *file = files;
	const struct hb_lifetime *a = left;
	const struct hb_lifetime *b = right;

	if (a->process != b->process)
		return hb_compare(a->process, b->process);
	if (!a->init_place.line != !b->init_place.line)
		return a->init_place.line ? -1 : 1;
	if (a->nr_records != b->nr_records)
		return hb_compare(b->nr_records, a->nr_records);
	return hb_compare(file[a->first_place.file].nr_lines, file[b->first_place.file].nr_lines);
}

static int compare_phases(const void *left, const void *right)
{
	return hb_compare(((const struct hb_status_phase *)left)->place.line,
			  ((const struct hb_status_phase *)right)->place.line);
}

/* A launcher can echo a worker's log. The fullest copy stays, or else the worker's own. */
static void keep_one_lifetime_each(struct hb_evidence *evidence)
{
	size_t nr_kept = 0;
	bool has_records = false;

	if (evidence->lifetimes.nr > 1)
		qsort_r(evidence->lifetimes.items, evidence->lifetimes.nr,
			sizeof(struct hb_lifetime), compare_lifetimes, evidence->files.items);
	HB_EACH(lifetime, &evidence->lifetimes)
		has_records |= lifetime->nr_records > 0;
	HB_EACH(lifetime, &evidence->lifetimes) {
		bool is_copy = nr_kept > 0 &&
			       evidence->lifetimes.items[nr_kept - 1].process == lifetime->process;
		/* msrun and its scheduler log an exit, and nothing else. */
		bool is_worker = lifetime->init_place.line || lifetime->last_place.line ||
				 evidence->processes.items[lifetime->process].rank != HB_UNKNOWN ||
				 evidence->lifetimes.nr == 1;

		HB_SORT(&lifetime->phases, compare_phases);
		if (is_copy || !is_worker || !has_records)
			hb_lifetime_free(lifetime);
		else
			evidence->lifetimes.items[nr_kept++] = *lifetime;
	}
	evidence->lifetimes.nr = nr_kept;
}

void hb_order_evidence(struct hb_evidence *evidence)
{
	HB_SORT(&evidence->clues, compare_clues);
	keep_one_lifetime_each(evidence);
}
