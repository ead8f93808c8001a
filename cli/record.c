#include "cli/cli.h"
#include "cli/record_task.h"
#include "core/text.h"

#include <unistd.h>

/* Under sudo the file goes to the user, who can then analyse it without privilege. */
static uint32_t sudo_id(const char *variable)
{
	const char *text = getenv(variable);
	int64_t id;

	if (geteuid() == 0 && text && hb_parse_integer(hb_str_of(text), &id) && id >= 0 &&
	    id < UINT32_MAX)
		return (uint32_t)id;
	return UINT32_MAX;
}

int cli_record(int argc, char **argv)
{
	struct cli_record_request request = { .options = { .owner_uid = sudo_id("SUDO_UID"),
							   .owner_gid = sudo_id("SUDO_GID") } };
	struct hb_supervisor supervisor;
	int status = cli_record_parse(argc, argv, &request);

	if (status != CLI_GO_ON)
		return status;
	hb_supervisor_init(&supervisor);
	supervisor.takes_dump_requests = request.options.last_ns > 0;
	return cli_record_as_task(&request, &supervisor);
}
