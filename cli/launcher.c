#include "cli/launcher.h"

#include <stdlib.h>
#include <sys/utsname.h>

static const char *text_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? text : "";
}

/* That of the first variable to hold one, or HB_UNKNOWN. The list ends with NULL. */
static int64_t number_in(const char *const *variables)
{
	for (int64_t number; *variables; variables++) {
		if (hb_parse_integer(hb_str_of(text_in(*variables)), &number) && number >= 0)
			return number;
	}
	return HB_UNKNOWN;
}

#define NUMBER_IN(...) number_in((const char *const[]){ __VA_ARGS__, NULL })

const char *cli_host_name(void)
{
	static struct utsname system;

	if (*text_in("SLURMD_NODENAME"))
		return text_in("SLURMD_NODENAME");
	uname(&system);
	return system.nodename;
}

/* mpirun under Slurm starts one task a host, whose SLURM_* all ranks there inherit. */
static int64_t nr_local_mpi_ranks(void)
{
	return NUMBER_IN("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS");
}

int64_t cli_own_rank(void)
{
	int64_t mpi_rank = NUMBER_IN("OMPI_COMM_WORLD_RANK", "PMI_RANK");

	if (nr_local_mpi_ranks() != HB_UNKNOWN && mpi_rank != HB_UNKNOWN)
		return mpi_rank;
	return NUMBER_IN("SLURM_PROCID", "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK");
}

/* Entry @node of a list such as "2(x3),1", or HB_UNKNOWN. */
static int64_t count_for_node(const char *list, int64_t node)
{
	while (node >= 0 && *list) {
		char *end;
		int64_t count = strtoll(list, &end, 10);
		int64_t repeats = hb_starts_with(end, "(x") ? strtoll(end + 2, &end, 10) : 1;

		if (count < 1 || repeats < 1)
			break;
		if (node < repeats)
			return count;
		node -= repeats;
		list = end + strspn(end, "),");
	}
	return HB_UNKNOWN;
}

int64_t cli_nr_local_tasks(void)
{
	int64_t count = nr_local_mpi_ranks();

	/* Not SLURM_TASKS_PER_NODE, which a batch script has too. */
	if (count == HB_UNKNOWN)
		count = count_for_node(text_in("SLURM_STEP_TASKS_PER_NODE"),
				       NUMBER_IN("SLURM_NODEID"));
	return hb_max(count, 1);
}

bool cli_is_first_local_task(void)
{
	return NUMBER_IN("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID") <= 0;
}

bool cli_spans_hosts(void)
{
	return NUMBER_IN("SLURM_STEP_NUM_NODES") > 1;
}

struct hb_label cli_launch_id(void)
{
	return hb_label_of("%s.%s %s %s", text_in("SLURM_JOB_ID"), text_in("SLURM_STEP_ID"),
			   text_in("PMIX_NAMESPACE"), cli_host_name());
}
