#include "cli/cli.h"
#include "cli/record_task.h"
#include "core/place.h"

int cli_record(int argc, char **argv)
{
	/* Under sudo the file goes to the user, who can then analyse it without privilege. */
	struct cli_record_request request = { .options = { .owner_uid = hb_sudo_id("SUDO_UID"),
							   .owner_gid = hb_sudo_id("SUDO_GID") },
					      .words = argv };
	struct hb_supervisor supervisor;
	int status = cli_record_parse(argc, argv, &request);

	if (status != CLI_GO_ON)
		return status;
	hb_supervisor_init(&supervisor);
	supervisor.takes_dump_requests = request.options.last_ns > 0;
	return cli_record_as_task(&request, &supervisor);
}
