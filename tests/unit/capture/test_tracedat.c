/* The spool, the legend and the writer, on the pages of an arm64 host with 640 CPUs. */
#include "capture/tracedat.h"
#include "tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_BYTES 65536
#define NR_CPUS 640
#define STACK_ID 4
#define IPI_ID 20
#define WORK_ID 21
#define COMMON_FIELDS                                                                   \
	"format:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"

static struct hb_event_format events[] = {
	{ "ipi", "name: ipi_entry\nID: 20\n" COMMON_FIELDS
		 "\tfield:const char * reason;\toffset:8;\tsize:8;\tsigned:0;\n\n"
		 "print fmt: \"(%s)\", REC->reason\n" },
	{ "workqueue", "name: workqueue_execute_start\nID: 21\n" COMMON_FIELDS
		       "\tfield:void * function;\toffset:8;\tsize:8;\tsigned:0;\n\n"
		       "print fmt: \"function %ps\", REC->function\n" },
};

static const struct hb_formats formats = {
	.header_page = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		       "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
		       "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
		       "\tfield: char data;\toffset:16;\tsize:65520;\tsigned:0;\n",
	.header_event = "",
	.kernel_stack = "name: kernel_stack\nID: 4\n" COMMON_FIELDS
			"\tfield:int size;\toffset:8;\tsize:4;\tsigned:1;\n"
			"\tfield:unsigned long caller[];\toffset:16;\tsize:0;\tsigned:0;\n\n"
			"print fmt: \"\"\n",
	.events = { .items = events, .nr = HB_COUNT(events) },
};

/* A ring-buffer page that holds one record. */
struct __attribute__((packed)) page {
	uint64_t time_ns;
	uint64_t commit;
	uint32_t nr_words : 5, delta_ns : 27;
	uint16_t event_id;
	uint16_t flags;
	uint32_t pid;
	uint64_t address;
	char rest[PAGE_BYTES - 36];
};

static struct hb_spool *spool;
static struct hb_error err;
static char output_path[PATH_MAX];

static void open_spool(void)
{
	snprintf(output_path, sizeof(output_path), "%s", tree_path("/trace.dat"));
	int directory_fd = open(tree_path("/"), O_PATH | O_CLOEXEC);
	assert_int_equal(hb_spool_new(output_path, directory_fd, 1, &spool, &err), 0);
	close(directory_fd);
}

static void add_page(int cpu, uint64_t time_ns, uint16_t event_id, uint64_t address)
{
	struct page page = { time_ns, 20, 4, .event_id = event_id, .address = address };

	assert_int_equal(hb_spool_append(spool, cpu, &page, sizeof(page), &err), 0);
}

static void build_legend(struct hb_legend *legend)
{
	char kallsyms_path[PATH_MAX];

	snprintf(kallsyms_path, sizeof(kallsyms_path), "%s", tree_path("/kallsyms"));

	struct hb_legend_sources sources = { &formats, PAGE_BYTES, kallsyms_path,
					     tree_path("/printk_formats") };
	assert_int_equal(hb_legend_build(legend, spool, &sources, &err), 0);
}

TEST(the_legend_names_only_what_was_seen)
{
	struct hb_legend legend = { 0 };

	plant("ffff800008010000 T _stext\nffff800008020000 t vmstat_update\n"
	      "ffff800008020000 t an_alias\nffff800001230000 t trs_sq_send_work\t[drv_trs]",
	      "/kallsyms");
	plant("0xffff800009000000 : \"Rescheduling interrupts\"\n0xffff800009000020 : \"unused\"",
	      "/printk_formats");
	open_spool();
	add_page(0, 1, WORK_ID, 0xffff800008020000);
	add_page(639, 2, WORK_ID, 0xffff800001230000);
	add_page(639, 3, WORK_ID, 0xffff800001230000);
	add_page(90, 4, WORK_ID, 0xffff800005550000); /* in a module that has been unloaded */
	add_page(90, 5, IPI_ID, 0xffff800009000000);
	build_legend(&legend);
	assert_string_equal(legend.kallsyms, "ffff800001230000 t trs_sq_send_work\t[drv_trs]\n"
					     "ffff800008020000 t vmstat_update\n");
	assert_string_equal(legend.printk_formats,
			    "0xffff800009000000 : \"Rescheduling interrupts\"\n");
	assert_int_equal(legend.nr_events, 5);
	assert_int_equal(legend.nr_unnamed_functions, 1);
	hb_legend_free(&legend);
	hb_spool_free(spool);
}

TEST(frames_are_named_on_a_page_that_begins_with_a_time_extension)
{
	static const struct __attribute__((packed)) {
		uint64_t time_ns, commit;
		uint32_t time_extend : 5, low_ns : 27, high_ns;
		uint32_t nr_words : 5, delta_ns : 27;
		uint16_t event_id, flags;
		uint32_t pid, depth, padding;
		uint64_t frame;
		char rest[PAGE_BYTES - 52];
	} page = { .commit = 36,
		   .time_extend = 30,
		   .nr_words = 6,
		   .event_id = STACK_ID,
		   .depth = 1,
		   .frame = 0xffff800008020040 };
	struct hb_legend legend = { 0 };

	plant("ffff800008010000 T _stext\nffff800008020000 t pipe_read", "/kallsyms");
	open_spool();
	assert_int_equal(hb_spool_append(spool, 0, &page, sizeof(page), &err), 0);
	build_legend(&legend);
	assert_non_null(strstr(legend.kallsyms, "ffff800008020000 t pipe_read\n"));
	hb_legend_free(&legend);
	hb_spool_free(spool);
}

TEST(interleaved_pages_end_up_by_cpu_in_order_and_the_spool_empty)
{
	static const int busy_cpus[] = { 639, 0, 90 };
	static char *const no_stats[NR_CPUS];
	const uint64_t nr_pages = 30;
	struct hb_legend legend = { 0 };
	struct hb_tracedat trace = { &formats, &legend, PAGE_BYTES, NR_CPUS, no_stats, "Linux" };
	struct stat spooled;

	open_spool();
	for (uint64_t i = 0; i < nr_pages * 3; i++)
		add_page(busy_cpus[i % 3], i / 3, IPI_ID, (uint64_t)busy_cpus[i % 3]);
	build_legend(&legend);

	FILE *file = fopen(output_path, "w");
	assert_int_equal(hb_tracedat_write(&trace, spool, file, &err), 0);
	uint64_t end = (uint64_t)ftello(file);
	assert_int_equal(fclose(file), 0);
	assert_int_equal(fstat(spool->segments[0].fd, &spooled), 0);
	assert_int_equal(spooled.st_size, 0);

	const char *bytes = hb_host_read(&host, "/trace.dat");
	const char *table = (char *)memmem(bytes, host.text.nr, "flyrecord", 10) + 10;
	assert_int_equal(host.text.nr, end);
	for (int cpu = 0; cpu < NR_CPUS; cpu++) {
		uint64_t extent[2];
		bool is_busy = cpu == 0 || cpu == 90 || cpu == 639;

		memcpy(extent, table + cpu * sizeof(extent), sizeof(extent));
		assert_int_equal(extent[0] % PAGE_BYTES, 0);
		assert_int_equal(extent[1], is_busy ? nr_pages * PAGE_BYTES : 0);
		for (uint64_t i = 0; is_busy && i < nr_pages; i++) {
			const struct page *page = (const struct page *)(bytes + extent[0]) + i;

			assert_int_equal(page->time_ns, i);
			assert_int_equal(page->address, cpu);
		}
	}
	hb_legend_free(&legend);
	hb_spool_free(spool);
}

static int expect_text(const struct hb_chunk *chunk, void *context,
		       struct hb_error *error __attribute__((unused)))
{
	assert_int_equal(chunk->size, strlen(context));
	assert_memory_equal(chunk->pages, context, chunk->size);
	return 0;
}

TEST(a_file_that_takes_no_splice_is_written_to)
{
	int pipe_fds[2];

	open_spool();
	/* splice() refuses a file in append mode with the same EINVAL. */
	assert_int_equal(fcntl(spool->segments[0].fd, F_SETFL, O_APPEND), 0);
	assert_int_equal(pipe(pipe_fds), 0);
	assert_int_equal(write(pipe_fds[1], "pages", 5), 5);
	assert_int_equal(hb_spool_append_from_pipe(spool, 3, pipe_fds[0], 5, &err), 0);
	assert_false(spool->can_splice);
	assert_int_equal(spool->cpu_bytes[3], 5);
	assert_int_equal(hb_spool_visit(spool, false, expect_text, "pages", &err), 0);
	close(pipe_fds[0]);
	close(pipe_fds[1]);
	hb_spool_free(spool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(the_legend_names_only_what_was_seen),
		TREE_TEST(frames_are_named_on_a_page_that_begins_with_a_time_extension),
		TREE_TEST(interleaved_pages_end_up_by_cpu_in_order_and_the_spool_empty),
		TREE_TEST(a_file_that_takes_no_splice_is_written_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
