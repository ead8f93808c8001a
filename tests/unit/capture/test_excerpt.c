/* Planted pages, cut to a window and read back without libtraceevent. */
#include "capture/excerpt.h"
#include "capture/recorder.h"
#include "tree.h"

#include <fcntl.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define NR_RECORDS 10
#define STEP_NS 10
#define TIME_EXTEND 30
#define LOST (UINT64_C(1) << 31)
#define LOST_AND_COUNTED (UINT64_C(3) << 30)

/* Each record holds its own time. */
struct record {
	uint32_t nr_words : 5, delta_ns : 27;
	uint32_t time_ns;
};

struct page {
	uint64_t time_ns;
	uint64_t commit;
	struct record records[NR_RECORDS];
	uint64_t nr_lost;
	char rest[PAGE_BYTES - 24 - NR_RECORDS * sizeof(struct record)];
};

static struct hb_spool *spool;
static struct hb_excerpt *excerpt;
static struct hb_error err;
static struct seen {
	int64_t nr_records, first_ns, last_ns;
} seen[3];

static void start(int nr_segments)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", tree_path("/trace.dat"));
	int directory_fd = open(tree_path("/"), O_PATH | O_CLOEXEC);
	assert_int_equal(hb_spool_new(path, directory_fd, nr_segments, &spool, &err), 0);
	close(directory_fd);
	assert_int_equal(hb_excerpt_new("", PAGE_BYTES, &excerpt), 0);
}

static void add_page(int cpu, uint32_t time_ns, uint64_t flags)
{
	struct page page = { time_ns, sizeof(page.records) | flags, .nr_lost = 77 };

	for (uint32_t i = 0; i < NR_RECORDS; i++)
		page.records[i] = (struct record){ 1, i ? STEP_NS : 0, time_ns + i * STEP_NS };
	assert_int_equal(hb_spool_append(spool, cpu, &page, sizeof(page), &err), 0);
}

static int read_back(const struct hb_chunk *chunk, void *context __attribute__((unused)),
		     struct hb_error *error __attribute__((unused)))
{
	const struct page *page = (const struct page *)chunk->pages;
	struct seen *cpu = &seen[chunk->cpu];
	int64_t time_ns = (int64_t)page->time_ns;

	for (size_t i = 0; i < (page->commit & 0xffff) / sizeof(struct record); i++) {
		time_ns += page->records[i].delta_ns;
		assert_int_equal(time_ns, page->records[i].time_ns);
		cpu->first_ns = cpu->nr_records++ ? hb_min(cpu->first_ns, time_ns) : time_ns;
		cpu->last_ns = hb_max(cpu->last_ns, time_ns);
	}
	return 0;
}

static void cut(struct hb_range window)
{
	memset(seen, 0, sizeof(seen));
	assert_int_equal(hb_excerpt_cut(excerpt, spool, window, &err), 0);
	assert_int_equal(hb_spool_visit(spool, false, read_back, NULL, &err), 0);
}

static void assert_seen(int cpu, int64_t first_ns, int64_t last_ns)
{
	assert_int_equal(seen[cpu].first_ns, first_ns);
	assert_int_equal(seen[cpu].last_ns, last_ns);
	assert_int_equal(seen[cpu].nr_records, (last_ns - first_ns) / STEP_NS + 1);
}

static void finish(void)
{
	hb_spool_free(spool);
	hb_excerpt_free(excerpt);
}

TEST(a_window_keeps_its_events_and_only_the_losses_inside_it)
{
	start(1);
	for (uint32_t time_ns = 100; time_ns <= 500; time_ns += 100) {
		add_page(0, time_ns, time_ns <= 200 || time_ns == 500 ? LOST : 0);
		add_page(1, time_ns + 1, time_ns == 300 ? LOST_AND_COUNTED : 0);
		add_page(2, time_ns + 2, time_ns == 400 ? LOST_AND_COUNTED : 0);
	}
	cut((struct hb_range){ 250, 450 });
	assert_seen(0, 250, 440);
	assert_seen(1, 251, 441);
	assert_int_equal(spool->cpu_bytes[0], 3 * PAGE_BYTES);
	assert_int_equal(excerpt->nr_lost[0], 0);
	assert_int_equal(excerpt->nr_lost[1], 77);
	assert_true(excerpt->nr_lost[2] == HB_UNKNOWN); /* the count was in the part cut off */
	assert_int_equal(excerpt->nr_gaps, 2);
	finish();
}

TEST(a_loss_counts_on_a_page_that_begins_with_a_time_extension)
{
	struct page page = { 100, sizeof(page.records) | LOST_AND_COUNTED, .nr_lost = 77 };

	start(1);
	page.records[0] = (struct record){ TIME_EXTEND, 0, 0 };
	for (uint32_t i = 1; i < NR_RECORDS; i++)
		page.records[i] = (struct record){ 1, STEP_NS, 100 + i * STEP_NS };
	assert_int_equal(hb_spool_append(spool, 0, &page, sizeof(page), &err), 0);
	assert_int_equal(hb_excerpt_cut(excerpt, spool, (struct hb_range){ 0, 999 }, &err), 0);
	assert_int_equal(excerpt->nr_lost[0], 77);
	cut((struct hb_range){ 0, 150 });
	assert_seen(0, 110, 140);
	assert_int_equal(excerpt->nr_gaps, 1);
	finish();
}

TEST(narrowing_frees_what_was_asked_at_either_end_of_a_spool_that_has_spilled)
{
	start(1);
	spool->max_bytes = INT64_C(15) * PAGE_BYTES;
	for (uint32_t i = 0; i < 60; i++)
		add_page((int)i % 3, 100 + i / 3 * 100 + i % 3, 0);
	assert_true(hb_spool_is_full(spool));
	for (int moves_start = 0; moves_start < 2; moves_start++) {
		struct hb_range window = { 0, 9999 };

		cut(window);
		assert_seen(2, 102, 2092);
		assert_int_equal(hb_excerpt_narrow(excerpt, spool, INT64_C(30) * PAGE_BYTES,
						   moves_start, &window, &err),
				 0);
		cut(window);
		assert_in_range(spool->cpu_bytes[0] + spool->cpu_bytes[1] + spool->cpu_bytes[2],
				24 * PAGE_BYTES, 30 * PAGE_BYTES);
		assert_int_equal(moves_start ? seen[2].last_ns : seen[2].first_ns,
				 moves_start ? 2092 : 102);
	}
	finish();
}

TEST(rotating_drops_the_oldest_segment)
{
	start(3);
	for (uint32_t time_ns = 100; time_ns <= 500; time_ns += 100) {
		assert_int_equal(hb_spool_rotate(spool, time_ns, &err), 0);
		add_page(0, time_ns, 0);
	}
	cut((struct hb_range){ 0, 9999 });
	assert_seen(0, 300, 590);
	assert_int_equal(spool->segments[0].start_ns, 300);
	finish();
}

TEST(trimming_keeps_the_bytes_asked_for_and_says_from_when)
{
	start(5);
	for (uint32_t time_ns = 100; time_ns <= 500; time_ns += 100) {
		assert_int_equal(hb_spool_rotate(spool, time_ns, &err), 0);
		add_page(0, time_ns, 0);
	}
	assert_int_equal(hb_spool_trim(spool, PAGE_BYTES + PAGE_BYTES / 2, &err), 0);
	cut((struct hb_range){ 0, 9999 });
	assert_seen(0, 400, 590);
	assert_int_equal(spool->segments[0].start_ns, 400);
	finish();
}

TEST(default_buffers_stay_under_a_gibibyte)
{
	for (int nr_cpus = 1; nr_cpus < 1024; nr_cpus++)
		assert_in_range(hb_default_buffer_kb(nr_cpus) * nr_cpus, 1024, (1 << 20) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(a_window_keeps_its_events_and_only_the_losses_inside_it),
		TREE_TEST(a_loss_counts_on_a_page_that_begins_with_a_time_extension),
		TREE_TEST(narrowing_frees_what_was_asked_at_either_end_of_a_spool_that_has_spilled),
		TREE_TEST(rotating_drops_the_oldest_segment),
		TREE_TEST(trimming_keeps_the_bytes_asked_for_and_says_from_when),
		TREE_TEST(default_buffers_stay_under_a_gibibyte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
