/* Prints a line for each host of the inputs: its name, its trace, and its profiles' ranks. */
#include "convert/hosts.h"

#include <inttypes.h>
#include <stdio.h>

static void print_warnings(const struct hb_warnings *warnings)
{
	HB_EACH(line, &warnings->lines)
		fprintf(stderr, "warning: %s\n", *line);
}

static int print_host(const struct hb_hosts *hosts, size_t index, struct hb_error *err)
{
	const char *name = hb_hosts_name(hosts, index);
	struct hb_job job = { 0 };
	int status = hb_hosts_load(hosts, index, &job, err);

	printf("%s\t%s", name ? name : "-", job.trace ? job.trace->path : "-");
	HB_EACH(profile, &job.profiles)
		printf("\t%" PRId64, (*profile)->rank);
	putchar('\n');
	print_warnings(&job.warnings);
	hb_job_free(&job);
	return status;
}

int main(int argc, char **argv)
{
	const struct hb_load_options options = { .paths = argv + 1,
						 .nr_paths = (size_t)argc - 1,
						 .clock_offset_ns = HB_UNKNOWN,
						 .own_host = getenv("OWN_HOST") };
	struct hb_warnings warnings = { 0 };
	struct hb_error err = { "" };
	struct hb_hosts *hosts = NULL;
	int status = hb_hosts_find(&options, &hosts, &warnings, &err);

	print_warnings(&warnings);
	for (size_t i = 0; status == 0 && i < hb_hosts_count(hosts); i++)
		status = print_host(hosts, i, &err);
	if (status < 0)
		fprintf(stderr, "%s\n", err.message);
	hb_hosts_free(hosts);
	hb_warnings_free(&warnings);
	return status < 0;
}
